"""Makes "cuda" a name of our device wherever PyTorch takes one, and `is_cuda` true of its tensors.

PyTorch itself never asks for a CUDA tensor where there is no CUDA, so names are translated whoever gives them. That
covers what a library passes through PyTorch, as in `nn.Linear(4, 4, device="cuda")`.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.jit import _builtins as script_builtins
from torch.utils import _device

from triton_apple.cuda_compatibility.pretence import DEVICE_TYPE, caller_is_deceived, is_deceived, note, translated
from triton_apple.import_hooks import after_import

# Those that PyTorch's own list of factories leaves out, as they take their default device from a tensor.
MORE_FACTORIES = (
    "empty_like",
    "full_like",
    "normal",
    "ones_like",
    "rand_like",
    "randint_like",
    "randn_like",
    "zeros_like",
)
METHODS = ("new_empty", "new_empty_strided", "new_full", "new_ones", "new_tensor", "new_zeros")
BEFORE_CUDAS_OWN = 19  # torch.load tries its ways of restoring a storage in order, and CUDA's is number 20


def install() -> None:
    factories = {factory.__name__ for factory in _device._device_constructors()}
    for name in sorted({*factories, *MORE_FACTORIES}):
        if real := vars(torch).get(name):
            setattr(torch, name, wrapped := _with_device_option(real))
            # TorchScript knows its functions by their identity.
            script_builtins._register_builtin(wrapped, f"aten::{name}")
    for name in METHODS:
        setattr(torch.Tensor, name, _with_device_option(getattr(torch.Tensor, name)))
    torch.Tensor.to = _with_device_argument(torch.Tensor.to)
    # This is behind both `torch.set_default_device` and `with torch.device(...)`.
    _device.DeviceContext.__init__ = _with_device_argument(_device.DeviceContext.__init__)
    torch.Tensor.cuda = _cuda
    torch.Tensor.is_cuda = _IsCuda(torch.Tensor.is_cuda)
    torch.Generator = _generator_class(torch.Generator)
    torch.serialization.register_package(BEFORE_CUDAS_OWN, lambda storage: None, _restore_cuda_storage)
    after_import("torch._dynamo.variables.tensor", _tell_dynamo)


def _device_or_number(device: Any) -> Any:
    """PyTorch takes a bare number for that GPU."""
    return translated(torch.device("cuda", device) if type(device) is int else device)


def _with_device_option(real: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(real)
    def call(*arguments: Any, **options: Any) -> Any:
        if "device" in options:
            options["device"] = _device_or_number(options["device"])
        return real(*arguments, **options)

    return call


def _with_device_argument(real: Callable[..., Any]) -> Callable[..., Any]:
    """For a method that also takes the device as its first argument."""
    with_option = _with_device_option(real)

    @functools.wraps(real)
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        if arguments:
            arguments = (_device_or_number(arguments[0]), *arguments[1:])
        return with_option(self, *arguments, **options)

    return call


def _cuda(self: Any, device: Any = None, non_blocking: bool = False, **options: Any) -> Any:
    note(".cuda()")
    target = torch.device(DEVICE_TYPE) if device is None else _device_or_number(device)
    return self.to(target, non_blocking=non_blocking, **options)


class _IsCuda:
    """Takes the place of the attribute `Tensor.is_cuda`."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __get__(self, tensor: Any, kind: Any = None) -> Any:
        # A subclass of Tensor is handed this method when the real attribute is read, and calls it from PyTorch's code.
        if tensor is None:
            return self._real
        if caller_is_deceived() and tensor.device.type == DEVICE_TYPE:
            note("is_cuda")
            return True
        return self._real.__get__(tensor, kind)


def _generator_class(real: Any) -> Any:
    class SameClass(type(real)):  # type: ignore[misc]
        def __call__(cls, device: Any = "cpu") -> Any:
            return real(_device_or_number(device))

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, real)

    return SameClass("Generator", (real,), {"__module__": "torch"})


def _restore_cuda_storage(storage: Any, location: str) -> Any:
    """A checkpoint from any GPU of a CUDA machine is loaded onto our one."""
    if not location.startswith("cuda"):
        return None
    note("torch.load")
    return torch.serialization.default_restore_location(storage, DEVICE_TYPE)


def _tell_dynamo(variables: Any) -> None:
    """It answers `is_cuda` by itself, without reading the attribute."""
    real = variables.TensorVariable.method_attr_is_cuda

    def is_cuda(self: Any, translator: Any) -> Any:
        is_ours = self.device is not None and self.device.type == DEVICE_TYPE
        if is_ours and is_deceived(translator.f_globals.get("__name__") or ""):
            note("is_cuda")
            return variables.ConstantVariable.create(True)
        return real(self, translator)

    variables.TensorVariable.method_attr_is_cuda = is_cuda
