"""One step of the loops of matmul and attention: a launch of three steps, less a launch of two."""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import triton

from benchmarks.msl_counts import counting, shapes
from triton_apple.backend.driver import MPSDriver
from triton_apple.bench import kernels

# Rows, columns, depth and warps of each candidate in Triton's matmul tutorial, for NVIDIA's GPUs and then for AMD's.
TUTORIAL_TILES = (
    *((128, 256, 64, 8), (64, 256, 32, 4), (128, 128, 32, 4), (128, 64, 32, 4), (64, 128, 32, 4), (128, 32, 32, 4)),
    *((64, 32, 32, 2), (32, 64, 32, 2), (128, 256, 128, 8), (256, 128, 128, 8), (256, 64, 128, 4), (64, 256, 128, 4)),
    *((128, 128, 128, 4), (128, 64, 64, 4), (64, 128, 64, 4), (128, 32, 64, 4)),
    *((32, 32, 64, 8), (64, 32, 64, 8), (32, 64, 64, 8), (64, 64, 64, 8), (128, 64, 64, 8), (128, 128, 64, 8)),
    *((256, 128, 64, 8), (256, 256, 64, 8)),
)
BYTES = {"float32": 4, "float16": 2, "bfloat16": 2, "float8_e4m3fn": 1, "int8": 1, "int32": 4}


class Zeros:
    """A tensor for a kernel whose path does not depend on its numbers."""

    def __init__(self, count: int, dtype: str) -> None:
        self.dtype, self._memory = dtype, np.zeros(count * BYTES[dtype], np.uint8)

    def data_ptr(self) -> int:
        return int(self._memory.ctypes.data)


@dataclass(frozen=True)
class Step:
    threads: int
    threadgroup_bytes: int
    dots: list[shapes.Dot]
    carried_offsets: int
    counts: dict[str, float]  # for one thread, and only what it does at all

    def total(self, pattern: str) -> float:
        return sum(count for what, count in self.counts.items() if re.match(pattern, what))


def matmul(dtype: str, tile: tuple[int, int, int, int] = (64, 64, 32, 4), short_by: int = 0) -> Step:
    """`short_by` is taken from each size, so that 16 no longer divides it."""
    rows, columns, depth, warps = tile

    def launch(steps: int) -> Any:
        m, n, k = (size - short_by for size in (rows, columns, steps * depth))
        tensors = Zeros(m * k, dtype), Zeros(k * n, dtype), Zeros(m * n, "int32" if dtype == "int8" else dtype)
        return kernels.matmul[(1, 1)](*tensors, m, n, k, rows, columns, depth, num_warps=warps)

    return _one_step(launch)


def attention(dtype: str, head: int, queries: int = 64, keys: int = 32) -> Step:
    def launch(steps: int) -> Any:
        tensors = (Zeros(max(queries, steps * keys) * head, dtype) for _ in range(4))
        return kernels.attention[(1, 1)](*tensors, steps * keys, 1.0, head, queries, keys)

    return _one_step(launch)


def dots_of_matmul(dtype: str, tile: tuple[int, int, int, int]) -> list[shapes.Dot]:
    return shapes.dots(source_of_matmul(dtype, tile))


def source_of_matmul(dtype: str, tile: tuple[int, int, int, int]) -> str:
    *extents, warps = tile
    tensors = Zeros(16, dtype), Zeros(16, dtype), Zeros(16, "float32")
    with _on(counting.CountingStandIn()):
        compiled = kernels.matmul.warmup(*tensors, 4096, 4096, 4096, *extents, num_warps=warps, grid=(1,))
    return str(compiled.asm["msl"])


def _one_step(launch: Callable[[int], Any]) -> Step:
    with _on(device := counting.CountingStandIn()):
        launch(2)
        before, compiled = device.counts, launch(3)
    counts = {what: count - before[what] for what, count in device.counts.items() if count != before[what]}
    shader, msl = compiled.metadata.shader, compiled.asm["msl"]
    return Step(shader["threads"], shader["threadgroup_bytes"], shapes.dots(msl), shapes.carried_offsets(msl), counts)


@contextlib.contextmanager
def _on(device: counting.CountingStandIn) -> Iterator[None]:
    """A compiled kernel keeps the device that first launched it, so each is forgotten afterwards."""
    triton.runtime.driver.set_active(MPSDriver(device))
    try:
        yield
    finally:
        triton.runtime.driver.reset_active()
        for kernel in (kernels.matmul, kernels.attention):
            kernel.device_caches.clear()
