"""An Apple GPU flushes subnormal floats. The stand-in does too, and a dequantiser still gets its numbers."""

import inspect

import numpy as np
import pytest
import triton
import triton.language as tl

from tests.apple.kernels.launching import both_placements, launch
from triton_apple.errors import SubnormalWarning

pytestmark = pytest.mark.filterwarnings("error::triton_apple.errors.SubnormalWarning")
E2M1 = np.tile([0, 0.5, 1, 1.5, 2, 3, 4, 6], 8)


@triton.jit
def multiply(x, y, out):
    i = tl.arange(0, 2)
    tl.store(out + i, tl.load(x + i) * tl.load(y + i))


@pytest.mark.parametrize(("name", "is_flushed"), [("float32", True), ("float16", False)])
def test_the_stand_in_flushes_operands_and_results_as_the_gpu_does(name, is_flushed):
    normal = np.finfo(name).smallest_normal
    x, y = np.array([normal / 4, normal], name), np.array([1024, 0.25], name)
    launch(multiply, x, y, out := np.empty_like(x))
    assert out.tolist() == ([0, 0] if is_flushed else [normal * 256, normal / 4])
    assert (x * y).all(), "the launch left the host's own arithmetic flushing"


@triton.jit
def dequantise(codes, out, trips, HOW: tl.constexpr):
    i = tl.arange(0, 64)
    code = tl.load(codes + i).to(tl.uint32)
    small = (((code & 8) << 28) | ((code & 7) << 22)).to(tl.float32, bitcast=True)
    if HOW == "product":
        value = 2.0**126 * small
    elif HOW == "quotient":
        value = small / 2.0**-126
    elif HOW == "fma":
        value = tl.fma(small, 2.0**126, 0.0)
    elif HOW == "bfloat16":
        value = (small.to(tl.uint32, bitcast=True) >> 16).to(tl.uint16).to(tl.bfloat16, bitcast=True)
        value *= tl.full((), 2.0**126, tl.float32).to(tl.bfloat16)
    elif HOW == "narrowed":
        value = small.to(tl.bfloat16).to(tl.float32) * 2.0**126
    else:
        moved = tl.zeros_like(small)
        for _ in range(trips):
            moved = tl.where(i >= 0, small.reshape(8, 8).T.T.reshape(64), moved)
        value = moved * 2.0**126
    tl.store(out + i, value)


@both_placements
@pytest.mark.parametrize("how", ["product", "quotient", "fma", "bfloat16", "narrowed", "moved"])
def test_scaling_a_subnormal_from_a_bitcast_gives_the_right_number(how, plain):
    codes, out = np.arange(64, dtype=np.uint8), np.empty(64, np.float32)
    launch(dequantise, codes, out, 2, how, plain=plain)
    np.testing.assert_array_equal(out, np.where(codes & 8, -E2M1, E2M1))


@triton.jit
def scale_bits(x, y, products, quotients):
    i = tl.arange(0, 1024)
    left, right = tl.load(x + i).to(tl.float32, bitcast=True), tl.load(y + i)
    tl.store(products + i, left * right)
    tl.store(quotients + i, tl.div_rn(left, right))


def test_every_result_that_is_not_itself_subnormal_is_exact():
    values = np.array([0, 1e-45, 3e-42, 1.1e-38, 1.2e-38, 1e-30, 1e-19, 0.3, 1, 7, 3e19, 1e30, 3e38, 2e-20], np.float32)
    values = np.array([*values, np.inf, np.nan], np.float32)
    x, y = (each.ravel().copy() for each in np.meshgrid(*[np.r_[values, -values]] * 2))
    products, quotients = np.empty_like(x), np.empty_like(x)
    launch(scale_bits, x.view(np.int32), y, products, quotients)
    with np.errstate(all="ignore"):
        for got, expected in ((products, x * y), (quotients, x / y)):
            np.testing.assert_array_equal(got, np.where(abs(expected) < 2.0**-126, 0, expected))


@triton.jit
def sums_before_scaling(codes, out, BIAS: tl.constexpr):
    small = (BIAS | (tl.load(codes + tl.arange(0, 64)).to(tl.uint32) & 7) << 22).to(tl.float32, bitcast=True)
    tl.store(out, tl.sum(small) * 2.0**126)


def test_other_arithmetic_warns_with_its_line_unless_the_exponent_is_set():
    codes, out = np.arange(64, dtype=np.uint8), np.empty(1, np.float32)
    launch(sums_before_scaling, codes, out, 1 << 25)
    lines, first = inspect.getsourcelines(sums_before_scaling.fn)
    with pytest.warns(SubnormalWarning, match=rf"test_subnormals\.py:{first + len(lines) - 1}: this float"):
        launch(sums_before_scaling, codes, out, 0)
