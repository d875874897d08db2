# mypy: disable-error-code="no-untyped-def"
"""Types, conversions, random numbers and libdevice."""

import math
from collections.abc import Iterator

import numpy as np
import triton
import triton.language as tl
from triton.language.extra import libdevice

from triton_smoke.kernels.cases import Array
from triton_smoke.metal.features.feature import (
    Feature,
    bfloat16_bits,
    feature,
    from_bfloat16,
    normal,
    whole,
)

# The bits of the fraction, the exponent's bias, and the first pattern that is no finite number.
FLOAT8 = {"e4m3": (tl.float8e4nv, 3, 7, 0x7F), "e5m2": (tl.float8e5, 2, 15, 0x7C)}


@triton.jit
def bfloat16_arithmetic(x, y, out):
    lane = tl.arange(0, 256)
    left = tl.load(x.to(tl.pointer_type(tl.bfloat16)) + lane)
    tl.store(out.to(tl.pointer_type(tl.bfloat16)) + lane, left * tl.load(y + lane).to(tl.bfloat16))


@triton.jit
def from_float8(x, out, count, TYPE: tl.constexpr):
    lane = tl.arange(0, 256)
    value = tl.load(x + lane, mask=lane < count).to(TYPE, bitcast=True)
    tl.store(out + lane, value.to(tl.float32), mask=lane < count)


@triton.jit
def to_float8(x, out, count, TYPE: tl.constexpr):
    lane = tl.arange(0, 512)
    value = tl.load(x + lane, mask=lane < count).to(TYPE)
    tl.store(out + lane, value.to(tl.int8, bitcast=True), mask=lane < count)


