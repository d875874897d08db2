"""The driver, as Triton sees it."""

from __future__ import annotations

import functools
import platform
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase

from triton_apple import settings
from triton_apple.backend import selection
from triton_apple.errors import MPSError

if TYPE_CHECKING:
    from triton_apple.runtime.devices import Device

CPP_TYPES = {"i1": "int8_t", "u1": "uint8_t", "fp16": "float", "bf16": "float", "fp32": "float", "f32": "float"}


class MPSDriver(DriverBase):  # type: ignore[misc]
    """To run kernels on a device of your own: `triton.runtime.driver.set_active(MPSDriver(device))`."""

    def __init__(self, device: Device | None = None) -> None:
        from triton_apple.checking.sessions import CheckableLauncher
        from triton_apple.runtime import devices, launcher
        from triton_apple.safety import fallbacks

        super().__init__()
        self.device = device or (devices.CPUStandIn() if settings.uses_the_cpu() else devices.AppleGPU())
        self.utils = launcher.Loader(self.device)
        usual: Callable[..., Any] = (
            functools.partial(fallbacks.CarefulLauncher, self.device)
            if isinstance(self.device, devices.AppleGPU)
            else functools.partial(launcher.Launcher, self.device)
        )
        self.launcher_cls = functools.partial(CheckableLauncher, usual, self.device)

    @classmethod
    def is_active(cls) -> bool:
        if settings.uses_the_cpu():
            if settings.uses_triton_msl():
                raise MPSError("triton-msl cannot launch on the CPU", "unset TRITON_MPS_BACKEND or TRITON_MPS_DEVICE")
            return True
        if platform.system() != "Darwin" or not selection.is_ours():
            return False
        try:
            import torch
        except ImportError:
            return False
        return bool(torch.backends.mps.is_available())

    def get_current_target(self) -> GPUTarget:
        # Libraries look this name up in torch, which has `mps` and no `metal`.
        return GPUTarget("mps", self.device.arch, 32)

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: int) -> None:
        if device != 0:
            raise ValueError(f"a Mac has one GPU, so there is no device {device}")

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        # As a tensor reports it: with an index, except on the CPU.
        return torch.empty(0, device=self.device.torch_type).device

    def map_python_to_cpp_type(self, ty: str) -> str:
        if ty.startswith("*"):
            return "void*"
        return CPP_TYPES.get(ty) or f"{'u' if ty[0] == 'u' else ''}int{ty[1:]}_t"

    def get_benchmarker(self) -> Callable[..., Any]:
        from triton_apple.runtime import fairness, timing

        fairness.adapt_the_autotuner()
        return functools.partial(timing.do_bench, self.device)

    def get_device_interface(self) -> Any:
        from triton_apple.runtime import device_module

        return device_module

    def get_empty_cache_for_benchmark(self) -> None:
        """The host's clock would count the clearing of a cache as part of the kernel, so none is cleared."""

    def clear_cache(self, cache: None) -> None:
        """See `get_empty_cache_for_benchmark`."""
