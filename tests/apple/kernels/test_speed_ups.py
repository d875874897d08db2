"""The choices that are made for speed are in fact made, and `plain` makes none of them."""

import numpy as np
import triton
import triton.language as tl

from tests.apple.kernels.launching import integers, launch

QUICK_ONLY = ("float4", "simd_", "simdgroup_")


@triton.jit
def scale_rows(x, scales, out, stride, n):
    rows, columns = tl.arange(0, 32), tl.arange(0, 64)
    at, inside = rows[:, None] * stride + columns[None, :], columns[None, :] < n
    tl.store(out + at, tl.load(x + at, inside) * tl.load(scales + rows)[:, None], inside)


@triton.jit
def softmax_of_a_product(a, b, out, depth):
    i = tl.arange(0, 32)
    left, right = a + i[:, None] * depth + i[None, :], b + i[:, None] * 32 + i[None, :]
    total = tl.zeros((32, 32), tl.float32)
    for _ in range(0, depth, 32):
        total += tl.dot(tl.load(left), tl.load(right))
        left, right = left + 32, right + 32 * 32
    weights = tl.exp(total - tl.max(total, 1)[:, None])
    tl.store(out + i[:, None] * 32 + i[None, :], weights / tl.sum(weights, 1)[:, None])


def scaled(stride, n, **options):
    x, scales = integers(32, stride, dtype=np.float32), integers(32, dtype=np.float32)
    out = np.zeros_like(x)
    compiled = launch(scale_rows, x, scales, out, stride, n, **options)
    np.testing.assert_array_equal(out[:, :n], (x * scales[:, None])[:, :n])
    assert not out[:, n:].any()
    return compiled


def test_indices_masks_and_small_loads_never_cross_threads():
    compiled = scaled(64, 48)
    assert compiled.metadata.shader["threadgroup_bytes"] == 0
    assert [
        line for line in compiled.asm["msl"].split("\n") if "threadgroup_barrier" in line and "tt_overlap" not in line
    ] == []


def test_vectors_are_used_only_where_every_run_is_aligned_and_whole():
    assert "float4" in scaled(64, 48).asm["msl"]
    assert "float4" not in scaled(65, 48).asm["msl"]
    assert "float4" not in scaled(64, 47).asm["msl"]


def test_a_dot_uses_matrices_and_plain_uses_nothing_quick():
    a, b = integers(32, 64, dtype=np.float32) / 8, integers(64, 32, dtype=np.float32)
    expected = np.exp(a @ b) / np.exp(a @ b).sum(1, keepdims=True)
    for plain in (False, True):
        out = np.empty_like(expected)
        msl = launch(softmax_of_a_product, a, b, out, 64, plain=plain).asm["msl"]
        np.testing.assert_allclose(out, expected, rtol=1e-5)
        assert [word in msl for word in QUICK_ONLY] == [not plain] * len(QUICK_ONLY)
