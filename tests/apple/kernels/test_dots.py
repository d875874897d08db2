"""Dots give exact sums in every shape, and their loads read vectors only where that is the same."""

import random

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from tests.apple.kernels.launching import Pointer, integers, launch


@triton.jit
def chain(first, rights, out, B: tl.constexpr, M: tl.constexpr, K: tl.constexpr, N: tl.constexpr, TYPE: tl.constexpr):
    """The loop does not change the first dot's left factor, and the second dot's is the first one's result."""
    left = (tl.load(first + tl.arange(0, B * M * K).reshape(B, K, M)).permute(0, 2, 1) * 2).to(TYPE)
    total = tl.zeros((B, M, K), tl.int32 if TYPE.is_int() else tl.float32)
    for step in range(2):
        right = tl.load(rights + step * B * K * N + tl.arange(0, B * K * N).reshape(B, K, N)).to(TYPE)
        total += tl.dot(tl.where(tl.dot(left, right) > 0, 1.0, -1.0).to(TYPE), right.permute(0, 2, 1))
    tl.store(out + tl.arange(0, B * M * K).reshape(B, M, K), total)


def shapes(count):
    choose = random.Random(0).choice
    for _ in range(count):
        extents = choose([1, 1, 1, 2, 4]), *(choose([8, 16, 32, 64, 128]) for _ in range(3))
        kind = choose([tl.float32, tl.float16, tl.bfloat16, tl.float8e4nv, tl.int8])
        yield pytest.param(*extents, kind, warps := choose([1, 2, 4, 8]), id=f"{extents}-{kind}-{warps}")


@pytest.mark.parametrize(("b", "m", "k", "n", "kind", "warps"), list(shapes(16)))
def test_a_chain_of_dots(b, m, k, n, kind, warps):
    first, rights = integers(b, k, m, dtype=np.float32), integers(2, b, k, n, dtype=np.float32)
    launch(chain, first, rights, out := np.empty((b, m, k), np.float32), b, m, k, n, kind, num_warps=warps)
    signs = np.where(first.swapaxes(1, 2) @ rights > 0, 1, -1)
    np.testing.assert_array_equal(out, (signs @ rights.swapaxes(2, 3)).sum(0))


@triton.jit
def bytes_product(a, b, start, out, K: tl.constexpr):
    at = tl.arange(0, 64).reshape(8, 8)
    left, right = tl.load(a + tl.arange(0, 8 * K).reshape(8, K)), tl.load(b + tl.arange(0, 8 * K).reshape(K, 8))
    tl.store(out + at, tl.dot(left, right, tl.load(start + at), out_dtype=tl.int32))


@pytest.mark.parametrize(("depth", "uses_matrices"), [(1024, True), (2048, False)])
def test_int8_uses_matrices_only_while_a_float_holds_every_sum(depth, uses_matrices):
    a, b = (integers(*shape, low=-128, high=-124, dtype=np.int8) for shape in ((8, depth), (depth, 8)))
    a[0], b[:, 0] = -128, -128
    start, out = integers(8, 8, low=2**31 - 2**24, high=2**31), np.empty((8, 8), np.int32)
    msl = launch(bytes_product, a, b, start, out, depth).asm["msl"]
    np.testing.assert_array_equal(out, start + a.astype(np.int32) @ b)  # which wraps
    assert ("simdgroup_half8x8" in msl) == uses_matrices


@triton.jit
def each_code_times_one(out, TYPE: tl.constexpr):
    codes = tl.arange(0, 256).to(tl.uint8).to(TYPE, bitcast=True)
    left = tl.where(tl.arange(0, 8)[None, :] == 0, codes.to(tl.float32)[:, None], 0.0)
    left = tl.where(tl.abs(left) < float("inf"), left, 0.0)
    product = tl.dot(left.to(TYPE), tl.full((8, 8), 1.0, tl.float32).to(TYPE))
    tl.store(out + tl.arange(0, 256), tl.max(product, 1))
    tl.store(out + 256 + tl.arange(0, 256), tl.sum(left, 1))


