"""Small kernels that the checks share."""

import triton
import triton.language as tl


@triton.jit
def scale(x, out, factor, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, mask=at < n) * factor, mask=at < n)


@triton.jit
def total(x, out, BLOCK: tl.constexpr):
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, BLOCK))))


@triton.jit
def square_matrix(x, out):
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(out + at, tl.dot(tl.load(x + at), tl.load(x + at)))


def grid_over(n):
    return lambda meta: (triton.cdiv(n, meta["BLOCK"]),)


def tuned(kernel, *blocks, **options):
    return triton.autotune([triton.Config({"BLOCK": block}) for block in blocks], key=[], **options)(kernel)
