"""Metal, as the probe sees it."""

import importlib.util
import sys
from collections.abc import Iterator

from triton_smoke.doctor.findings import Finding, Level, Patience
from triton_smoke.doctor.installation import Installation
from triton_smoke.metal import probe


def check(triton: Installation | None, patience: Patience) -> Iterator[Finding]:
    if sys.platform == "darwin" or importlib.util.find_spec("triton_msl"):
        yield judge(probe.probe(patience.seconds))


def judge(diagnosis: probe.Diagnosis) -> Finding:
    level: Level
    if diagnosis.code == "ready":
        return Finding("ok", "metal", diagnosis.summary)
    if diagnosis.code == "not-a-mac":
        level = "note"
    else:
        level = "warning" if diagnosis.can_run_kernels or diagnosis.code == "timed-out" else "error"
    return Finding(
        level, diagnosis.code, diagnosis.summary, diagnosis.fix or "export TRITON_INTERPRET=1  # uses the CPU"
    )
