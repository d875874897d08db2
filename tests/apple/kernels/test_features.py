"""The option `without`, and the spellings that keep clear of the known faults of Apple's compiler."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl

from tests.apple.kernels.launching import integers, launch
from triton_apple.shader import FEATURES

SPELLINGS = {
    "simd_matrices": r"simdgroup_",
    "simd_shuffles": r"simd_shuffle",
    "simd_reductions": r"simd_(sum|max|min)",
    "vector_accesses": r"device float[24]",
    "bfloat_casts": r"\(bfloat\)",
    "float_atomics": r"atomic_float",
    "bfloat_matrices": r"simdgroup_bfloat8x8",
    "integer_matrices": r"\(int\)tt_sums",
    "fast_functions": r"fast::",
    "fused_arithmetic": r"= fma\(-",
    "scalar_offsets": r"\*\)\(\(device \w+\*\)\(\(device char",
}
TAKES_ALONG = {"simd_matrices": {"bfloat_matrices", "integer_matrices"}, "bfloat_casts": {"bfloat_matrices"}}


@triton.jit
def uses_every_feature(a, b, out, totals):
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    left, right = tl.load(a + at), tl.load(b + at)
    product = tl.dot(left, right)
    in_bytes = tl.dot(left.to(tl.int8), right.to(tl.int8)).to(tl.float32)
    in_bf16 = tl.dot(left.to(tl.bfloat16), right.to(tl.bfloat16))
    product += tl.sqrt(tl.abs(product + in_bytes - 2 * in_bf16))  # which is zero
    tl.store(out + at, (product * 33).to(tl.bfloat16).to(tl.float32))
    tl.atomic_add(totals + tl.arange(0, 32), tl.sum(product, 1))
    tl.atomic_add(totals + 32, tl.sum(tl.load(a + tl.arange(0, 1024))))


@pytest.mark.parametrize("without", [(), *((name,) for name in FEATURES), FEATURES], ids="+".join)
def test_each_feature_can_be_left_out_alone(without):
    a, b = integers(2, 32, 32, dtype=np.float32)
    out, totals = np.empty_like(a), np.zeros(33, np.float32)
    msl = launch(uses_every_feature, a, b, out, totals, without=without).asm["msl"]
    missing = {name for name in FEATURES if not re.search(SPELLINGS[name], msl)}
    assert missing == set(without).union(*(TAKES_ALONG.get(name, ()) for name in without))
    fraction, exponent = np.frexp(a @ b * 33)
    np.testing.assert_array_equal(out, np.ldexp(np.rint(fraction * 256), exponent - 8))
    np.testing.assert_array_equal(totals, [*(a @ b).sum(1), a.sum()])


@pytest.mark.parametrize("without", [("simd",), "simd_matrices"])
def test_an_unknown_feature_is_named(without):
    with pytest.raises(ValueError, match="without must be a tuple of names from simd_matrices, "):
        launch(uses_every_feature, *integers(4, 32, 32, dtype=np.float32), without=without)


@triton.jit
def remainder_of_a_quotient(x, out, HOW: tl.constexpr):
    i = tl.arange(0, 64)
    value = tl.load(x + i)
    if HOW == "division":
        quotient = value // 65536
    elif HOW == "shift":
        quotient = value >> 16
    elif HOW == "two divisions":
        quotient = value // 256 // 256
    elif HOW == "view":
        quotient = (value // 65536)[:, None]
    else:
        quotient = value.to(tl.uint32) // 65536
    tl.store(out + i, (quotient % 7).reshape(64))


@pytest.mark.parametrize("how", ["division", "shift", "two divisions", "view", "unsigned"])
def test_the_remainder_of_a_quotient_by_65536_is_hidden_from_the_optimiser(how):
    x, out = integers(64, low=0, high=2**31), np.empty(64, np.int32)
    msl = launch(remainder_of_a_quotient, x, out, how).asm["msl"]
    assert re.search(r"tt_opaque\w*\([^;]*\) % 7|tt_opaque_uint\([^;]*\) % \(uint\)7", msl)
    np.testing.assert_array_equal(out, x // 65536 % 7)


@triton.jit
def other_known_faults(words, reals, start):
    tl.store(words, tl.full((), 4294967294, tl.uint32) % tl.load(words))
    tl.store(reals, tl.log(tl.abs(tl.load(reals))))
    total = 0
    for i in range(start, start + 30):
        total += (i - start).to(tl.int32)
    tl.store(words + 1, total)


def test_unsigned_division_a_logarithm_of_a_size_and_a_long_counter_are_spelled_safely():
    words, reals = np.array([3, 0], np.uint32), np.array([-1], np.float32)
    msl = launch(other_known_faults, words, reals, 2**40).asm["msl"]
    assert [*words, *reals] == [2, 435, 0]
    assert re.search(r"tt_opaque_uint\([^;]*\) % ", msl) and re.search(r"for \(long .* = tt_opaque_long\(", msl)
    assert "fabs(" not in msl


def test_fast_math_is_turned_off_before_anything_else():
    msl = launch(other_known_faults, np.ones(2, np.uint32), np.ones(1, np.float32), 2**40).asm["msl"]
    assert msl.index("#pragma METAL fp math_mode(safe)") < msl.index("#include")


@triton.jit
def counts_in_a_while_loop(x, n):
    i, total = n.to(tl.int64), 0
    while i < n + 30:
        total += (i - n).to(tl.int32)
        i += 1
    tl.store(x, total)


def test_a_while_loop_hides_a_counter_of_64_bits_too():
    msl = launch(counts_in_a_while_loop, x := np.zeros(1, np.int32), 2**40).asm["msl"]
    assert x[0] == sum(range(30)) and re.search(r"(tt_v\d+_i) = tt_opaque_long\(\1\);", msl)
