# mypy: disable-error-code="no-untyped-def"
"""The kernels that are timed on a Mac, and whose loops `pixi run bench-msl` counts. They are as users write them."""

import triton
import triton.language as tl


@triton.jit
def matmul(a, b, out, M, N, K, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr):
    """Of contiguous matrices. As in Triton's tutorial, rows and columns past the edge wrap round, to save a mask."""
    rows = tl.program_id(1) * ROWS + tl.arange(0, ROWS)
    columns = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    k = tl.arange(0, DEPTH)
    left = a + ((rows % M)[:, None] * K + k[None, :])
    right = b + (k[:, None] * N + (columns % N)[None, :])
    total = tl.zeros((ROWS, COLUMNS), tl.int32 if a.dtype.element_ty.is_int() else tl.float32)
    for start in range(0, K, DEPTH):
        total += tl.dot(tl.load(left, k[None, :] < K - start, 0.0), tl.load(right, k[:, None] < K - start, 0.0))
        left += DEPTH
        right += DEPTH * N
    inside = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(out + rows[:, None] * N + columns[None, :], total, inside)


@triton.jit
def attention(q, k, v, out, length, scale, HEAD: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr):
    """The forward pass, with no mask, of contiguous heads whose length is a multiple of both blocks."""
    head, feature = tl.program_id(1) * length * HEAD, tl.arange(0, HEAD)[None, :]
    own = head + (tl.program_id(0) * QUERIES + tl.arange(0, QUERIES))[:, None] * HEAD + feature
    queries = tl.load(q + own)
    largest, total = tl.full((QUERIES,), -float("inf"), tl.float32), tl.zeros((QUERIES,), tl.float32)
    gathered = tl.zeros((QUERIES, HEAD), tl.float32)
    for start in range(0, length, KEYS):
        theirs = head + (start + tl.arange(0, KEYS))[:, None] * HEAD + feature
        scores = tl.dot(queries, tl.load(k + theirs).T) * scale
        new_largest = tl.maximum(largest, tl.max(scores, 1))
        weights, shrink = tl.exp(scores - new_largest[:, None]), tl.exp(largest - new_largest)
        total = total * shrink + tl.sum(weights, 1)
        gathered = tl.dot(weights.to(queries.dtype), tl.load(v + theirs), gathered * shrink[:, None])
        largest = new_largest
    tl.store(out + own, gathered / total[:, None])


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@triton.jit
def softmax(x, out, WIDTH: tl.constexpr):
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(x + at).to(tl.float32)
    weights = tl.exp(row - tl.max(row))
    tl.store(out + at, weights / tl.sum(weights))


@triton.jit
def layer_norm(x, gain, bias, out, epsilon, WIDTH: tl.constexpr):
    column = tl.arange(0, WIDTH)
    at = tl.program_id(0) * WIDTH + column
    row = tl.load(x + at).to(tl.float32)
    centred = row - tl.sum(row) / WIDTH
    normed = centred * tl.rsqrt(tl.sum(centred * centred) / WIDTH + epsilon)
    tl.store(out + at, normed * tl.load(gain + column) + tl.load(bias + column))
