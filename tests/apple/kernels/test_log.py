"""The log that `tl.device_print` writes to."""

import numpy as np
import pytest
import triton
import triton.language as tl

from tests.apple.kernels.launching import launch
from triton_apple.runtime import log


@triton.jit
def chatter(x):
    tl.device_print("!tt.ptr<f32, 1>", tl.load(x + tl.arange(0, 64)))


def test_a_message_is_printed_as_it_was_written(capsys):
    launch(chatter, np.arange(64, dtype=np.int32))
    assert capsys.readouterr().out.splitlines()[5] == "pid (0, 0, 0) idx ( 5) !tt.ptr<f32, 1>: 5"


def test_the_count_of_a_full_log_stops_before_it_can_wrap(monkeypatch, capsys):
    counts, report = [], log.report
    monkeypatch.setattr(log, "PRINT_WORDS", 256)
    monkeypatch.setattr(log, "report", lambda *arguments: counts.append(arguments[-1][0]) or report(*arguments))
    with pytest.warns(RuntimeWarning, match="the rest is lost"):
        launch(chatter, np.arange(64, dtype=np.int32), grid=(100,))
    assert counts == [259] and len(capsys.readouterr().out.splitlines()) == 36
