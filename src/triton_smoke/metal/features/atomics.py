# mypy: disable-error-code="no-untyped-def"
"""Atomics, from several programs onto the same addresses."""

from collections.abc import Iterator

import numpy as np
import triton
import triton.language as tl

from triton_smoke.metal.features.feature import (
    Feature,
    bfloat16_bits,
    feature,
    normal,
    whole,
)


@triton.jit
def integer_atomics(x, out, BLOCK: tl.constexpr):
    lane = tl.arange(0, BLOCK)
    value, slot = tl.load(x + tl.program_id(0) * BLOCK + lane), out + lane % 8
    tl.atomic_add(slot, value)
    tl.atomic_max(slot + 8, value)
    tl.atomic_min(slot + 16, value)
    tl.atomic_and(slot + 24, value | ~(1 << lane % 29))
    tl.atomic_or(slot + 32, value & (1 << lane % 29))
    tl.atomic_xor(slot + 40, value)


@triton.jit
def float_atomics(x, out, BLOCK: tl.constexpr):
    lane = tl.arange(0, BLOCK)
    value, slot = tl.load(x + tl.program_id(0) * BLOCK + lane), out + lane % 8
    tl.atomic_add(slot, value)
    tl.atomic_max(slot + 8, value)
    tl.atomic_min(slot + 16, value)


@triton.jit
def narrow_atomic_add(x, out, TYPE: tl.constexpr):
    """Neighbours share a 32-bit word, and the last element shares one with the margin."""
    lane = tl.arange(0, 32)
    value = tl.load(x + tl.program_id(0) * 32 + lane).to(TYPE)
    tl.atomic_add(out.to(tl.pointer_type(TYPE)) + lane, value, mask=lane < 31)


@triton.jit
def take_a_ticket(out):
    """Each program gets another number, and its threads all get the same."""
    ticket = tl.atomic_add(out, 1)
    tl.store(out + 1 + ticket * 256 + tl.arange(0, 256), ticket)


@triton.jit
def swap_and_compare(out):
    lane = tl.arange(0, 64)
    tl.store(out + 128 + lane, tl.atomic_xchg(out + lane, lane))
    tl.store(out + 192 + lane, tl.atomic_cas(out + 64 + lane, lane % 3, -lane))


@triton.jit
def sum_under_a_lock(x, out, BLOCK: tl.constexpr):
    """Its programs run in order. The last word of `out` is the lock."""
    lane = tl.arange(0, BLOCK)
    while tl.atomic_cas(out + BLOCK, 0, 1) == 1:
        pass
    tl.store(out + lane, tl.load(out + lane) + tl.load(x + tl.program_id(0) * BLOCK + lane))
    tl.atomic_xchg(out + BLOCK, 0)


@triton.jit
def count_in_64_bits(x, out, BLOCK: tl.constexpr):
    """Its programs run in order too, and its threads take turns."""
    value = tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))
    tl.atomic_add(out + value % 4, value.to(tl.int64) << 20)


def cases() -> Iterator[Feature]:
    x, start = whole(-(2**20), 2**20, 3, 64), whole(-99, 99, 6, 8)
    bit = 1 << np.arange(64, dtype=np.int32) % 29
    given = (x, x, x, x | ~bit, x & bit, x)
    operations = (np.add, np.maximum, np.minimum, np.bitwise_and, np.bitwise_or, np.bitwise_xor)
    rows = [how.reduce([row, *v.reshape(-1, 8)]) for how, row, v in zip(operations, start, given, strict=True)]
    yield feature(integer_atomics, rows, grid=(3,), x=x, out=start, BLOCK=64)

    x, start = normal(24, 8), normal(3, 8)
    rows = [how.reduce([row, *x]) for how, row in zip(operations[:3], start, strict=True)]
    yield feature(float_atomics, rows, grid=(3,), x=x, out=start, BLOCK=64)

    x = whole(-20, 20, 4, 32).astype(np.float32)  # whole numbers, so that no order of adding rounds
    total = x.sum(0)[:31]
    half, brain = np.zeros(31, np.float16), np.zeros(31, np.int16)
    yield feature(narrow_atomic_add, total, variant="fp16", grid=(4,), x=x, out=half, TYPE=tl.float16)
    yield feature(narrow_atomic_add, bfloat16_bits(total), variant="bf16", grid=(4,), x=x, out=brain, TYPE=tl.bfloat16)

    yield feature(take_a_ticket, [5, *np.arange(5).repeat(256)], grid=(5,), out=np.zeros(1 + 5 * 256, np.int32))

    x = whole(0, 2**20, 5, 256)
    yield feature(sum_under_a_lock, [*x.sum(0), 0], grid=(5,), x=x, out=np.zeros(257, np.int32), BLOCK=256)
    totals = [x[x % 4 == rest].sum(dtype=np.int64) << 20 for rest in range(4)]
    yield feature(count_in_64_bits, totals, grid=(5,), x=x, out=np.zeros(4, np.int64), BLOCK=256)

    lane, start = np.arange(64), whole(0, 3, 4, 64)
    after = [lane, np.where(start[1] == lane % 3, -lane, start[1]), start[0], start[1]]
    yield feature(swap_and_compare, after, out=start)
