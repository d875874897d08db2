"""Supplies what portable Triton programs expect of any GPU, and what Triton and PyTorch leave out on a Mac.

Nothing here claims to be CUDA. That is the job of `triton_apple.pretend_cuda`, which a user has to ask for.
"""

import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from triton_apple import settings
from triton_apple.import_hooks import after_import

# Programs reach these as `getattr(torch, device.type).Stream()`, and so on.
OF_EVERY_DEVICE = (
    "Stream",
    "current_device",
    "current_stream",
    "default_stream",
    "device",
    "get_device_name",
    "get_device_properties",
    "set_device",
    "set_stream",
    "stream",
)


def install() -> None:
    after_import("torch.cpu" if settings.uses_the_cpu() else "torch.mps", _complete_device_module)
    after_import("triton.testing", _replace_timers)
    after_import("triton.runtime.interpreter", _correct_interpreter)
    sys.meta_path.insert(0, _ProfilerFinder())


def _complete_device_module(module: ModuleType) -> None:
    from triton_apple.runtime import device_module

    for name in OF_EVERY_DEVICE:
        if not hasattr(module, name):
            setattr(module, name, getattr(device_module, name))


def _correct_interpreter(upstream: ModuleType) -> None:
    from triton import knobs

    if knobs.runtime.interpret:  # or else it is being imported for a comparison, which corrects it only meanwhile
        from triton_apple.interpreter import as_users_run_it

        as_users_run_it.correct(upstream)


def _replace_timers(testing: Any) -> None:
    """Upstream's need CUDA graphs or Proton."""
    testing.do_bench_cudagraph = testing.do_bench_cudagraph_proton = do_bench_cudagraph
    testing.do_bench_proton = testing.do_bench


def do_bench_cudagraph(
    fn: Any, rep: float = 20, grad_to_none: Any = None, quantiles: Any = None, return_mode: str = "mean"
) -> Any:
    """Times batches of calls, as a graph would. Unlike a graph's, each call still pays for its launch from Python."""
    from triton.runtime import driver

    def call() -> None:
        for tensor in grad_to_none or ():
            tensor.grad = None
        fn()

    return driver.active.get_benchmarker()(call, warmup=rep / 4, rep=rep, quantiles=quantiles, return_mode=return_mode)


class _ProfilerFinder(importlib.abc.MetaPathFinder):
    """Has `import triton.profiler` find the package beside this file."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "triton.profiler":
            return None
        return importlib.util.spec_from_file_location(name, Path(__file__).with_name("profiler") / "__init__.py")
