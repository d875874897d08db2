"""The comparison with the interpreter, and the file that reproduces a difference."""

import os
import subprocess
import sys
from collections import namedtuple

import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.tools.tensor_descriptor import TensorDescriptor

from tests.apple.checker.found import findings_of, kinds
from triton_apple import cli
from triton_apple.checking import checking

DRIVER = triton.runtime.driver.active
DEVICE = DRIVER.get_active_torch_device()
Pair = namedtuple("Pair", "tensor factor")


@triton.jit
def mixture(source, pair, raw, out, wide: tl.int64, scale, ROWS: tl.constexpr):
    at = tl.arange(0, 16)
    total = tl.sum(source.load([tl.program_id(0) * ROWS, 0]), 0) + tl.load(pair.tensor + at) * pair.factor
    total += tl.load(raw + at).to(tl.float32) + (wide * wide >> 32)
    tl.store(out + tl.program_id(0) * 16 + at, libdevice.tanh(total * scale))


def mixture_inputs():
    torch.manual_seed(0)
    shared, codes = torch.rand(24, 16, device=DEVICE).bfloat16(), torch.arange(16, device=DEVICE).byte()
    source, raw = TensorDescriptor.from_tensor(shared[8:], [8, 16]), triton.reinterpret(codes, tl.float8e4nv)
    return source, Pair(shared[1], 3), raw, torch.zeros(32, device=DEVICE), 1 << 17, 0.05, 8


@pytest.fixture
def miscompiling(monkeypatch):
    compile_shader = DRIVER.device.compile_shader
    monkeypatch.setattr(
        DRIVER.device, "compile_shader", lambda source: compile_shader(source.replace("= tt_tanh(", "= precise::sin("))
    )
    yield monkeypatch
    mixture.device_caches.clear()


def test_every_kind_of_argument_is_compared(tmp_path):
    inputs = mixture_inputs()
    assert findings_of(mixture, (2,), *inputs, compare=True, directory=tmp_path) == []
    assert inputs[3].min() > 0 and not list(tmp_path.iterdir())


def test_a_difference_comes_with_a_file_that_reproduces_it(miscompiling, tmp_path, capsys):
    (finding,) = findings_of(mixture, (2,), *mixture_inputs(), compare=True, directory=tmp_path / "a b")
    (file,) = (tmp_path / "a b").iterdir()
    assert (finding.kind, finding.argument) == ("difference", "out") and str(file) in finding.fix
    assert cli.main(["replay", str(file)]) == 1 and "of 32 differ" in capsys.readouterr().out
    miscompiling.undo()
    assert cli.main(["replay", str(file)]) == 0 and "agrees" in capsys.readouterr().out


@pytest.mark.parametrize("content", [None, b"", b"PK\5\6" + bytes(18), b"print(1)"])
def test_replay_refuses_any_other_file(tmp_path, capsys, content):
    if content is not None:
        (tmp_path / "x.npz").write_bytes(content)
    assert cli.main(["replay", str(tmp_path / "x.npz")]) == 2 and "cannot be read" in capsys.readouterr().err


@triton.jit
def in_assembly(x):
    tl.store(x, tl.inline_asm_elementwise("ex2.approx.f32 $0, $1;", "=r,r", [tl.load(x)], tl.float32, True, 1))


def test_what_the_interpreter_cannot_run_is_never_taken_for_a_pass():
    x = torch.ones(1, device=DEVICE)
    with checking(compare=True, raises=False) as findings:
        for _ in range(2):
            in_assembly[(1,)](x)
    assert kinds(findings) == ["unchecked"] and x.item() == 4


INTERPRETED = """
import sys
{before}
import torch, triton, triton.language as tl
from triton.language.extra import libdevice
@triton.jit
def kernel(x, out, ADDS: tl.constexpr):
    values = tl.load(x + tl.arange(0, 2))
    tl.store(out, tl.sum(values.to(tl.float32)))
    if ADDS:
        tl.store(out + 1, tl.sum(values + values))
        tl.store(out + 2, libdevice.floor(tl.sum((values * 1.75).to(tl.float8e4nv).to(tl.float32))))
for adds in (False, True):
    kernel[(1,)](torch.ones(2, dtype=torch.bfloat16, device="{device}"), out := torch.zeros(3, device="{device}"), adds)
    print(out.tolist())
"""


@pytest.mark.parametrize("has_ml_dtypes", [True, False])
def test_triton_interpret_adds_bfloat16_or_says_that_it_cannot(tmp_path, has_ml_dtypes):
    before = "" if has_ml_dtypes else "sys.modules['ml_dtypes'] = None"
    (script := tmp_path / "program.py").write_text(INTERPRETED.format(before=before, device=DEVICE))
    done = subprocess.run(
        [sys.executable, script], env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == ["[2.0, 0.0, 0.0]", "[2.0, 4.0, 3.0]"][: 1 + has_ml_dtypes], done.stderr
    assert ("without ml_dtypes" in done.stderr) != has_ml_dtypes
