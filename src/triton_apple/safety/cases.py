"""The kernels of the self-check. Each tests one thing that the generated code assumes of Metal.

They are written in Triton, so they test the very spellings that the backend gives to users' kernels. Each is one
program that reads `x` and writes `out`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import triton
import triton.language as tl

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


@triton.jit
def _multiply(x: tl.tensor, out: tl.tensor) -> None:
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    matrix = tl.load(x + at)
    tl.store(out + at, tl.dot(matrix, tl.load(x + 1024 + at)).to(matrix.dtype))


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


def all_cases() -> list[Case]:
    # Small whole numbers in no symmetrical order: every sum is exact, and a misplaced element shows.
    numbers = [index * index // 7 % 9 - 4 for index in range(2048)]
    row = numbers[:256]
    left, right = numbers[:1024], numbers[1024:]
    product = [sum(left[i * 32 + k] * right[k * 32 + j] for k in range(32)) for i in range(32) for j in range(32)]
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
        Case("a float32 dot", _multiply, numbers, product, r"tt\.dot"),
        Case("a float16 dot", _multiply, numbers, product, r"tt\.dot", element="fp16"),
        Case("a reduction", _sum_and_largest, row, [sum(row), max(row)], r"tt\.reduce"),
        Case("a scan", _running_sum, row, running, r"tt\.scan"),
        Case("rounding to bfloat16", _round_to_bfloat16, halfway, rounded, "bf16"),
        Case("an atomic add of floats", _add_atomically, row, [sum(row[::2]), sum(row[1::2])], r"tt\.atomic_rmw"),
        Case(NOT_NUMBERS, _classify, [math.nan, -math.inf, math.inf, 0], [1, 2, 3, 3], "isnan|INFINITY|NAN"),
        Case("integer division", _divide, large, remainders, r"arith\.rem[su]i", element="i32"),
        Case("log(abs(x))", _log_of_abs, signed, logarithms, r"math\.log|lgamma", tolerance=1e-4),
    ]
