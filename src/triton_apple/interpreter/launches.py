"""A launch as plain data, so that it can be stored, and run twice on separate copies of its memory."""

import dataclasses
import mmap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

MARGIN = 1 << 16  # bytes on each side of a buffer
# Triton's names for element types, and the names that NumPy (with ml_dtypes) and PyTorch share.
TYPES = {
    "int1": "bool",
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "fp8e4nv": "float8_e4m3fn",
    "fp8e5": "float8_e5m2",
    "fp16": "float16",
    "bf16": "bfloat16",
    "fp32": "float32",
    "fp64": "float64",
}


@dataclass(frozen=True)
class Tensor:
    """A view of one of the launch's buffers. Offsets and strides count elements."""

    buffer: int
    element: str  # a key of TYPES
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


@dataclass(frozen=True)
class Descriptor:
    """A tensor descriptor that was made on the host. It has the attributes of Triton's."""

    base: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    block_shape: tuple[int, ...]
    padding: str


def converted(value: Any, convert: Callable[[Any], Any]) -> Any:
    """An argument with `convert` applied to each part of it that is neither a tuple nor a descriptor."""
    if isinstance(value, Descriptor):
        return dataclasses.replace(value, base=convert(value.base))
    if isinstance(value, tuple):
        parts = [converted(part, convert) for part in value]
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
    return convert(value)


@dataclass(frozen=True)
class Launch:
    grid: tuple[int, ...]
    arguments: dict[str, Any]
    buffers: list[Bytes]
    options: dict[str, Any] = field(default_factory=dict)  # num_warps and the like

    def bound(self, convert: Callable[[Tensor], Any]) -> dict[str, Any]:
        """The arguments, with `convert(tensor)` in place of each Tensor."""

        def visit(part: Any) -> Any:
            return convert(part) if isinstance(part, Tensor) else part

        return {name: converted(value, visit) for name, value in self.arguments.items()}


@dataclass(frozen=True)
class Answer:
    """The buffers after a launch. `stored` says for each byte what was stored there: see `type_code`."""

    buffers: list[Bytes]
    stored: list[Bytes]


def type_code(element: str) -> int:
    """Zero is kept for bytes that nothing stored."""
    return list(TYPES).index(element) + 1


def filler(buffer: int) -> int:
    """The byte for memory that a kernel must not read. Repeated, it is large and finite in every type, since `max`
    would hide a NaN. Neighbours differ, so that a stray copy from one to the next shows."""
    return 0x71 + buffer % 9


class Memory:
    """A copy of some buffers in one mapping, each between two margins."""

    def __init__(self, buffers: Sequence[Bytes]) -> None:
        spans = [-(-len(buffer) // mmap.PAGESIZE) * mmap.PAGESIZE + 2 * MARGIN for buffer in buffers]
        edges = np.cumsum([0, *spans])
        self.bytes = np.frombuffer(mmap.mmap(-1, int(edges[-1]) or MARGIN, mmap.MAP_PRIVATE), np.uint8)
        self.slices = [
            slice(at + MARGIN, at + MARGIN + len(buffer)) for at, buffer in zip(edges, buffers, strict=False)
        ]
        self._edges = edges
        for index, buffer in enumerate(buffers):
            self.bytes[edges[index] : edges[index + 1]] = filler(index)
            self.bytes[self.slices[index]] = buffer

    @property
    def buffers(self) -> list[Bytes]:
        return [self.bytes[where] for where in self.slices]

    def overrun(self) -> list[int]:
        """The buffers whose margins were written."""
        return [
            index
            for index, where in enumerate(self.slices)
            if (self.bytes[self._edges[index] : where.start] != filler(index)).any()
            or (self.bytes[where.stop : self._edges[index + 1]] != filler(index)).any()
        ]
