"""Converts to and from 8-bit floats on the CPU, where PyTorch refuses to do it on `mps`. It can hold their bytes."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from triton_apple.cuda_compatibility.pretence import note

SHORTHANDS = {"float": torch.float32, "half": torch.float16, "bfloat16": torch.bfloat16}


def install() -> None:
    torch.Tensor.to = _or_on_the_cpu(torch.Tensor.to, _target_of_to)
    for name, dtype in SHORTHANDS.items():
        setattr(
            torch.Tensor, name, _or_on_the_cpu(getattr(torch.Tensor, name), functools.partial(_target_of_to, dtype))
        )


def _target_of_to(*arguments: Any, copy: bool = False, **options: Any) -> tuple[Any, Any]:
    device, dtype, *_ = torch._C._nn._parse_to(*arguments, **options)
    return device, dtype


def _or_on_the_cpu(real: Callable[..., Any], target: Callable[..., tuple[Any, Any]]) -> Callable[..., Any]:
    @functools.wraps(real)
    def convert(self: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return real(self, *arguments, **options)
        except TypeError as error:
            # No gradient could follow the bytes, and its absence would go unnoticed.
            if "convert Float8" not in str(error) or (self.requires_grad and torch.is_grad_enabled()):
                raise
        note("conversions of float8")
        device, dtype = target(*arguments, **options)
        return _moved(_moved(self, "cpu").to(dtype or self.dtype), device or self.device)

    return convert


def _moved(tensor: Any, device: Any) -> Any:
    return tensor.view(torch.uint8).to(device).view(tensor.dtype) if tensor.itemsize == 1 else tensor.to(device)