@pytest.mark.parametrize("kind", [tl.float8e4nv, tl.float8e5, tl.float8e4b8, tl.float8e5b16], ids=str)
def test_a_fragment_of_half_holds_every_finite_fp8(kind):
    out = np.empty((2, 256), np.float32)
    assert "simdgroup_half8x8" in launch(each_code_times_one, out, kind).asm["msl"]
    np.testing.assert_array_equal(*out)
    assert len(set(out[0])) > 240


@triton.jit(do_not_specialize=["origin", "first", "n", "stride", "limit"])
def wrapped_columns(x, out, origin, first, n, stride, limit):
    i = tl.arange(0, 32)
    at = x + origin + (i[:, None] * stride + ((first + i) % n)[None, :])
    identity = (i[:, None] == i[None, :]).to(tl.float32)
    tl.store(out + i[:, None] * 32 + i[None, :], tl.dot(identity, tl.load(at, i[None, :] < limit, -1.0)))


@pytest.mark.parametrize(
    "changed",
    [
        {},
        *({"origin": origin} for origin in (65, 66)),
        *({"first": first} for first in (2, -8, -48, 2**31 - 16)),
        *({"n": n} for n in (0, 18, -20, 4)),
        {"stride": 22},
        {"limit": 30},
        {"skew": 1},
    ],
    ids=str,
)
def test_a_load_through_a_remainder_is_right_whether_or_not_its_test_holds(changed):
    given = {"origin": 64, "first": 8, "n": 20, "stride": 24, "limit": 28, "skew": 0} | changed
    origin, first, n, stride, limit, skew = given.values()
    x, out, i = np.arange(1024, dtype=np.float32)[skew:], np.empty((32, 32), np.float32), np.arange(32)
    msl = launch(wrapped_columns, x, out, origin, first, n, stride, limit).asm["msl"]
    columns = np.fmod((first + i).astype(np.int32), n) if n else 0 * i
    np.testing.assert_array_equal(out, np.where(i < limit, x[origin + i[:, None] * stride + columns], -1))
    assert "? *(device float4*)" in msl and "? *(device float*)" in msl


class Matrix(Pointer):
    def __init__(self, array):
        super().__init__(array, tl.float32)
        self.shape = array.shape


@triton.jit
def square_of_a_block(matrix, out, row, column):
    block = matrix.load([row, column])
    tl.store(out + tl.arange(0, 1024).reshape(32, 32), tl.dot(block, block))


@pytest.mark.parametrize(("row", "column", "width"), [(3, 4, 40), (-2, -4, 40), (20, 20, 38), (0, 2, 40)])
def test_a_descriptor_made_on_the_host_may_load_vectors(row, column, width):
    x, out = integers(40, 40, dtype=np.float32), np.empty((32, 32), np.float32)
    matrix = TensorDescriptor(Matrix(x), [40, width], [40, 1], [32, 32])
    assert "? *(device float4*)" in launch(square_of_a_block, matrix, out, row, column).asm["msl"]
    block = np.pad(x[:, :width], 32)[32 + row :, 32 + column :][:32, :32]
    np.testing.assert_array_equal(out, block @ block)


@triton.jit
def walks(x, out, small, large):
    """Two loops, one within the other, advance a tile of pointers and a tile of indices that wraps."""
    pointers, indices, total = x + tl.arange(0, 8), tl.arange(0, 8), tl.zeros((8,), tl.int32)
    for _ in range(3):
        for _ in range(2):
            total += tl.load(pointers)
            pointers = pointers + small + 1
            indices = large + indices
        pointers -= 3
    tl.store(out + tl.arange(0, 8), total + tl.load(pointers))
    tl.store(out + 8 + tl.arange(0, 8), indices)


def test_a_loop_carries_one_scalar_for_a_tile_that_advances_evenly():
    x, out = integers(64), np.empty(16, np.int32)
    msl = launch(walks, x, out, 4, 2**30 + 5).asm["msl"]
    np.testing.assert_array_equal(out[:8], sum(x[at : at + 8] for at in (0, 5, 7, 12, 14, 19, 21)))
    np.testing.assert_array_equal(out[8:], (np.arange(8) + 6 * (2**30 + 5)).astype(np.int32))
    assert launch(walks, x, out, 4, 2**30 + 5, without=("scalar_offsets",)).asm["msl"] != msl
