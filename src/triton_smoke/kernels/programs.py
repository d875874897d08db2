# mypy: disable-error-code="no-untyped-def"
# Triton reads a kernel's annotations as part of its signature, so only the constants carry one.
"""The kernels. Each writes its result to `out`, and masks the edge of its last block."""

import triton
import triton.language as tl


@triton.jit
def vector_add(x, y, out, n, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = index < n
    tl.store(out + index, tl.load(x + index, mask=inside) + tl.load(y + index, mask=inside), mask=inside)


@triton.jit
def softmax(x, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    index = tl.program_id(0) * width + column
    inside = column < width
    row = tl.load(x + index, mask=inside, other=float("-inf"))
    weight = tl.exp(row - tl.max(row, axis=0))
    tl.store(out + index, weight / tl.sum(weight, axis=0), mask=inside)


@triton.jit
def layer_norm(x, gain, bias, out, width, epsilon, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    index = tl.program_id(0) * width + column
    inside = column < width
    row = tl.load(x + index, mask=inside, other=0.0)
    centred = tl.where(inside, row - tl.sum(row, axis=0) / width, 0.0)
    normal = centred / tl.sqrt(tl.sum(centred * centred, axis=0) / width + epsilon)
    result = normal * tl.load(gain + column, mask=inside) + tl.load(bias + column, mask=inside)
    tl.store(out + index, result, mask=inside)


@triton.jit
def matmul(a, b, out, M, N, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr):
    row = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    column = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)
    total = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for start in range(0, K, BLOCK_K):
        k = start + tl.arange(0, BLOCK_K)
        left = tl.load(a + row[:, None] * K + k[None, :], mask=(row[:, None] < M) & (k[None, :] < K), other=0.0)
        right = tl.load(b + k[:, None] * N + column[None, :], mask=(k[:, None] < K) & (column[None, :] < N), other=0.0)
        total += tl.dot(left, right)
    tl.store(out + row[:, None] * N + column[None, :], total, mask=(row[:, None] < M) & (column[None, :] < N))


@triton.jit
def row_sum(x, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * width + column, mask=column < width, other=0.0)
    tl.store(out + tl.program_id(0), tl.sum(row, axis=0))


@triton.jit
def histogram(x, out, n, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = index < n
    tl.atomic_add(out + tl.load(x + index, mask=inside, other=0), 1, mask=inside)
