"""Metal, as the probe sees it."""

import importlib.util
import os
import sys
from collections.abc import Iterator

from triton_smoke.doctor.findings import Finding, Level, Patience
from triton_smoke.doctor.installation import Installation
from triton_smoke.metal import probe


def check(triton: Installation | None, patience: Patience) -> Iterator[Finding]:
    is_asked_for = any(name.startswith("TRITON_MPS_") for name in os.environ)
    if is_asked_for and (obstacle := probe.check_backend()):
        yield judge(obstacle)
    elif is_asked_for and (stand_in := _stand_in()):
        yield stand_in
    elif sys.platform == "darwin" or importlib.util.find_spec("triton_msl"):
        yield judge(probe.probe(patience.seconds))


def _stand_in() -> Finding | None:
    from triton_apple import errors, settings
    from triton_apple.stand_in import build

    if not settings.uses_the_cpu():
        return None
    try:
        compiler = build.find_compiler()[0]
    except errors.MPSError as error:
        return Finding("error", "no-cxx", error.what, error.fix)
    summary = f"kernels run slowly, as Metal source on the CPU, compiled by {compiler}"
    return Finding("note", "metal-on-cpu", summary, "unset TRITON_MPS_DEVICE  # only if this machine has a GPU")


def judge(diagnosis: probe.Diagnosis) -> Finding:
    if diagnosis.code == "ready":
        return Finding("ok", "metal", diagnosis.summary)
    if diagnosis.code == "not-a-mac":
        fix = "export TRITON_MPS_DEVICE=cpu  # if this machine has no GPU: runs kernels on the CPU"
        return Finding("note", diagnosis.code, diagnosis.summary, fix)
    level: Level = "warning" if diagnosis.can_run_kernels or diagnosis.code == "timed-out" else "error"
    return Finding(
        level, diagnosis.code, diagnosis.summary, diagnosis.fix or "export TRITON_INTERPRET=1  # uses the CPU"
    )
