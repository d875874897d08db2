"""What `triton-smoke --backend metal` runs."""

import importlib.util
from pathlib import Path

from triton_smoke import children
from triton_smoke.errors import SmokeError
from triton_smoke.metal import cpu_stand_in, probe
from triton_smoke.runner import Cases, Suite

KERNELS = "triton_smoke.metal.test_kernels"
LAUNCH = "triton_smoke.metal.test_launch"
LIT_TESTS = Path(__file__).with_name("lit")
# Relative to the run's scratch folder. triton-msl keeps a cache of its own, by default in the home folder.
ENVIRONMENT = {"TRITON_MSL_CACHE_DIR": "msl-cache"}
TORCH_SECONDS = 300  # macOS scans a newly installed library before it first loads
NAME_THE_GPU = "from torch.backends import mps; print(mps.get_name() if mps.is_available() else '')"


def plan() -> Suite:
    diagnosis = probe.probe(probe.PATIENT_SECONDS)
    if diagnosis.code == "not-a-mac":
        return _on_the_cpu()
    if not diagnosis.can_run_kernels:
        raise SmokeError(diagnosis.summary, diagnosis.fix or "use a Mac with Apple Silicon")
    gpu = _gpu_name()
    cases = (
        Cases("Run Metal source on the GPU", (KERNELS,), ENVIRONMENT),
        Cases("Launch kernels through Triton", (LAUNCH,), ENVIRONMENT),
    )
    return Suite(gpu, "", cases, LIT_TESTS, f"An Apple GPU was used: {gpu}.")


def _on_the_cpu() -> Suite:
    if importlib.util.find_spec("triton_msl") is None:
        raise SmokeError(probe.NO_BACKEND.summary, probe.INSTALL)
    cpu_stand_in.find_compiler()
    cases = (Cases("Run Metal source on the CPU stand-in", (KERNELS,), ENVIRONMENT),)
    last_line = "No Apple GPU was used: the Metal source ran on a CPU stand-in, and Apple's compiler did not see it."
    return Suite(None, "this is not a Mac", cases, LIT_TESTS, last_line)


def _gpu_name() -> str:
    answer = children.ask(children.python(NAME_THE_GPU), TORCH_SECONDS)
    if answer.failure:
        raise SmokeError(f"PyTorch {answer.failure}", "conda install -c conda-forge --force-reinstall pytorch")
    if not answer.output:
        raise SmokeError("PyTorch finds no Apple GPU", "run outside any sandbox or virtual machine that hides the GPU")
    return answer.output
