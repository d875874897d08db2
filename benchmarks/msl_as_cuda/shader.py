"""One Metal kernel on the NVIDIA GPU, called as PyTorch's are on a Mac."""

from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np

from benchmarks.msl_as_cuda import translation

SCALARS = {"long": np.int64, "int": np.int32, "uint": np.uint32, "float": np.float32}


class CudaShader:
    def __init__(self, msl: str, threads: int) -> None:
        source, self._parameters = translation.translate(msl, threads)
        self._kernel = cupy.RawKernel(source, translation.ENTRY, options=translation.options(msl))
        self._threads = threads

    def pack(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        pairs = zip(self._parameters, arguments, strict=True)
        return tuple(np.uint64(each.data_ptr()) if kind == "*" else SCALARS[kind](each) for kind, each in pairs)

    def launch(self, grid: Sequence[int], packed: tuple[Any, ...]) -> None:
        self._kernel(tuple(grid), (self._threads,), packed)
