"""Asking for the GPU without importing PyTorch, which takes seconds and may have been installed for something else."""

import ctypes
import importlib.util
import os
import runpy
import sys
from collections.abc import Callable
from typing import Any

from triton._forge import libcuda
from triton.backends.driver import GPUDriver

QUESTIONS = ("get_current_device", "set_current_device", "get_current_stream", "get_device_capability")
CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76
DEFAULT_STREAM = 0


def torch_is_imported() -> bool:
    return sys.modules.get("torch") is not None


def may_have_rocm() -> bool:
    """False if no PyTorch for AMD's GPUs could be imported, going by its version file alone."""
    if torch_is_imported():
        return True
    try:
        spec = importlib.util.find_spec("torch")
    except ImportError:  # from a finder with which the program hides PyTorch
        return False
    if spec is None or spec.origin is None:
        return False
    version = os.path.join(os.path.dirname(spec.origin), "version.py")
    return not os.path.isfile(version) or runpy.run_path(version).get("hip") is not None


def follow_torch(driver: Any) -> None:
    """Hands a driver that started without PyTorch over to it, once PyTorch uses CUDA.

    Kernels would otherwise stay on the default stream, and race with the work on PyTorch's current one.
    """
    for name in QUESTIONS:
        setattr(driver, name, _until_torch(driver, name, getattr(driver, name)))


def _until_torch(driver: Any, name: str, answer: Callable[..., Any]) -> Callable[..., Any]:
    def ask(*arguments: Any, **keywords: Any) -> Any:
        # bool() is False: the module is absent, or another thread is still importing it.
        if getattr(sys.modules.get("torch.cuda"), "is_initialized", bool)():
            GPUDriver.__init__(driver)
            return getattr(driver, name)(*arguments, **keywords)
        try:
            return answer(*arguments, **keywords)
        except RuntimeError as error:
            from triton._forge import diagnosis

            if diagnosis.is_forked():
                raise RuntimeError(f"{error}. {diagnosis.FORKED}") from None
            raise

    return ask


# Triton 3.7 asks PyTorch for everything. The rest of this module gives it what the shims of later lines have.


def has_gpu() -> bool:
    try:
        libcuda.call("cuInit", 0)
        return libcuda.integer("cuDeviceGetCount") > 0
    except (OSError, RuntimeError):
        return False


def start_without_torch(driver: Any) -> None:
    libcuda.call("cuInit", 0)
    driver.get_current_device, driver.set_current_device = _current_device, _enter
    driver.get_current_stream, driver.get_device_capability = _default_stream, _capability
    follow_torch(driver)


def _current_device() -> int:
    context = ctypes.c_void_p()
    libcuda.call("cuCtxGetCurrent", ctypes.byref(context))
    if not context:
        _enter(0)
    return libcuda.integer("cuCtxGetDevice")


def _enter(device: int) -> None:
    context = ctypes.c_void_p()
    libcuda.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), libcuda.integer("cuDeviceGet", device))
    libcuda.call("cuCtxSetCurrent", context)


def _default_stream(device: int) -> int:
    return DEFAULT_STREAM


def _capability(device: int) -> tuple[int, int]:
    handle = libcuda.integer("cuDeviceGet", device)
    return (
        libcuda.integer("cuDeviceGetAttribute", CAPABILITY_MAJOR, handle),
        libcuda.integer("cuDeviceGetAttribute", CAPABILITY_MINOR, handle),
    )
