"""The portable cases, and Metal's own with NumPy's answers."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from triton_smoke.kernels import cases
from triton_smoke.kernels.cases import Argument, Array, Case
from triton_smoke.metal import programs


def _case(
    kernel: Any, grid: tuple[int, ...], constants: dict[str, int], expected: Array, **arguments: Argument
) -> Case:
    """Unless it is given, `out` starts as a value that no kernel here computes."""
    whole = expected.dtype.kind == "i"
    given = {"out": np.full(expected.shape, np.int32(-1) if whole else np.float32("nan")), **arguments}
    ordered = {name: given[name] for name in kernel.arg_names if name not in constants}
    return Case(kernel.__name__, kernel, ordered, constants, grid, expected, 0 if whole else 1e-5)


def _metal_cases() -> Iterator[Case]:
    generator = np.random.default_rng(0)

    def random(*shape: int) -> Array:
        return generator.standard_normal(shape, np.float32)

    for name in ("matmul_fp16", "matmul_fp32"):
        yield dataclasses.replace(cases.CASES[name], kernel=programs.matmul)

    x = random(777).astype(np.float16)
    exact = x.astype(np.float64)
    yield _case(programs.swish, (4,), {"BLOCK": 256}, exact / (1 + np.exp(-1.5 * exact)), x=x, n=777, slope=1.5)

    # Triton's division rounds towards zero, as C's does.
    whole = generator.integers(-1000, 1000, 131, np.int32)
    mixed = np.trunc(whole / 7).astype(np.int32) ^ np.fmod(whole, 5) ^ (whole >> 2)
    yield _case(programs.integer_mix, (2,), {"BLOCK": 128}, mixed, x=whole, n=131)

    x, before = random(2049), random(2049)
    yield _case(programs.copy_positive, (3,), {"BLOCK": 1024}, np.where(x > 0, x, before), x=x, out=before, n=2049)

    x = random(37, 21)
    yield _case(programs.tile_transpose, (3, 2), {"BLOCK": 16}, x.T, x=x, rows=37, columns=21)
    yield _case(programs.block_pointer_double, (3, 2), {"BLOCK": 16}, 2 * x, x=x, rows=37, columns=21)

    depth, row, column, lane = np.indices((4, 3, 2, 32))
    yield _case(programs.grid_position, (2, 3, 4), {"BLOCK": 32}, (depth * 100 + row * 10 + column) * 32 + lane)

    x = random(3, 1001) - 10  # all negative, so that a masked lane read as zero would win
    yield _case(programs.looped_max, (3,), {"BLOCK": 128}, x.max(1), x=x, width=1001)
    yield _case(programs.argmax, (3,), {"BLOCK": 1024}, x.argmax(1), x=x, width=1001)

    x = random(16, 32)
    yield _case(programs.column_sum, (1,), {"ROWS": 16, "COLUMNS": 32}, x.sum(0, np.float64), x=x)

    x = random(3, 201)
    yield _case(programs.running_sum, (3,), {"BLOCK": 256}, x.cumsum(1, np.float64), x=x, width=201)

    x = random(999)
    total = x.sum(dtype=np.float64, keepdims=True)
    yield _case(programs.atomic_total, (8,), {"BLOCK": 128}, total, x=x, out=np.zeros(1, np.float32), n=999)

    q, k, v = random(3, 75, 32)
    weight = np.exp(0.25 * q.astype(np.float64) @ k.T)
    attended = weight / weight.sum(1, keepdims=True) @ v
    yield _case(programs.attention, (3,), {"BLOCK": 32, "HEAD": 32}, attended, q=q, k=k, v=v, length=75, scale=0.25)


CASES = cases.CASES | {case.name: case for case in _metal_cases()}
