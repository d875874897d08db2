# mypy: disable-error-code="no-untyped-def"
# Triton reads a kernel's annotations as part of its signature, so only the constants carry one.
"""Kernels beyond the portable ones, each reaching another part of the Metal backend. All write to `out`."""

import triton
import triton.language as tl


@triton.jit
def swish(x, out, n, slope, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + index, mask=index < n).to(tl.float32)
    tl.store(out + index, value * tl.sigmoid(slope * value), mask=index < n)


@triton.jit
def integer_mix(x, out, n, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + index, mask=index < n)
    tl.store(out + index, (value // 7) ^ (value % 5) ^ (value >> 2), mask=index < n)


@triton.jit
def copy_positive(x, out, n, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + index, mask=index < n, other=-1.0)
    tl.store(out + index, value, mask=value > 0)


@triton.jit
def tile_transpose(x, out, rows, columns, BLOCK: tl.constexpr):
    row = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    column = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    inside = (row[:, None] < rows) & (column[None, :] < columns)
    tile = tl.load(x + row[:, None] * columns + column[None, :], mask=inside)
    tl.store(out + column[None, :] * rows + row[:, None], tile, mask=inside)


@triton.jit
def grid_position(out, BLOCK: tl.constexpr):
    program = (tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)) * tl.num_programs(0) + tl.program_id(0)
    digits = tl.program_id(2) * 100 + tl.program_id(1) * 10 + tl.program_id(0)
    tl.store(out + program * BLOCK + tl.arange(0, BLOCK), digits * BLOCK + tl.arange(0, BLOCK))


@triton.jit
def looped_max(x, out, width, BLOCK: tl.constexpr):
    best = tl.full((BLOCK,), float("-inf"), tl.float32)
    for start in range(0, width, BLOCK):
        column = start + tl.arange(0, BLOCK)
        part = tl.load(x + tl.program_id(0) * width + column, mask=column < width, other=float("-inf"))
        best = tl.maximum(best, part)
    tl.store(out + tl.program_id(0), tl.max(best, axis=0))


@triton.jit
def column_sum(x, out, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    column = tl.arange(0, COLUMNS)
    tile = tl.load(x + tl.arange(0, ROWS)[:, None] * COLUMNS + column[None, :])
    tl.store(out + column, tl.sum(tile, axis=0))


@triton.jit
def running_sum(x, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    index = tl.program_id(0) * width + column
    row = tl.load(x + index, mask=column < width, other=0.0)
    tl.store(out + index, tl.cumsum(row, axis=0), mask=column < width)


@triton.jit
def argmax(x, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * width + column, mask=column < width, other=float("-inf"))
    tl.store(out + tl.program_id(0), tl.argmax(row, axis=0))


@triton.jit
def atomic_total(x, out, n, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out, tl.sum(tl.load(x + index, mask=index < n, other=0.0), axis=0), sem="relaxed")


@triton.jit
def block_pointer_double(x, out, rows, columns, BLOCK: tl.constexpr):
    corner = (tl.program_id(0) * BLOCK, tl.program_id(1) * BLOCK)
    source = tl.make_block_ptr(x, (rows, columns), (columns, 1), corner, (BLOCK, BLOCK), (1, 0))
    target = tl.make_block_ptr(out, (rows, columns), (columns, 1), corner, (BLOCK, BLOCK), (1, 0))
    tl.store(target, 2 * tl.load(source, boundary_check=(0, 1)), boundary_check=(0, 1))


@triton.jit
def attention(q, k, v, out, length, scale, BLOCK: tl.constexpr, HEAD: tl.constexpr):
    row = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    feature = tl.arange(0, HEAD)
    query = tl.load(q + row[:, None] * HEAD + feature[None, :], mask=row[:, None] < length, other=0.0) * scale
    peak = tl.full((BLOCK,), float("-inf"), tl.float32)
    mass = tl.zeros((BLOCK,), tl.float32)
    total = tl.zeros((BLOCK, HEAD), tl.float32)
    for start in range(0, length, BLOCK):
        column = start + tl.arange(0, BLOCK)
        key = tl.load(k + column[:, None] * HEAD + feature[None, :], mask=column[:, None] < length, other=0.0)
        score = tl.where(column[None, :] < length, tl.dot(query, tl.trans(key)), float("-inf"))
        new_peak = tl.maximum(peak, tl.max(score, axis=1))
        decay = tl.exp(peak - new_peak)
        weight = tl.exp(score - new_peak[:, None])
        mass = mass * decay + tl.sum(weight, axis=1)
        value = tl.load(v + column[:, None] * HEAD + feature[None, :], mask=column[:, None] < length, other=0.0)
        total = total * decay[:, None] + tl.dot(weight, value)
        peak = new_peak
    tl.store(out + row[:, None] * HEAD + feature[None, :], total / mass[:, None], mask=row[:, None] < length)


@triton.jit
def matmul(a, b, out, M, N, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr):
    """The portable matmul works its pointers out inside the loop, a form that triton-msl refuses."""
    row = tl.program_id(0) * BLOCK_M + tl.arange(0, BLOCK_M)
    column = tl.program_id(1) * BLOCK_N + tl.arange(0, BLOCK_N)
    k = tl.arange(0, BLOCK_K)
    a += row[:, None] * K + k[None, :]
    b += k[:, None] * N + column[None, :]
    total = tl.zeros((BLOCK_M, BLOCK_N), dtype=tl.float32)
    for start in range(0, K, BLOCK_K):
        left = tl.load(a, mask=(row[:, None] < M) & (k[None, :] < K - start), other=0.0)
        right = tl.load(b, mask=(k[:, None] < K - start) & (column[None, :] < N), other=0.0)
        total += tl.dot(left, right)
        a += BLOCK_K
        b += BLOCK_K * N
    tl.store(out + row[:, None] * N + column[None, :], total, mask=(row[:, None] < M) & (column[None, :] < N))
