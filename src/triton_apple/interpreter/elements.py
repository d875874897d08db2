"""Element types as NumPy holds them."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from triton_apple.interpreter.launches import TYPES

NUMPY = {element: np.dtype(getattr(ml_dtypes, name, name)) for element, name in TYPES.items()}


def is_float(element: str) -> bool:
    return "int" not in element


def rounded(data: NDArray[Any], element: str, toward_zero: bool = False) -> NDArray[Any]:
    """Floats in another float type. The 8-bit types saturate, as on a GPU."""
    kind = NUMPY[element]
    if kind.itemsize == 1:
        largest = float(ml_dtypes.finfo(kind).max)  # type: ignore[no-untyped-call]
        data = np.clip(data.astype(np.float32), -largest, largest)
    result: NDArray[Any] = data.astype(kind)
    if toward_zero:
        grew = np.abs(result.astype(np.float64)) > np.abs(data.astype(np.float64))
        result = (result.view(f"u{kind.itemsize}") - grew).view(kind)
    return result
