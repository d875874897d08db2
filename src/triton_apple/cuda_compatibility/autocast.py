"""Makes mixed precision for "cuda" apply to our device. Without this it would be turned off with only a warning."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import torch

from triton_apple.cuda_compatibility.pretence import DEVICE_TYPE, answer, is_deceived, note

# With no device named, these speak of CUDA.
QUESTIONS = ("is_autocast_enabled", "get_autocast_dtype")


def install() -> None:
    torch.amp.autocast.__init__ = _autocast(torch.amp.autocast.__init__)
    torch.amp.GradScaler.__init__ = _scaler(torch.amp.GradScaler.__init__)
    for name in ("custom_fwd", "custom_bwd"):
        decorator = _with_device_type(getattr(torch.amp, name))
        setattr(torch.amp, name, decorator)
        setattr(torch.amp.autocast_mode, name, decorator)
    real_dtype = torch.get_autocast_dtype
    answer(torch, "get_autocast_gpu_dtype", lambda: real_dtype(DEVICE_TYPE), "autocast")
    for name in QUESTIONS:
        answer(torch, name, _about_our_device(getattr(torch, name)), "autocast")


def _ours(device_type: str) -> str:
    if device_type != "cuda":
        return device_type
    note("autocast")
    return DEVICE_TYPE


def _about_our_device(real: Callable[[str], Any]) -> Callable[..., Any]:
    return lambda device_type="cuda": real(_ours(device_type))


def _autocast(real: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(real)
    def initialize(self: Any, device_type: str, dtype: Any = None, *arguments: Any, **options: Any) -> None:
        caller = sys._getframe(1).f_globals.get("__name__") or ""
        # PyTorch saves and restores CUDA's setting beside ours, as in checkpointing, and must not mix the two up.
        if device_type == "cuda" and (is_deceived(caller) or caller == "torch.cuda.amp.autocast_mode"):
            device_type, dtype = _ours(device_type), dtype or torch.float16  # CUDA's default is not the CPU's
        real(self, device_type, dtype, *arguments, **options)

    return initialize


def _scaler(real: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(real)
    def initialize(self: Any, device: str = "cuda", *arguments: Any, **options: Any) -> None:
        real(self, _ours(device), *arguments, **options)

    return initialize


def _with_device_type(real: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(real)
    def decorator(*arguments: Any, device_type: str, **options: Any) -> Any:
        return real(*arguments, device_type=_ours(device_type), **options)

    return decorator
