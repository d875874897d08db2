"""The pytest plugin that each process loads: it chooses the backend, and leaves out what is no test of the language."""

import collections
import inspect
import os
import signal
import threading
import time

import pytest
import torch
import triton

# It reads past the ends of its tensors on purpose, which on the stand-in damages Python's own memory.
OVERRUNS = ("test_index1d",)
# It tests that a tensor on the CPU is refused, which is where the stand-in's are.
NEEDS_A_GPU = ("test_pointer_arguments",)
STAND_IN_SECONDS = 60  # for one case. Some are sized for a GPU, and would take hours


def pytest_addoption(parser):
    parser.addoption("--runs-on", help="one of options.DEVICES")
    parser.addoption("--sample", type=int)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    runs_on = config.getoption("--runs-on")
    if runs_on == "cuda":
        from benchmarks.msl_as_cuda.device import NvidiaGPU
        from triton_apple.backend.driver import MPSDriver

        triton.runtime.driver.set_active(MPSDriver(NvidiaGPU()))
    elif runs_on == "cpu":
        # Tests ask this before they use bfloat16 or fp8. It is an H100's answer, so the same cases run as on one.
        torch.cuda.get_device_capability = lambda device=None: (9, 0)
        torch.cuda.synchronize = lambda device=None: None

    from triton import _internal_testing

    if not hasattr(_internal_testing, "get_arch"):  # which older tests import
        _internal_testing.get_arch = lambda: str(triton.runtime.driver.active.get_current_target().arch)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    cases_of = collections.defaultdict(list)
    for item in items:
        cases_of[item.function].append(item)
    count, kept = config.getoption("--sample"), []
    left_out = (*OVERRUNS, *(NEEDS_A_GPU if config.getoption("--runs-on") == "cpu" else ()))
    for function, cases in cases_of.items():
        if function.__name__ not in left_out and not _writes_gpu_layouts(function):
            taken = min(count or len(cases), len(cases))
            kept += [cases[i * len(cases) // taken] for i in range(taken)]
    items[:] = kept


def _writes_gpu_layouts(function):
    """Such a test starts from hand-written TritonGPU IR, and no Python kernel."""
    source = inspect.getsource(function)
    return "#ttg." in source or "GPU_DIALECT" in source or '.ttgir"' in source


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Ctrl-C is the one thing that ends a launch on the stand-in."""
    started = time.monotonic()
    timer = threading.Timer(STAND_IN_SECONDS, os.kill, (os.getpid(), signal.SIGINT))
    if item.config.getoption("--runs-on") == "cpu":
        timer.start()
    try:
        return (yield)
    except KeyboardInterrupt:
        if time.monotonic() - started < STAND_IN_SECONDS:
            raise
        raise TimeoutError(f"it took over {STAND_IN_SECONDS} seconds on the stand-in") from None
    finally:
        timer.cancel()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Notes the whole chain of errors, since Triton's front end wraps the one that says what happened."""
    report = yield
    if report.failed and call.excinfo:
        error, chain = call.excinfo.value, []
        while error is not None:
            chain.append(f"{type(error).__name__}: {getattr(error, 'error_message', None) or error}"[:2000])
            error = error.__cause__
        statement = next(
            (str(entry.statement) for entry in call.excinfo.traceback[::-1] if entry.path == item.path), ""
        )
        report.user_properties.append(("error", "\n".join([*chain, f"at: {statement.strip()[:400]}"])))
    return report


def pytest_runtest_logfinish():
    """After a bad address, CUDA fails every later call of the process. xdist replaces a worker that ends."""
    if torch.cuda.is_initialized() and "PYTEST_XDIST_WORKER" in os.environ:
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            os._exit(1)
