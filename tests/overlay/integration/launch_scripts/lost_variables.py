"""Compiles loops for CUDA. Each line that should be warned of says so in a comment."""

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def in_for(out, n):
    previous = tl.load(out)
    current = previous
    for _ in range(n):
        previous, current = current, current + 1  # loses previous
    tl.store(out, previous)


@triton.jit
def in_while(out, n):
    previous = tl.load(out)
    current = previous
    while current < n:
        tl.store(out, previous)
        previous = current  # loses previous
        current += 1


@triton.jit
def in_a_called_function_and_an_inner_loop(out, n):
    behind = tl.load(out)
    ahead = behind
    for _ in range(n):
        in_while(out, n)
        for _ in range(n):
            behind = ahead  # loses behind
            ahead += 1
    tl.store(out, behind)


@triton.jit
def harmless(out, n):
    base = tl.load(out)
    same, skipped, scratch, own, outer = base, base, base, base + 0, base
    for _ in range(n):
        same = same.to(tl.int32)
        if n.dtype == tl.float32:
            skipped = base
        scratch = base
        tl.store(out, scratch)
        own = base
        for _ in range(n):
            outer = base
            base += 1
        outer += 1
    tl.store(out, same + skipped + own + outer)


for kernel in (in_for, in_while, in_a_called_function_and_an_inner_loop, harmless):
    triton.compile(ASTSource(kernel, {"out": "*i32", "n": "i32"}), GPUTarget("cuda", 90, 32))
