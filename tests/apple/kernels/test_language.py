"""The rarer parts of the language: libdevice's integer functions, fp8e4b15, and minima of 16-bit floats."""

import math

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice

from tests.apple.kernels.launching import Pointer, launch


@triton.jit
def call(x, y, z, out, NAME: tl.constexpr, COUNT: tl.constexpr):
    i = tl.arange(0, 256)
    arguments = tl.load(x + i), tl.load(y + i), tl.load(z + i)
    tl.store(out + i, getattr(libdevice, NAME)(*arguments[:COUNT]))


def low_24(x, is_signed):
    return (x + 2**23) % 2**24 - 2**23 if is_signed else x % 2**24


def picked_bytes(x, y, selector, **_):
    both = (x % 2**32 + (y % 2**32 << 32)).to_bytes(8, "little")
    return int.from_bytes(bytes(both[selector >> 4 * i & 7] for i in range(4)), "little")


NARROW, ALL = ("int32", "uint32"), ("int32", "uint32", "int64", "uint64")
# The types that each takes, how many arguments, and its value on Python's integers.
INTEGER_FUNCTIONS = {
    "abs": (ALL, 1, lambda x, **_: abs(x)),
    "clz": (ALL, 1, lambda x, bits, **_: bits - (x % 2**bits).bit_length()),
    "popc": (ALL, 1, lambda x, bits, **_: (x % 2**bits).bit_count()),
    "ffs": (ALL, 1, lambda x, **_: (x & -x).bit_length()),
    "brev": (ALL, 1, lambda x, bits, **_: int(f"{x % 2**bits:0{bits}b}"[::-1], 2)),
    "mulhi": (ALL, 2, lambda x, y, bits, **_: x * y >> bits),
    "mul24": (NARROW, 2, lambda x, y, is_signed, **_: low_24(x, is_signed) * low_24(y, is_signed)),
    "hadd": (NARROW, 2, lambda x, y, **_: (x + y) // 2),
    "rhadd": (NARROW, 2, lambda x, y, **_: (x + y + 1) // 2),
    "sad": (NARROW, 3, lambda x, y, z, **_: abs(x - y) + z),
    "byte_perm": (("int32",), 3, picked_bytes),
}


@pytest.mark.parametrize(("name", "kind"), [(name, kind) for name, row in INTEGER_FUNCTIONS.items() for kind in row[0]])
def test_an_integer_function_agrees_with_python(name, kind):
    (_, count, reference), limits, random = INTEGER_FUNCTIONS[name], np.iinfo(kind), np.random.default_rng(0)
    given = random.integers(limits.min, limits.max, (3, 256), kind, endpoint=True)
    given[:, 128:] >>= random.integers(0, limits.bits, (3, 128), kind)
    given[:2, :16] = np.reshape(np.meshgrid(*[np.array([0, 1 << 30, limits.min, limits.max], kind)] * 2), (2, 16))
    launch(call, *(each.copy() for each in given), out := np.empty(256, kind), name, count)
    expected = [reference(*each[:count], bits=limits.bits, is_signed=limits.min < 0) for each in given.T.tolist()]
    assert [each % 2**limits.bits for each in out.tolist()] == [each % 2**limits.bits for each in expected]


@pytest.mark.parametrize(
    ("name", "source", "result", "rounded"),
    [
        ("float2int_rn", "float32", "int32", round),
        ("float2uint_ru", "float32", "uint32", math.ceil),
        ("float2ll_rd", "float32", "int64", math.floor),
        ("double2ull_rn", "float64", "uint64", round),
        ("double2int_rz", "float64", "int32", math.trunc),
    ],
)
def test_a_conversion_rounds_as_it_is_named_and_saturates(name, source, result, rounded):
    x, limits = np.resize(np.array([0.5, 1.5, 2.5, -0.5, -2.7, 3e9, -3e9, 1e19, 1e30], source), 256), np.iinfo(result)
    launch(call, x, x, x, out := np.empty(256, result), name, 1)
    assert out.tolist() == [min(max(rounded(each), limits.min), limits.max) for each in x.tolist()]


def test_ilogb_is_the_exponent():
    x = np.resize(np.array([1, -0.7, 3e38, 1e-45, 1e-40, 0, np.nan, np.inf], np.float32), 256)
    launch(call, x, x, x, out := np.empty(256, np.int32), "ilogb", 1)
    assert out[:8].tolist() == [0, -1, 127, -149, -133, -(2**31), -(2**31), 2**31 - 1]


@triton.jit
def convert(x, out, ROUNDING: tl.constexpr):
    i = tl.arange(0, 256)
    tl.store(out + i, tl.load(x + i).to(out.dtype.element_ty, fp_downcast_rounding=ROUNDING))


def fp8e4b15_values():
    exponent, fraction = np.divmod(np.arange(128), 8)
    return np.ldexp(fraction + 8 * (exponent > 0), np.maximum(exponent, 1) - 15 - 3)


@pytest.mark.parametrize("name", ["float16", "float32"])
def test_every_code_of_fp8e4b15_widens_to_its_value(name):
    launch(convert, Pointer(np.arange(256, dtype=np.uint8), "float8e4b15"), out := np.empty(256, name), None)
    assert out.tolist() == [*fp8e4b15_values(), *-fp8e4b15_values()]


@pytest.mark.parametrize("rounding", ["rtne", "rtz"])
def test_fp8e4b15_rounds_a_tie_up_and_saturates(rounding):
    values, codes = fp8e4b15_values()[:127], np.arange(126)
    ties = ((values[:-1] + values[1:]) / 2).astype(np.float32)
    x = np.array([*ties, *-np.nextafter(ties, np.float32(0)), 2, 1e30, -np.inf, 0], np.float32)
    launch(convert, x, Pointer(out := np.empty(256, np.uint8), "float8e4b15"), rounding)
    assert out.tolist() == [*(codes + (rounding == "rtne")), *(codes | 0x80), 126, 126, 126 | 0x80, 0]


@triton.jit
def extremes(x, lowest, highest):
    row = tl.load(x + tl.program_id(0) * 16 + tl.arange(0, 16))[None, :]
    tl.make_tensor_descriptor(lowest, [1, 16], [16, 1], [1, 16]).atomic_min([0, 0], row)
    tl.make_tensor_descriptor(highest, [1, 16], [16, 1], [1, 16]).atomic_max([0, 0], row)


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_a_descriptor_takes_the_minimum_and_maximum_of_narrow_floats(name):
    def stored(values):
        return values.astype(np.float16) if name == "float16" else (values.view(np.uint32) >> 16).astype(np.uint16)

    x = np.random.default_rng(0).integers(-99, 99, (5, 16)).astype(np.float32)
    lowest, highest = stored(x[0]), stored(x[0])
    launch(extremes, *(Pointer(each, name) for each in (stored(x), lowest, highest)), grid=(5,))
    np.testing.assert_array_equal([lowest, highest], [stored(x.min(0)), stored(x.max(0))])
