"""The functions that snippets call."""

import triton
import triton.language as tl


@triton.jit
def add(a, b):
    return a + b


@triton.jit
def both(a, i, b, j):
    return a + b, i | j


@triton.jit
def first(a, i, b, j):
    return a


@triton.jit
def to_half(a, b):
    return (a + b).to(tl.float16)


@triton.jit
def to_row(a, b):
    return tl.full([4], 1, tl.float32) * a


@triton.jit
def early(a, n):
    if n > 4:
        return a * 2
    return a


@triton.jit(noinline=True)
def apart(p, n):
    tl.store(p, n)


@triton.jit
def spin(n):
    tl.assume(n)


@triton.jit
def peek(p):
    return tl.load(p)


@triton.jit
def countdown(n):
    return countdown(n - 1) if n > 0 else n
