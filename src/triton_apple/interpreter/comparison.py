"""Where a launch's memory differs from the answer."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from triton_apple.interpreter.elements import NUMPY, is_float
from triton_apple.interpreter.launches import TYPES, Answer, Bytes, Launch, Memory, Tensor

Tolerance = Callable[[int, NDArray[Any]], Any]

SHARES = {"fp16": 6e-3, "bf16": 4e-2}
FINEST = 2e-4
SENTINEL = 1e30  # kernels use larger numbers than this for infinity


def tolerance_of(launch: Launch) -> Tolerance:
    """For a real kernel, whose additions come in another order than the interpreter's.

    It is a share, set by the launch's coarsest type, of the largest value that was stored in the same buffer.
    """
    shares = [FINEST]
    launch.bound(lambda tensor: shares.append(SHARES.get(tensor.element, FINEST)))

    def tolerance(_buffer: int, wanted: NDArray[Any]) -> Any:
        sizes = np.abs(wanted)
        return max(shares) * np.where(sizes < SENTINEL, sizes.max(where=sizes < SENTINEL, initial=0), sizes)

    return tolerance


def differences(launch: Launch, answer: Answer, memory: Memory, tolerance: Tolerance) -> Iterator[str]:
    """One line for each. `tolerance(buffer, wanted)` is the error allowed to the finite floats stored in a buffer.
    Integers must be equal, and so must every byte that the interpreter did not store."""
    names = {value.buffer: name for name, value in launch.arguments.items() if isinstance(value, Tensor)}
    for index in memory.overrun():
        yield f"{names.get(index, index)}: written out of bounds"
    for index, (got, wanted, stored) in enumerate(zip(memory.buffers, answer.buffers, answer.stored, strict=True)):
        name = names.get(index, index)
        if (stray := np.flatnonzero((got != wanted) & (stored == 0))).size:
            yield f"{name}: {stray.size} bytes written that should not be, from byte {stray[0]}"
        for element, at in stored_elements(stored):
            a, b = values(got, element)[at], values(wanted, element)[at]
            equal = a == b
            if is_float(element):
                finite = np.isfinite(b)
                equal |= np.isnan(a) & np.isnan(b)
                equal[finite] = np.abs(a[finite] - b[finite]) <= tolerance(index, b[finite])
            if (bad := np.flatnonzero(~equal)).size:
                first = bad[0]
                yield f"{name}: {bad.size} of {at.size} differ; [{at[first]}] is {a[first]}, and should be {b[first]}"


def stored_elements(stored: Bytes) -> Iterator[tuple[str, NDArray[Any]]]:
    """Each type that was stored in a buffer, and the indices of those elements."""
    for code in np.flatnonzero(np.bincount(stored)[1:]):
        element = list(TYPES)[code]
        yield element, np.flatnonzero(stored[:: NUMPY[element].itemsize] == code + 1)


def values(buffer: Bytes, element: str) -> NDArray[Any]:
    kind = np.dtype(np.uint8) if element == "int1" else NUMPY[element]
    typed: NDArray[Any] = buffer[: len(buffer) // kind.itemsize * kind.itemsize].view(kind)
    with np.errstate(invalid="ignore"):
        return typed.astype(np.float64) if is_float(element) else typed
