# mypy: disable-error-code="no-untyped-def"
"""What Metal lacks is refused, with the kernel's file and line and what to do instead."""

import inspect
from typing import Any

import pytest
import triton
import triton.language as tl
from triton.compiler import ASTSource
from triton.language.extra import libdevice

from triton_apple.shader import Unsupported
from triton_smoke.metal import shader

MARK = "# refused"


@triton.jit
def double_precision_exp(x):
    tl.store(x, tl.exp(tl.load(x)))  # refused


@triton.jit
def assembly(x):
    value = tl.load(x)
    value = tl.inline_asm_elementwise("bfind.u32 $0, $1;", "=r,r", [value], tl.float32, True, 1)  # refused
    tl.store(x, value)


@triton.jit
def table_of_addresses(x):
    target = tl.load(x).to(tl.pointer_type(tl.float32))
    tl.store(target, 1.0)  # refused


@triton.jit
def bessel(x):
    tl.store(x, libdevice.j0(tl.load(x)))  # refused


@triton.jit
def many_tensors(x):  # refused
    for i in tl.static_range(len(x)):
        tl.store(x[i], i)


# The kernel, the type of its argument, and what the message says.
REFUSED: list[tuple[Any, Any, str]] = [
    (double_precision_exp, "*fp64", "Metal has no fp64"),
    (assembly, "*fp32", "inline assembly"),
    (table_of_addresses, "*i64", "this pointer was made from a number"),
    (bessel, "*fp32", "is not available on Metal"),
    (many_tensors, ("*i32",) * 32, "buffers, and Metal has 31"),
]


@pytest.mark.parametrize(("kernel", "kind", "reason"), REFUSED, ids=[row[0].__name__ for row in REFUSED])
def test_refused_with_its_line(kernel: Any, kind: Any, reason: str) -> None:
    with pytest.raises(Unsupported, match=reason) as refusal:
        triton.compile(ASTSource(kernel, {"x": kind}), target=shader.TARGET)
    lines, first = inspect.getsourcelines(kernel.fn)
    marked = first + next(number for number, line in enumerate(lines) if MARK in line)
    assert str(refusal.value).startswith(f"{__file__}:{marked}:")
    assert refusal.value.fix
