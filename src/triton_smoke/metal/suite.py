"""What `triton-smoke --backend metal` runs."""

import os
from pathlib import Path

from triton_smoke import children
from triton_smoke.errors import SmokeError
from triton_smoke.metal import probe
from triton_smoke.runner import Cases, Suite

KERNELS = "triton_smoke.metal.test_kernels"
REFUSALS = "triton_smoke.metal.test_refusals"
EVERYTHING = (KERNELS, "triton_smoke.metal.test_reports", "triton_smoke.metal.test_damage", REFUSALS)
LIT_TESTS = Path(__file__).with_name("lit")
MSL_SOURCE, LAUNCH = "triton_smoke.metal.msl.test_source", "triton_smoke.metal.msl.test_launch"
MSL_LIT_TESTS = Path(__file__).parent / "msl/lit"
SELF_CHECK = "triton_smoke.metal.test_self_check"
UNSET = ("DEVICE", "PLAIN", "THREAD_ORDER", "METALLIB", "IN_ORDER", "SELF_CHECK", "PRETEND_CUDA")
# The caches are relative to the run's scratch directory, and would otherwise be in the home directory.
ENVIRONMENT = {
    "TRITON_MSL_CACHE_DIR": "msl-cache",
    "TRITON_MPS_CPU_CACHE_DIR": os.environ.get("TRITON_MPS_CPU_CACHE_DIR") or "stand-in-cache",
    **dict.fromkeys(f"TRITON_MPS_{name}" for name in UNSET),
}
TORCH_SECONDS = 300  # macOS scans a newly installed library before it first loads
NAME_THE_GPU = "from torch.backends import mps; print(mps.get_name() if mps.is_available() else '')"
NOT_A_MAC = "this is not a Mac"
NO_GPU = "No Apple GPU was used: the Metal source ran on a CPU stand-in, and Apple's compiler did not see it."


def plan(liger: Path | None = None) -> Suite:
    """`liger` is a directory that holds the package liger_kernel, to end with a few steps of training."""
    diagnosis = probe.probe(probe.PATIENT_SECONDS)
    if diagnosis.code == "not-a-mac":
        return _on_the_cpu(liger)
    if not diagnosis.can_run_kernels:
        raise SmokeError(diagnosis.summary, diagnosis.fix or "use a Mac with Apple Silicon")
    gpu = _gpu_name()
    last_line = f"An Apple GPU was used: {gpu}."
    if _uses_triton_msl():
        source = Cases("Run triton-msl's source on the GPU", (MSL_SOURCE,), ENVIRONMENT)
        launch = Cases("Launch kernels through Triton", (LAUNCH,), ENVIRONMENT)
        return Suite(gpu, "", (source, launch), MSL_LIT_TESTS, last_line)
    cases = [Cases("Launch kernels through Triton", (SELF_CHECK, *EVERYTHING), ENVIRONMENT)]
    if diagnosis.can_build_metallib:
        by_xcode = {**ENVIRONMENT, "TRITON_MPS_METALLIB": "1"}
        cases.append(Cases("Launch them again, from libraries that Xcode built", (KERNELS,), by_xcode))
    return Suite(gpu, "", tuple(cases), LIT_TESTS, last_line, finale=_training(liger, {}))


def plan_compiling() -> Suite:
    """Apple's compiler alone, which needs no GPU and no PyTorch."""
    if _uses_triton_msl():
        raise SmokeError("--compile-only is not for triton-msl", "unset TRITON_MPS_BACKEND")
    diagnosis = probe.probe_compiler(probe.PATIENT_SECONDS)
    if not diagnosis.can_build_metallib:
        raise SmokeError(diagnosis.summary, diagnosis.fix or "use a Mac with Xcode")
    cases = Cases("Compile each kernel with Apple's compiler", ("triton_smoke.metal.test_apple_compiler",), ENVIRONMENT)
    last_line = f"Apple's compiler accepted every kernel ({diagnosis.summary}). None was run."
    return Suite(None, "--compile-only runs no kernel", (cases,), None, last_line)


def _on_the_cpu(liger: Path | None) -> Suite:
    uses_triton_msl = _uses_triton_msl()
    from triton_smoke.metal import cpu_stand_in

    cpu_stand_in.find_compiler()
    if uses_triton_msl:
        cases = Cases("Run triton-msl's source on the CPU stand-in", (MSL_SOURCE,), ENVIRONMENT)
        return Suite(None, NOT_A_MAC, (cases,), MSL_LIT_TESTS, NO_GPU)
    on_the_cpu = {"TRITON_MPS_DEVICE": "cpu"}
    cases = Cases("Launch kernels on the CPU stand-in", EVERYTHING, {**ENVIRONMENT, **on_the_cpu})
    return Suite(None, NOT_A_MAC, (cases,), LIT_TESTS, NO_GPU, finale=_training(liger, on_the_cpu))


def _training(liger: Path | None, variables: dict[str, str]) -> Cases | None:
    if liger is None:
        return None
    path = os.pathsep.join([str(liger), children.with_this_python({})["PYTHONPATH"]])
    environment = {**ENVIRONMENT, **variables, "PYTHONPATH": path}
    return Cases("Train a transformer block with liger's kernels", ("triton_smoke.metal.test_training",), environment)


def _uses_triton_msl() -> bool:
    if missing := probe.check_backend():
        raise SmokeError(missing.summary, missing.fix or "")
    return probe.uses_triton_msl()


def _gpu_name() -> str:
    answer = children.ask(children.python(NAME_THE_GPU), TORCH_SECONDS)
    if answer.failure:
        raise SmokeError(f"PyTorch {answer.failure}", "conda install -c conda-forge --force-reinstall pytorch")
    if not answer.output:
        raise SmokeError("PyTorch finds no Apple GPU", "run outside any sandbox or virtual machine that hides the GPU")
    return answer.output
