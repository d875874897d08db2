"""Where the memory behind a tensor or an array lies in this process."""

import array
from typing import Any

EVERYWHERE = (0, (1 << 63) - 1)


def of_storage(tensor: Any) -> tuple[int, int] | None:
    """The first address of the whole allocation and the one after its last, or None if the object does not tell."""
    if hasattr(tensor, "host_extent"):  # for a device that is simulated in the host's memory
        start, end = tensor.host_extent
    elif hasattr(tensor, "untyped_storage"):
        start = tensor.untyped_storage().data_ptr()
        end = start + tensor.untyped_storage().nbytes()
    elif isinstance(tensor, array.array):
        start, length = tensor.buffer_info()
        end = start + length * tensor.itemsize
    elif hasattr(tensor, "ctypes"):
        whole = _outermost(tensor)
        reaches = [stride * (size - 1) for size, stride in zip(whole.shape, whole.strides, strict=True)]
        start = whole.ctypes.data + sum(each for each in reaches if each < 0)
        end = start + sum(map(abs, reaches)) + whole.itemsize if whole.size else start
    else:
        return None
    return int(start), int(end)


def _outermost(view: Any) -> Any:
    """The NumPy array that a view was taken from. `as_strided` puts an object between them that is no array."""
    whole = view
    while (view := getattr(view, "base", None)) is not None:
        whole = view if hasattr(view, "ctypes") else whole
    return whole
