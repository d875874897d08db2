"""What Metal lacks and we supply, against references that are worked out another way."""

import math
import statistics

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice

from tests.apple.kernels.launching import Pointer, both_placements, integers, launch

SMALLEST_NORMAL = 2.0**-126  # an Apple GPU gives zero for a float32 or bfloat16 below it
SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan, 1.0, -1.0, 2.0, 1e-30, -1e-30, 1e-7, 3e38]


def spread(low, high):
    return np.array([*np.linspace(low, high, 1024 - len(SPECIAL)), *SPECIAL], np.float32)


def erfinv(x):
    if abs(x) == 1:
        return math.copysign(math.inf, x)
    return x * math.sqrt(math.pi) / 2 if abs(x) < 1e-6 else statistics.NormalDist().inv_cdf((1 + x) / 2) / math.sqrt(2)


def erfcx(x):
    return 1 / (x * math.sqrt(math.pi)) if x > 1e6 else math.exp(x * x) * math.erfc(x)


def pointwise(function, x, failing):
    def one(value):
        try:
            return function(float(value))
        except (ValueError, OverflowError):
            return failing

    return np.array([one(each) for each in x])


@triton.jit
def call(x, y, out, NAME: tl.constexpr, BINARY: tl.constexpr):
    i = tl.arange(0, 1024)
    function: tl.constexpr = getattr(libdevice, NAME)
    if BINARY:
        tl.store(out + i, function(tl.load(x + i), tl.load(y + i)))
    else:
        tl.store(out + i, function(tl.load(x + i)))