@triton.jit
def wide_and_narrow_integers(x, out):
    lane = tl.arange(0, 64)
    value = tl.load(x + lane)
    tl.store(out + lane, value * value + value // 1000003)
    tl.store(out + 64 + lane, (value.to(tl.uint64) >> 7) % 12345)
    tl.store(out + 128 + lane, value.to(tl.int8) * value.to(tl.int8))
    tl.store(out + 192 + lane, tl.umulhi(value.to(tl.uint32), 0xD2511F53))
    tl.store(out + 256 + lane, tl.sum(value, 0))


@triton.jit
def not_a_number(x, y, out):
    lane = tl.arange(0, 8)
    left, right = tl.load(x + lane), tl.load(y + lane)
    tl.store(out + lane, tl.maximum(left, right))
    tl.store(out + 8 + lane, tl.minimum(left, right, propagate_nan=tl.PropagateNan.ALL))
    tl.store(out + 16 + lane, left != right)
    tl.store(out + 24 + lane, left >= right)


@triton.jit
def random_integers(out, seed):
    offset = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(out + offset, tl.randint(seed, offset))


@triton.jit
def library_functions(x, out):
    lane = tl.arange(0, 128)
    value = tl.load(x + lane)
    size = tl.abs(value)
    results = (
        tl.erf(value),
        tl.sin(value),
        tl.log2(size),
        tl.rsqrt(size),
        libdevice.tanh(20 * value),
        libdevice.expm1(value * 1e-4) * 1e4,
        libdevice.log1p(size * 1e-4) * 1e4,
        libdevice.pow(value, 3.0),
        libdevice.atan2(value, 1 - size),
        libdevice.lgamma(size),
        libdevice.rint(4 * value),
    )
    for i in tl.static_range(len(results)):
        tl.store(out + i * 128 + lane, results[i])


def _philox(seed: int, offsets: Array) -> Array:
    """The first word of Philox 4x32 with 10 rounds (Salmon et al., 2011)."""
    low, word = np.uint64(0xFFFFFFFF), np.uint64(32)
    a = offsets.astype(np.uint64)
    b = c = d = np.zeros_like(a)
    for step in range(10):
        keys = [np.uint64((key + step * by) % 2**32) for key, by in ((seed, 0x9E3779B9), (seed >> 32, 0xBB67AE85))]
        first, second = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        a, b, c, d = second >> word ^ b ^ keys[0], second & low, first >> word ^ d ^ keys[1], first & low
    return a.astype(np.uint32).view(np.int32)


def _float8_cases() -> Iterator[Feature]:
    for variant, (kind, fraction_bits, bias, end) in FLOAT8.items():
        bits = np.arange(end)
        exponent, fraction = divmod(bits, 2**fraction_bits)
        values = (fraction / 2**fraction_bits + (exponent > 0)) * 2.0 ** (np.maximum(exponent, 1) - bias)
        signed = np.concatenate([bits, bits - 128]).astype(np.int8)
        both = np.concatenate([values, -values])
        yield feature(from_float8, both, variant=variant, tolerance=0, x=signed, count=len(signed), TYPE=kind)

        # Each number, each point halfway to the next, which rounds to the even pattern, and a point just past that.
        halfway = (values[:-1] + values[1:]) / 2
        x = np.concatenate([-values, halfway, halfway * 1.001]).astype(np.float32)
        rounded = np.concatenate([bits - 128, bits[1:] & ~1, bits[1:]]).astype(np.int8)
        yield feature(to_float8, rounded, variant=variant, x=x, count=len(x), TYPE=kind)


@triton.jit
def double_precision(x, out):
    """The result is stored as its bits, since PyTorch has no float64 tensors on a Mac."""
    lane = tl.arange(0, 64)
    value = tl.load(x + lane).to(tl.float64)
    tl.store(out + lane, (tl.sqrt(value * value + 1) / value - tl.max(value)).to(tl.int64, bitcast=True))


@triton.jit
def scaled_subnormals(codes, out):
    """As a dequantiser of 4-bit floats. The GPU would read the code 1 as zero."""
    lane = tl.arange(0, 8)
    tl.store(out + lane, (tl.load(codes + lane) << 22).to(tl.float32, bitcast=True) * 2.0**126)


def cases() -> Iterator[Feature]:
    value = normal(64).astype(np.float64)
    exact = np.sqrt(value * value + 1) / value - value.max()
    yield feature(double_precision, exact.view(np.int64), x=normal(64))
    yield feature(scaled_subnormals, [0, 0.5, 1, 1.5, 2, 3, 4, 6], codes=np.arange(8, dtype=np.int32))

    x, y = bfloat16_bits(normal(256)), normal(256, seed=1)
    yield feature(bfloat16_arithmetic, bfloat16_bits(from_bfloat16(x) * from_bfloat16(bfloat16_bits(y))), x=x, y=y)
    yield from _float8_cases()

    x = whole(-(2**56), 2**56, 64, dtype="int64")
    rows = (
        x * x + np.sign(x) * (abs(x) // 1000003),
        (x.view(np.uint64) >> 7) % 12345,
        x.astype(np.int8) * x.astype(np.int8),
        x.astype(np.uint32).astype(np.uint64) * 0xD2511F53 >> 32,
        np.full(64, x.sum()),
    )
    yield feature(wide_and_narrow_integers, [row.astype(np.int64) for row in rows], x=x)

    x = np.array([np.nan, 1, np.nan, np.inf, -np.inf, 2, 3, -1], np.float32)
    y = np.array([1, np.nan, np.nan, 1, 1, 2, -3, 1], np.float32)
    yield feature(not_a_number, [np.fmax(x, y), np.minimum(x, y), x != y, x >= y], x=x, y=y)

    seed = 0x123456789A
    yield feature(random_integers, _philox(seed, np.arange(256)), grid=(2,), seed=seed)

    x = normal(128)
    value = x.astype(np.float64)
    size = abs(value)
    results = (
        np.vectorize(math.erf)(value),
        np.sin(value),
        np.log2(size),
        size**-0.5,
        np.tanh(20 * value),
        np.expm1(value * 1e-4) * 1e4,
        np.log1p(size * 1e-4) * 1e4,
        value**3,
        np.arctan2(value, 1 - size),
        np.vectorize(math.lgamma)(size),
        np.rint(4 * value),
    )
    yield feature(library_functions, results, x=x)
