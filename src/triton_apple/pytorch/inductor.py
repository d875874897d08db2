"""Gives Inductor, the code generator of `torch.compile`, the few things that it lacks to launch a kernel on `mps`."""

from collections.abc import Callable
from typing import Any

from torch._dynamo import device_interface
from torch._inductor.codegen import common, mps_device_op_overrides, triton_utils
from torch._inductor.runtime import benchmarking
from triton.runtime import driver


class TritonOnMps(device_interface.MpsInterface):  # type: ignore[misc]
    """There is one device and one stream, and both are number 0."""

    @staticmethod
    def exchange_device(device: int) -> int:
        return 0

    @staticmethod
    def maybe_exchange_device(device: int) -> int:
        return 0

    @staticmethod
    def get_raw_stream(device_idx: int) -> int:
        return 0

    @staticmethod
    def raise_if_triton_unavailable(device: Any = None) -> None:
        """This is asked of a user's kernel. `is_triton_capable` stays false, or PyTorch would write Triton itself."""

    @staticmethod
    def get_compute_capability(device: Any = None) -> str:
        """Inductor hands this to Triton as the chip to compile for."""
        return str(driver.active.get_current_target().arch)


class WrapperLines(mps_device_op_overrides.MPSDeviceOpOverrides):  # type: ignore[misc]
    """Lines of Python for the function that Inductor writes around its kernels."""

    def import_get_raw_stream_as(self, name: str) -> str:
        return f"{name} = lambda device: 0"


def register() -> None:
    """Raises, with nothing changed, if this PyTorch lacks one of the hooks."""
    supports_fp64 = triton_utils.device_supports_fp64
    register_interface = device_interface.register_interface_for_device
    register_lines, register_timer = common.register_device_op_overrides, benchmarking.register_benchmarker
    # PyTorch registers its own on first use, which would replace ours.
    device_interface.get_interface_for_device("mps")
    common.get_device_op_overrides("mps")

    register_timer("mps", _time, override=True)
    register_interface("mps", TritonOnMps)
    register_lines("mps", WrapperLines())
    # A Python float would otherwise reach the kernel as a float64, where a launch from Python passes a float32.
    triton_utils.device_supports_fp64 = lambda device: getattr(device, "type", "") != "mps" and supports_fp64(device)


def _time(benchmarker: Any, call: Callable[[], Any], *, warmup: float, rep: float, **options: Any) -> Any:
    return driver.active.get_benchmarker()(call, warmup=warmup, rep=rep, return_mode="median")
