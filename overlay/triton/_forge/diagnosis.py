"""Says why no GPU driver is of use, and what helps on this kind of host."""

import os
import sys
from collections.abc import Callable
from typing import Any

from triton._forge import libcuda

NOT_INITIALIZED, NO_DEVICE = 3, 100
MISMATCHED = (803, 804)  # the library and the kernel module are of different versions
THOR = 110
FORKED = (
    "CUDA was started before this process was forked, and does not work after a fork. "
    "Start workers with multiprocessing's 'spawn' method, or fork before anything asks for the GPU."
)


def _how_to_get_a_driver() -> str:
    kernel = os.uname().release.lower()
    is_jetson = "tegra" in kernel or os.path.exists("/etc/nv_tegra_release")
    if os.path.exists("/.dockerenv") or os.path.exists("/run/.containerenv"):
        return f"Start the container with {'--runtime nvidia' if is_jetson else '--gpus all'}."
    if "microsoft" in kernel or os.path.isdir("/usr/lib/wsl"):
        return "Install NVIDIA's driver on Windows, and none inside WSL."
    driver = "JetPack" if is_jetson else "NVIDIA's driver"
    return f"Install {driver}, or set TRITON_LIBCUDA_PATH to the directory that holds it."


def is_forked() -> bool:
    return bool(libcuda.load().cuInit(0) == NOT_INITIALIZED)


def _nvidias_reason() -> str:
    try:
        code = libcuda.load().cuInit(0)
    except OSError as error:
        return f"{error}. {_how_to_get_a_driver()}"
    if code == NOT_INITIALIZED:
        return f"The NVIDIA driver does not start. Most likely {FORKED}"
    if code in MISMATCHED and "/compat/" in libcuda.path():
        return (
            f"{libcuda.path()} does not fit the host's driver. "
            "Take its directory out of /etc/ld.so.conf.d and LD_LIBRARY_PATH, and run ldconfig."
        )
    if code not in (0, NO_DEVICE):
        return f"{libcuda.path()} does not start: {libcuda.describe(code)} ({code})."
    if code == NO_DEVICE or not libcuda.integer("cuDeviceGetCount"):
        return "The NVIDIA driver sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES."
    if sys.modules.get("torch"):
        return "The NVIDIA driver sees a GPU, but the PyTorch in this process cannot use it."
    return "The NVIDIA driver sees a GPU, but Triton's backend for it is not active."


def no_active_driver(backends: list[str]) -> RuntimeError:
    reason = _nvidias_reason() if "nvidia" in backends and sys.platform == "linux" else "No GPU was found."
    if sys.platform == "darwin" and not {"apple", "metal"}.intersection(backends):
        reason = (
            "The Metal backend is missing. Install triton-apple from the channel or the index that triton came from."
        )
    elif sys.platform == "linux" and "apple" in backends:
        reason += " If this machine has no GPU, set TRITON_MPS_DEVICE=cpu to run kernels on the CPU."
    return RuntimeError(
        f"0 active drivers ([]). There should only be one. {reason} "
        "`triton-doctor`, in the package triton-smoke, says more."
    )


def explaining_old_driver(load_binary: Callable[..., Any]) -> Callable[..., Any]:
    """A driver refuses a cubin from a newer major version of CUDA, and calls it invalid."""

    def load(*arguments: Any) -> Any:
        try:
            return load_binary(*arguments)
        except RuntimeError as error:
            if "kernel image" in str(error) and (advice := _old_driver_advice()):
                raise RuntimeError(f"{error}. {advice}") from None
            raise

    return load


def _old_driver_advice() -> str | None:
    from triton import knobs, runtime
    from triton.backends.nvidia.compiler import get_ptxas

    capability = runtime.driver.active.get_current_target().arch
    ptxas, supported = get_ptxas(capability), libcuda.integer("cuDriverGetVersion")
    major, minor, needed = supported // 1000, supported % 1000 // 10, int(ptxas.version.partition(".")[0])
    if major >= needed:
        return None
    variable = "TRITON_PTXAS_PATH" if ptxas == knobs.nvidia.ptxas else "TRITON_PTXAS_BLACKWELL_PATH"
    # No ptxas before CUDA 13 knows Thor.
    otherwise = "" if capability == THOR else f", or set {variable} to a ptxas of CUDA {major}"
    return (
        f"The NVIDIA driver is too old: it supports CUDA {major}.{minor}, and the kernel was assembled by "
        f"ptxas {ptxas.version}. Install a driver for CUDA {needed} or later{otherwise}."
    )
