"""Lends our device the Python kernels that a library registers for CUDA, where it registers none that would serve.

Such a kernel usually just launches Triton. Every way of registering one ends in `torch.library.Library.impl`.
"""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch

from triton_apple.cuda_compatibility.pretence import DEVICE_TYPE, note

OUR_KEY = DEVICE_TYPE.upper()
BORROWED_AS = {f"{prefix}CUDA": f"{prefix}{OUR_KEY}" for prefix in ("", "Autograd", "Autocast")}
FOR_EVERY_DEVICE = ("CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional", "CompositeImplicitAutograd")

# Each loan is a library of its own, by operator and dispatch key, so that it can be withdrawn alone.
_loans: dict[tuple[str, str], Any] = {}


def install() -> None:
    real = torch.library.Library.impl

    @functools.wraps(real)
    def impl(self: Any, op_name: Any, fn: Callable[..., Any], dispatch_key: str = "", **options: Any) -> None:
        name = _qualified(self.ns, op_name)
        key = dispatch_key or self.dispatch_key or "CompositeImplicitAutograd"
        _withdraw(name, OUR_KEY if key in FOR_EVERY_DEVICE else BORROWED_AS.get(key, key))
        real(self, op_name, fn, dispatch_key, **options)
        if key in BORROWED_AS and self.ns != "aten" and _lacks(name, BORROWED_AS[key]):
            loan = _loans[name, BORROWED_AS[key]] = torch.library.Library(self.ns, "FRAGMENT")
            real(loan, op_name, _noting(fn), BORROWED_AS[key], **options)
            weakref.finalize(self, loan._destroy).atexit = False

    torch.library.Library.impl = impl


def _qualified(namespace: str, operator: Any) -> str:
    name = operator if isinstance(operator, str) else operator.name()
    return f"{namespace}::{name.rpartition('::')[2]}"


def _withdraw(name: str, key: str) -> None:
    if loan := _loans.pop((name, key), None):
        loan._destroy()


def _lacks(name: str, key: str) -> bool:
    rivals = (key, *FOR_EVERY_DEVICE) if key == OUR_KEY else (key,)
    if not torch._C._dispatch_has_kernel(name):  # its kernel came before its definition
        return True
    return not any(torch._C._dispatch_has_kernel_for_dispatch_key(name, rival) for rival in rivals)


def _noting(kernel: Any) -> Any:
    if kernel is torch.library.fallthrough_kernel:  # PyTorch knows it by its identity
        return kernel

    def call(*arguments: Any, **options: Any) -> Any:
        note("operators registered for CUDA")
        return kernel(*arguments, **options)

    return call
