"""float64 in software, bit for bit against the processor's own."""

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice  # noqa: F401

from tests.apple.kernels.launching import Pointer, both_placements, launch

LIMITS = np.finfo(np.float64)
EDGES = [
    0,
    5e-324,
    1.5e-323,
    2.2e-308,
    LIMITS.smallest_normal,
    1e-160,
    2.0**-53,
    0.1,
    0.5,
    1 - 2.0**-53,
    1,
    1 + 2.0**-52,
]
EDGES += [1.5, 2.5, 3, 255.9, 2.0**31, 2.0**52 - 0.5, 2.0**52, 2.0**63, 2.0**64, 1e160, LIMITS.max, np.inf, np.nan]
COUNT = 1 << 15


def pairs():
    """Every pair of edges, then any bits at all, then near sizes, which cancel, and short fractions, which tie."""
    random = np.random.default_rng(0)
    edges = np.array([*EDGES, *np.negative(EDGES)])
    anything = random.integers(0, 2**64, (2, 8192), np.uint64).view(np.float64)
    near = random.normal(size=(2, 8192)) * 2.0 ** random.integers(-30, 30, (2, 8192))
    close = near[0] * (1 + random.integers(-4, 5, (2, 8192)) * 2.0**-52)
    short = random.integers(1, 2**28, (2, 4096)) * 2.0 ** random.choice([0, 26, -540, -1074], (2, 4096))
    both = np.concatenate([np.reshape(np.meshgrid(edges, edges), (2, -1)), anything, near, close, short], axis=1)
    return (np.resize(each, COUNT) for each in both)


def assert_same(got, expected):
    """Zeros of different signs differ, and NaNs do not."""
    np.testing.assert_array_equal(got, expected)
    np.testing.assert_array_equal(np.signbit(got) | np.isnan(got), np.signbit(expected) | np.isnan(expected))


@triton.jit
def compute(x, y, out, EXPRESSION: tl.constexpr):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    a, b = tl.load(x + i), tl.load(y + i)  # noqa: F841
    tl.store(out + i, EXPRESSION)


def computed(expression, x, y, out):
    kernel = triton.JITFunction(compute.fn)
    kernel._unsafe_update_src(kernel.src.replace("i, EXPRESSION", f"i, {expression}"))
    launch(kernel, x, y, out, 0, grid=(len(x) // 1024,))
    return getattr(out, "array", out)


EXPRESSIONS = {
    **{f"a {sign} b": None for sign in ("+", "-", "*", "/", "<", "<=", ">", ">=", "==", "!=")},
    "a % b": np.fmod,
    "a * 0.1 + 1e-320": None,
    "tl.sqrt(a)": lambda a, b: np.sqrt(a),
    "tl.abs(a)": lambda a, b: abs(a),
    "tl.floor(a)": lambda a, b: np.floor(a),
    "tl.ceil(a)": lambda a, b: np.ceil(a),
    "tl.maximum(a, b) + 0.0": lambda a, b: np.where(np.isnan(a), b, np.where(a < b, b, a)) + 0.0,
    "tl.minimum(a, b, tl.PropagateNan.ALL) + 0.0": lambda a, b: np.minimum(a, b) + 0.0,
    "libdevice.rint(a)": lambda a, b: np.rint(a),
    "libdevice.trunc(a)": lambda a, b: np.trunc(a),
    "libdevice.nextafter(a, b)": np.nextafter,
    "libdevice.copysign(a, b)": np.copysign,
    "libdevice.isnan(a) + libdevice.isinf(b).to(tl.int32) * 2": lambda a, b: np.isnan(a) + np.isinf(b) * 2,
    "a.to(tl.float32)": lambda a, b: a.astype(np.float32),
    "a.to(tl.float16)": lambda a, b: a.astype(np.float16),
    "a.to(tl.int64, bitcast=True).to(tl.float64)": lambda a, b: a.view(np.int64).astype(np.float64),
    "a.to(tl.uint64, bitcast=True).to(tl.float64)": lambda a, b: a.view(np.uint64).astype(np.float64),
}


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_it_is_what_the_processor_gives(expression):
    a, b = pairs()
    with np.errstate(all="ignore"):
        expected = (EXPRESSIONS[expression] or eval(f"lambda a, b: {expression}"))(a, b).astype(np.float64)
    assert_same(computed(expression, a, b, np.empty(COUNT)), expected)


@pytest.mark.parametrize("name", ["int8", "uint16", "int32", "uint32", "int64", "uint64"])
def test_a_conversion_to_an_integer_truncates_and_saturates(name):
    (a, b), limits = pairs(), np.iinfo(name)
    expected = [0 if each != each else int(min(max(each, limits.min), limits.max)) for each in a.tolist()]
    assert computed("a", a, b, np.empty(COUNT, name)).tolist() == expected


def test_a_narrow_float_is_rounded_once():
    """Just above a tie of the narrow type, which a float32 would make the tie itself."""
    a = np.full(1024, 1 + 2.0**-11 + 2.0**-40)
    assert computed("a", a, a, np.empty(1024, np.float16))[0] == 1 + 2.0**-10
    assert computed("a + 7 / 2048", a, a, Pointer(np.empty(1024, np.uint16), "bfloat16"))[0] == 0x3F81


def test_rounding_toward_zero_never_grows():
    a, b = pairs()
    with np.errstate(all="ignore"):
        nearest = a.astype(np.float32)
        expected = np.where(abs(nearest) > abs(a), np.nextafter(nearest, np.float32(0)), nearest)
    assert_same(computed("a.to(tl.float32, fp_downcast_rounding='rtz')", a, b, np.empty(COUNT, np.float32)), expected)


@triton.jit
def whole_tiles(x, out, gain: tl.float64):
    i = tl.arange(0, 16)
    tile = tl.load(x + i[:, None] * 16 + i[None, :]).to(tl.float64) * gain
    tl.store(out + i[:, None] * 16 + i[None, :], tl.dot(tile, tile.T, out_dtype=tl.float64))
    tl.store(out + 256 + i, tl.cumsum(tl.max(tile, 1)))
    tl.atomic_add(out + 272 + i % 2, tl.sum(tile, 0))
    tl.device_print("gain", gain)


@both_placements
def test_dots_reductions_atomics_arguments_and_printing(plain, capsys):
    x, out, gain = np.random.default_rng(0).integers(-99, 99, (16, 16), np.int32), np.zeros(274), 2.0**25 + 1
    launch(whole_tiles, x, out, gain, plain=plain)
    tile = x * gain
    np.testing.assert_allclose(out[:256], (tile @ tile.T).ravel(), rtol=1e-12)
    assert out[256:].tolist() == [*tile.max(1).cumsum(), tile[:, ::2].sum(), tile[:, 1::2].sum()]
    assert capsys.readouterr().out.endswith("gain: 33554433.000000\n")
