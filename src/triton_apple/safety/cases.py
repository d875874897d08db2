"""The kernels of the self-check. Each tests one thing that the generated code assumes of Metal.

They are written in Triton, so they test the very spellings that the backend gives to users' kernels. Each is one
program that reads `x` and writes `out`.
"""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import triton
import triton.language as tl
from triton.language.extra import libdevice

NOT_NUMBERS = "NaN and infinity"


@dataclass(frozen=True)
class Case:
    name: str
    kernel: Any
    given: Sequence[float]
    expected: Sequence[float]
    # Finds, in a kernel's TTIR or MSL, what the case tests. If nothing mends the case, such kernels are refused.
    used_where: str
    element: str = "fp32"
    num_warps: int = 4
    tolerance: float = 0.0
    constants: Mapping[str, Any] = field(default_factory=dict)


@triton.jit
def _multiply(x: tl.tensor, out: tl.tensor) -> None:
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    matrix = tl.load(x + at)
    tl.store(out + at, tl.dot(matrix, tl.load(x + 1024 + at)).to(matrix.dtype))


@triton.jit
def _multiply_in_a_chain(x: tl.tensor, out: tl.tensor, TYPE: tl.constexpr) -> None:
    """As in attention, neither left factor leaves its registers."""
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    first, total = tl.load(x + at).to(TYPE), tl.zeros((32, 32), tl.float32)
    for step in range(2):
        right = tl.load(x + step * 1024 + at).to(TYPE)
        total += tl.dot(tl.dot(first, right).to(TYPE), right)
    tl.store(out + at, total)


@triton.jit
def _multiply_bytes(x: tl.tensor, out: tl.tensor) -> None:
    edge, depth = tl.arange(0, 8), tl.arange(0, 1024)
    left = tl.load(x + edge[:, None] * 1024 + depth[None, :]).to(tl.int8)
    right = tl.load(x + depth[:, None] * 8 + edge[None, :]).to(tl.int8)
    tl.store(out + edge[:, None] * 8 + edge[None, :], tl.dot(left, right))


@triton.jit
def _multiply_wrapped_columns(x: tl.tensor, out: tl.tensor) -> None:
    """The number of columns is known only as the kernel runs."""
    i, columns = tl.arange(0, 32), tl.load(x + 2048).to(tl.int32)
    left, right = x + i[:, None] * 64 + i[None, :], x + i[:, None] * columns + i[None, :] % columns
    total = tl.zeros((32, 32), tl.float32)
    for _ in range(2):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left, right = left + 32, right + 32 * columns
    tl.store(out + i[:, None] * 32 + i[None, :], total)


@triton.jit
def _multiply_and_add(x: tl.tensor, out: tl.tensor) -> None:
    at = tl.arange(0, 4)
    a, b, c = tl.load(x + at), tl.load(x + 4 + at), tl.load(x + 8 + at)
    tl.store(out + at, a * b + c)
    tl.store(out + 4 + at, b * c - a)
    tl.store(out + 8 + at, b - a * c)


@triton.jit
def _approximate(x: tl.tensor, out: tl.tensor) -> None:
    at = tl.arange(0, 8)
    values = tl.load(x + at)
    tl.store(out + at, tl.sqrt(values))
    tl.store(out + 8 + at, tl.rsqrt(values))
    tl.store(out + 16 + at, libdevice.tanh(values))
    tl.store(out + 24 + at, libdevice.fast_log2f(values))


@triton.jit
def _sum_and_largest(x: tl.tensor, out: tl.tensor) -> None:
    values = tl.load(x + tl.arange(0, 256))
    tl.store(out, tl.sum(values))
    tl.store(out + 1, tl.max(values))


@triton.jit
def _running_sum(x: tl.tensor, out: tl.tensor) -> None:
    tl.store(out + tl.arange(0, 256), tl.cumsum(tl.load(x + tl.arange(0, 256))))


@triton.jit
def _reverse(x: tl.tensor, out: tl.tensor) -> None:
    at = tl.arange(0, 256)
    tl.store(out + at, tl.gather(tl.load(x + at), 255 - at, 0))


@triton.jit
def _add_one(x: tl.tensor, out: tl.tensor) -> None:
    tl.store(out + tl.arange(0, 1024), tl.load(x + tl.arange(0, 1024)) + 1)


@triton.jit
def _round_to_bfloat16(x: tl.tensor, out: tl.tensor) -> None:
    tl.store(out + tl.arange(0, 4), tl.load(x + tl.arange(0, 4)).to(tl.bfloat16).to(tl.float32))


@triton.jit
def _add_atomically(x: tl.tensor, out: tl.tensor) -> None:
    at = tl.arange(0, 256)
    tl.atomic_add(out + at % 2, tl.load(x + at))


@triton.jit
def _classify(x: tl.tensor, out: tl.tensor) -> None:
    values = tl.load(x + tl.arange(0, 4))
    tl.store(out + tl.arange(0, 4), tl.where(values != values, 1.0, tl.where(values == -float("inf"), 2.0, 3.0)))


