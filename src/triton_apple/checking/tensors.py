"""The tensors of a launch, as the checks see them: where each one and its storage begin and end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from triton_apple.check_table import Limits
from triton_apple.runtime import arguments
from triton_apple.stand_in import extents

FAR = 1 << 62
MOST_LEVELS = 2  # of gaps in a view. Any further ones count as part of it


@dataclass(frozen=True)
class Argument:
    name: str
    tensor: Any
    element_bytes: int
    limits: Limits
    is_bounded: bool = True  # false for an object that does not tell how large it is

    @property
    def size(self) -> str:
        """For a message."""
        return "is None" if self.tensor is None else f"has the shape {tuple(self.tensor.shape)}"


def describe(name: str, given: Any, element_bytes: int) -> Argument:
    tensor = arguments.unwrap(given)
    if tensor is None:
        return Argument(name, None, element_bytes, Limits(0, 0, 0, 0))
    if hasattr(tensor, "untyped_storage") and hasattr(tensor, "storage_offset"):
        size = tensor.element_size()
        low, strides = -tensor.storage_offset() * size, [stride * size for stride in tensor.stride()]
        high = low + tensor.untyped_storage().nbytes()
    elif hasattr(tensor, "ctypes") and (extent := extents.of_storage(tensor)):
        size, strides = tensor.itemsize, tensor.strides
        low, high = (edge - tensor.ctypes.data for edge in extent)
    else:
        return Argument(name, tensor, element_bytes, Limits(FAR, -FAR, FAR, FAR), is_bounded=False)
    return Argument(name, tensor, element_bytes, limits_of(tensor.shape, strides, size, low, high))


def limits_of(shape: Sequence[int], strides: Sequence[int], size: int, low: int, high: int) -> Limits:
    """Of a view whose strides are in bytes. It grows from one element outwards, an axis at a time."""
    if 0 in shape:
        return Limits(0, low, high, 0)
    span, seamless = size, size  # the stride with which the next axis would merely lengthen the last
    gaps: list[tuple[int, int]] = []  # the outermost first
    axes = ((stride, extent) for stride, extent in zip(strides, shape, strict=True) if extent > 1 and stride > 0)
    for stride, extent in sorted(axes):
        if stride < span:  # its repeats overlap, as in `unfold`, and may fill each other's gaps
            gaps = []
        elif stride != seamless and (stride > span or gaps):
            gaps.insert(0, (stride, span))
        span, seamless = span + stride * (extent - 1), stride * extent
    kept = gaps[:MOST_LEVELS]
    unbroken = kept[-1][1] if kept else span
    return Limits(unbroken, low, high, span, *(number for gap in kept for number in gap))