@pytest.mark.parametrize(
    ("name", "reference", "low", "high", "failing", "floor"),
    [
        ("erf", math.erf, -5, 5, None, 0),
        ("erfc", math.erfc, -4, 9, None, 0),
        ("erfcx", erfcx, -9, 25, math.inf, 0),
        ("erfinv", erfinv, -0.9999999, 0.9999999, math.nan, 0),
        ("expm1", math.expm1, -3, 3, math.inf, 0),
        ("log1p", lambda x: -math.inf if x == -1 else math.log1p(x), -0.99, 3, math.nan, 0),
        ("cbrt", np.cbrt, -100, 100, None, 0),
        ("lgamma", math.lgamma, -4.7, 60, math.inf, 2e-6),
        ("normcdf", lambda x: math.erfc(-x / math.sqrt(2)) / 2, -2, 6, None, 0),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_function_is_within_a_millionth(name, reference, low, high, failing, floor):
    x = spread(low, high)
    out = np.empty_like(x)
    launch(call, x, x, out, name, False)
    with np.errstate(over="ignore"):
        expected = pointwise(reference, x, failing).astype(np.float32)
    np.testing.assert_allclose(out, expected, rtol=1e-6, atol=floor or SMALLEST_NORMAL)


@pytest.mark.parametrize(("name", "reference"), [("pow", np.power), ("hypot", np.hypot)])
def test_a_function_of_two_agrees_on_every_pair_of_awkward_values(name, reference):
    values = np.array([*SPECIAL, -2, 3, -3, 0.5, -0.5, *np.linspace(-7, 7, 15)], np.float32)
    x, y = (each.ravel().copy() for each in np.meshgrid(values, values))
    out = np.empty_like(x)
    launch(call, x, y, out, name, True)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(out, reference(x, y), rtol=1e-6, atol=SMALLEST_NORMAL)


@pytest.mark.parametrize("name", ["float16", "float32"])
def test_nextafter_steps_in_the_type_of_its_arguments(name):
    limits = np.finfo(name)
    edges = [0, limits.smallest_subnormal, limits.smallest_normal, 1, limits.max, np.inf, np.nan, *range(2, 11)]
    values = np.array([*edges, *(-each for each in np.array(edges, name))], name)
    x, y = (each.ravel().copy() for each in np.meshgrid(values, values))
    launch(call, x, y, out := np.empty_like(x), "nextafter", True)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(out, np.nextafter(x, y))


def test_nextafter_steps_in_bfloat16():
    one, two, out = np.full((3, 1024), [[0x3F80], [0x4000], [0]], np.uint16)
    launch(call, *(Pointer(each, "bfloat16") for each in (one, two, out)), "nextafter", True)
    assert out[0] == 0x3F81


@triton.jit
def divide_rows(x, y, out):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(out + at, tl.load(x + at) / tl.load(y + tl.program_id(0)))


def test_dividing_by_a_shared_value_is_exact_for_whole_numbers_and_else_one_bit_off_at_most():
    random = np.random.default_rng(0)
    values = np.array([*SPECIAL, *range(3, 103), *random.normal(size=144) * 10 ** random.uniform(-37, 37, 144)], "f")
    values[abs(values) < SMALLEST_NORMAL] *= 0
    x, out = np.tile(values, 256), np.empty((256, 256), np.float32)
    launch(divide_rows, x, values, out, grid=(256,))
    with np.errstate(all="ignore"):
        expected = values[None, :] / values[:, None]
    whole = slice(len(SPECIAL), len(SPECIAL) + 100)
    subnormal = (expected != 0) & (abs(expected) < SMALLEST_NORMAL)
    tiny = (expected != 0) & (abs(expected) < 1e-30)  # whose correction is subnormal
    np.testing.assert_allclose(out[~tiny], expected[~tiny], rtol=2.0**-23)
    np.testing.assert_allclose(out[tiny & ~subnormal], expected[tiny & ~subnormal], rtol=2.0**-22)
    np.testing.assert_array_equal(out[whole, whole], expected[whole, whole])
    np.testing.assert_array_equal(np.signbit(out[expected == 0]), np.signbit(expected[expected == 0]))


@triton.jit
def convert(x, out, ROUNDING: tl.constexpr):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(out + i, tl.load(x + i).to(out.dtype.element_ty, fp_downcast_rounding=ROUNDING))


# The bits of the mantissa, the bias, and how many codes are finite and not negative.
FORMATS = {
    "float8_e4m3fn": (3, 7, 0x7F, np.uint8),
    "float8_e5m2": (2, 15, 0x7C, np.uint8),
    "float16": (10, 15, 0x7C00, np.uint16),
    "bfloat16": (7, 127, 0x7F80, np.uint16),
}


def finite_values(name):
    mantissa, bias, count, _ = FORMATS[name]
    exponent, fraction = np.divmod(np.arange(count), 1 << mantissa)
    return np.ldexp(fraction + (exponent > 0) * (1 << mantissa), np.maximum(exponent, 1) - bias - mantissa)


def converted(given, given_type, storage, wanted_type, rounding=None):
    padded = np.resize(given, -(-len(given) // 256) * 256)
    out = np.empty(len(padded), storage)
    launch(convert, Pointer(padded, given_type), Pointer(out, wanted_type), rounding, grid=(len(out) // 256,))
    return out[: len(given)]


@pytest.mark.parametrize("name", FORMATS)
def test_every_finite_code_widens_to_its_value(name):
    values, storage = finite_values(name), FORMATS[name][3]
    codes = np.arange(len(values), dtype=storage)
    negated = codes | storage(np.iinfo(storage).max // 2 + 1)
    assert converted(np.r_[codes, negated], name, np.float32, "float32").tolist() == [*values, *-values]


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("rounding", ["rtne", "rtz"])
def test_each_tie_and_its_neighbours_round_the_right_way(name, rounding):
    values = finite_values(name)
    ties, below = ((values[:-1] + values[1:]) / 2).astype(np.float32), np.arange(len(values) - 1)
    given = np.r_[np.nextafter(ties, np.float32(0)), ties, np.nextafter(ties, np.float32(np.inf))]
    expected = np.r_[below, below + below % 2, below + 1] if rounding == "rtne" else np.tile(below, 3)
    is_normal = given >= SMALLEST_NORMAL
    rounded = converted(given, "float32", FORMATS[name][3], name, rounding)
    np.testing.assert_array_equal(rounded[is_normal], expected[is_normal])


@pytest.mark.parametrize(("name", "largest"), [("float8_e4m3fn", 448), ("float8_e5m2", 57344)])
def test_fp8_saturates_and_keeps_nan(name, largest):
    narrow = converted(np.array([1e9, -np.inf, np.nan], np.float32), "float32", np.uint8, name)
    np.testing.assert_array_equal(converted(narrow, name, np.float32, "float32"), [largest, -largest, np.nan])


@pytest.mark.parametrize("source", ["float16", "float32"])
@pytest.mark.parametrize("name", [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)])
def test_a_float_out_of_range_saturates_as_an_integer(source, name):
    given = np.array([np.inf, -np.inf, 60000, -60000, 300, -300, 127.9, -128.9, -2.9, -0.5], source)
    limits = np.iinfo(name)
    expected = [int(min(max(each, limits.min), limits.max)) for each in given.tolist()]
    assert converted(np.append(given, given.dtype.type("nan")), source, name, name).tolist() == [*expected, 0]


@triton.jit
def high_product(x, y, out):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.umulhi(tl.load(x + i), tl.load(y + i)))


def test_the_high_half_of_a_product_of_64_bits():
    x, y = np.random.default_rng(0).integers(0, 2**64, (2, 64), np.uint64)
    out = np.empty_like(x)
    launch(high_product, x, y, out)
    assert out.tolist() == [a * b >> 64 for a, b in zip(x.tolist(), y.tolist(), strict=True)]


@triton.jit
def scaled_product(a, a_scale, b, b_scale, out):
    rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 16)[None, :]
    left = tl.load(a + rows * 32 + tl.arange(0, 32)[None, :])
    right = tl.load(b + tl.arange(0, 64)[:, None] * 16 + columns)
    scales = rows * 2 + tl.arange(0, 2)[None, :]
    product = tl.dot_scaled(left, tl.load(a_scale + scales), "e2m1", right, tl.load(b_scale + scales), "e4m3")
    tl.store(out + rows * 16 + columns, product)


@both_placements
def test_a_scaled_dot_unpacks_and_scales_both_sides(plain):
    a, b = integers(16, 32, low=0, high=256, dtype=np.uint8), integers(64, 16, low=48, high=72, dtype=np.uint8)
    a_scale, b_scale = integers(2, 16, 2, low=126, high=130, dtype=np.uint8)
    out = np.empty((16, 16), np.float32)
    launch(scaled_product, a, a_scale, b, b_scale, out, plain=plain)
    e2m1 = np.outer([1, -1], [0, 0.5, 1, 1.5, 2, 3, 4, 6]).ravel()
    left = e2m1[np.stack([a & 15, a >> 4], -1).reshape(16, 64)] * 2.0 ** (a_scale - 127.0).repeat(32, 1)
    right = finite_values("float8_e4m3fn")[b] * 2.0 ** (b_scale - 127.0).repeat(32, 1).T
    np.testing.assert_array_equal(out, left @ right)