@triton.jit
def _divide(x: tl.tensor, out: tl.tensor) -> None:
    """Apple's compiler has got each of these wrong: pytorch#175481, and Dawn's metal_fix_u32_div_mod."""
    at = tl.arange(0, 4)
    values = tl.load(x + at)
    tl.store(out + at, values // 65536 % 6)
    tl.store(out + 4 + at, (values >> 16) % 6)
    tl.store(out + 8 + at, tl.full((4,), 4294967294, tl.uint32) % values.to(tl.uint32))


@triton.jit
def _log_of_abs(x: tl.tensor, out: tl.tensor) -> None:
    """An M4 has been seen to drop the `abs`: pytorch#145740."""
    tl.store(out + tl.arange(0, 4), tl.log(tl.abs(tl.load(x + tl.arange(0, 4)))))


def _product(left: Sequence[int], right: Sequence[int], depth: int) -> list[int]:
    """Of matrices that are given row by row."""
    width = len(right) // depth
    rows, columns = (
        (left[at : at + depth] for at in range(0, len(left), depth)),
        [right[j::width] for j in range(width)],
    )
    return [sum(map(operator.mul, row, column)) for row in rows for column in columns]


def _dots(numbers: Sequence[int]) -> list[Case]:
    product = _product(numbers[:1024], numbers[1024:], 32)
    signs = [(number > 0) - (number < 0) for number in numbers]  # so that even bf16 holds the first product
    steps = (_product(_product(signs[:1024], right, 32), right, 32) for right in (signs[:1024], signs[1024:]))
    chained = list(map(operator.add, *steps))
    large = [123 + number for number in numbers] * 4  # whose sums need all 24 bits of a float
    wrapped = _product(numbers, [numbers[k * 20 + j % 20] for k in range(64) for j in range(32)], 64)
    return [
        Case("a float32 dot", _multiply, numbers, product, r"tt\.dot"),
        Case("a float16 dot", _multiply, numbers, product, r"tt\.dot", element="fp16"),
        *(
            Case(f"a chain of {kind} dots", _multiply_in_a_chain, signs, chained, r"tt\.dot", constants={"TYPE": kind})
            for kind in (tl.float32, tl.float16, tl.bfloat16)
        ),
        Case("an int8 dot", _multiply_bytes, large, _product(large, large, 1024), r"tt\.dot.*xi8>", element="i32"),
        Case("a loop of dots with advancing pointers", _multiply_wrapped_columns, [*numbers, 20], wrapped, r"scf\.for"),
    ]


def all_cases() -> list[Case]:
    # Small whole numbers in no symmetrical order: every sum is exact, and a misplaced element shows.
    numbers = [index * index // 7 % 9 - 4 for index in range(2048)]
    row = numbers[:256]
    left = numbers[:1024]
    a, b, c = range(2, 6), range(7, 11), range(13, 17)
    triples = list(zip(a, b, c, strict=True))
    fused = [
        *(x * y + z for x, y, z in triples),
        *(y * z - x for x, y, z in triples),
        *(y - x * z for x, y, z in triples),
    ]
    sizes = [0.0, 2.0**-100, 0.25, 0.4375, 3.0, 50.0, 2.0**100, math.inf]
    approximate = [
        *map(math.sqrt, sizes),
        *(size**-0.5 if size else math.inf for size in sizes),
        *map(math.tanh, sizes),
        *(math.log2(size) if size else -math.inf for size in sizes),
    ]
    running = [sum(row[: end + 1]) for end in range(256)]
    halfway = [1 + 2**-8, 1 + 3 * 2**-8, -1 - 2**-8 - 2**-20, math.inf]
    rounded = [1, 1 + 2**-6, -1 - 2**-7, math.inf]
    large = [3, 7 * 65536, 1_000_003, 2**31 - 1]
    remainders = [value // 65536 % 6 for value in large] * 2 + [4294967294 % value for value in large]
    signed = [-0.5, -3.0, 2.0, -100.0]
    logarithms = [math.log(abs(value)) for value in signed]
    return [
        Case("vector loads and stores", _add_one, left, [value + 1 for value in left], r"tt\.load|tt\.store"),
        Case("a barrier among 32 threads", _reverse, row, row[::-1], "threadgroup_barrier", num_warps=1),
        *_dots(numbers),
        Case("a fused multiply-add", _multiply_and_add, [*a, *b, *c], fused, r"arith\.mulf"),
        Case(
            "approximate functions", _approximate, sizes, approximate, r"math\.sqrt|rsqrt|tanh|fast_log", tolerance=2e-6
        ),
        Case("a reduction", _sum_and_largest, row, [sum(row), max(row)], r"tt\.reduce"),
        Case("a scan", _running_sum, row, running, r"tt\.scan"),
        Case("rounding to bfloat16", _round_to_bfloat16, halfway, rounded, "bf16"),
        Case("an atomic add of floats", _add_atomically, row, [sum(row[::2]), sum(row[1::2])], r"tt\.atomic_rmw"),
        Case(NOT_NUMBERS, _classify, [math.nan, -math.inf, math.inf, 0], [1, 2, 3, 3], "isnan|INFINITY|NAN"),
        Case("integer division", _divide, large, remainders, r"arith\.rem[su]i", element="i32"),
        Case("log(abs(x))", _log_of_abs, signed, logarithms, r"math\.log|lgamma", tolerance=1e-4),
    ]
