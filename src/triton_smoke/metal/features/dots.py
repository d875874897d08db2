# mypy: disable-error-code="no-untyped-def"
"""Matrix products of each type, size and precision."""

from collections.abc import Iterator

import numpy as np
import triton
import triton.language as tl

from triton_smoke.kernels.cases import Array
from triton_smoke.metal.features.feature import (
    Feature,
    feature,
    normal,
    product,
    whole,
)


@triton.jit
def dot(a, b, out, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, TYPE: tl.constexpr):
    left = tl.load(a + tl.arange(0, M * K).reshape(M, K)).to(TYPE)
    right = tl.load(b + tl.arange(0, K * N).reshape(K, N)).to(TYPE)
    tl.store(out + tl.arange(0, M * N).reshape(M, N), tl.dot(left, right))


@triton.jit
def dot_in_each_precision(a, b, out, PRECISIONS: tl.constexpr):
    offset = tl.arange(0, 256).reshape(16, 16)
    left, right = tl.load(a + offset), tl.load(b + offset)
    for i in tl.static_range(len(PRECISIONS)):
        tl.store(out + i * 256 + offset, tl.dot(left, right, input_precision=PRECISIONS[i]))


@triton.jit
def batched_dot(a, b, start, out, BATCH: tl.constexpr, SIZE: tl.constexpr):
    offset = tl.arange(0, BATCH * SIZE * SIZE).reshape(BATCH, SIZE, SIZE)
    right = tl.load(b + offset).permute(0, 2, 1)
    tl.store(out + offset, tl.dot(tl.load(a + offset), right, tl.load(start + offset)))


@triton.jit
def chained_dots(a, b, out, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, TYPE: tl.constexpr):
    """Shaped as attention is, so both left factors stay in registers."""
    offset, total = tl.arange(0, M * K).reshape(M, K), tl.zeros((M, K), tl.float32)
    left = tl.load(a + offset).to(TYPE)
    for step in range(2):
        right = tl.load(b + step * N * K + tl.arange(0, N * K).reshape(N, K)).to(TYPE)
        total += tl.dot(tl.where(tl.dot(left, right.T) > 0, 1.0, -1.0).to(TYPE), right)
    tl.store(out + offset, total)


@triton.jit
def dot_of_wrapped_tiles(a, b, out, n, TYPE: tl.constexpr):
    """As Triton's tutorial has it. Whether it loads vectors is settled as it runs."""
    edge, k, total = tl.arange(0, 64), tl.arange(0, 32), tl.zeros((64, 64), tl.float32)
    left, right = a + (edge % n)[:, None] * n + k[None, :], b + k[:, None] * n + (edge % n)[None, :]
    for start in range(0, n, 32):
        factors = tl.load(left, k[None, :] < n - start, 0.0), tl.load(right, k[:, None] < n - start, 0.0)
        total += tl.dot(factors[0].to(TYPE), factors[1].to(TYPE))
        left, right = left + 32, right + 32 * n
    tl.store(out + edge[:, None] * n + edge[None, :], total, (edge[:, None] < n) & (edge[None, :] < n))


def cases() -> Iterator[Feature]:
    a: Array
    b: Array
    for variant, kind, (m, n, k), warps in (
        ("bf16", tl.bfloat16, (32, 16, 64), 4),
        ("fp8", tl.float8e4nv, (16, 32, 32), 2),
        ("one_row", tl.float32, (1, 4, 16), 4),
        ("of_32768_elements", tl.float16, (128, 256, 32), 8),
    ):
        # Quarters below 4, which each of these types holds exactly.
        a, b = (whole(-15, 16, *shape).astype(np.float32) / 4 for shape in ((m, k), (k, n)))
        yield feature(dot, product(a, b), variant=variant, a=a, b=b, M=m, N=n, K=k, TYPE=kind, num_warps=warps)

    for variant, kind, (m, n, k) in (
        ("fp16", tl.float16, (64, 32, 64)),
        ("bf16", tl.bfloat16, (64, 32, 128)),
        ("fp32_in_slices", tl.float32, (64, 64, 128)),
    ):
        a, b = (whole(-3, 4, *shape).astype(np.float32) for shape in ((m, k), (2, n, k)))
        expected = product(np.where(product(a, b.swapaxes(1, 2)) > 0, 1.0, -1.0), b).sum(0)
        yield feature(chained_dots, expected, variant=variant, a=a, b=b, M=m, N=n, K=k, TYPE=kind)

    for variant, kind, n in (("by_vectors", tl.bfloat16, 52), ("by_elements", tl.float32, 51)):
        a, b = (whole(low, 8, n, n).astype(np.float32) for low in (-7, -6))
        yield feature(dot_of_wrapped_tiles, product(a, b), variant=variant, a=a, b=b, n=n, TYPE=kind)

    a, b = whole(-128, 128, 32, 64, dtype="int8"), whole(-128, 128, 64, 16, dtype="int8")
    yield feature(dot, product(a, b).astype(np.int32), variant="int8", a=a, b=b, M=32, N=16, K=64, TYPE=tl.int8)

    a, b = normal(2, 16, 16)
    precisions = ("ieee", "tf32", "tf32x3", "bf16x3", "bf16x6")
    yield feature(dot_in_each_precision, [product(a, b)] * len(precisions), a=a, b=b, PRECISIONS=precisions)

    a, b, start = normal(3, 4, 16, 16)
    yield feature(batched_dot, product(a, b.swapaxes(1, 2)) + start, a=a, b=b, start=start, BATCH=4, SIZE=16)
