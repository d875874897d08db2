"""Finds the launches in which the tolerance is so wide that a wrong result would pass."""

import numpy as np

from triton_apple.interpreter.comparison import differences, stored_elements, tolerance_of, values
from triton_apple.interpreter.elements import NUMPY, is_float
from triton_apple.interpreter.launches import Memory


def is_vacuous(launch, answer):
    """Whether the launch would pass with its floats a quarter too large and its integers one too large."""
    memory = Memory(answer.buffers)
    for buffer, stored in zip(memory.buffers, answer.stored, strict=True):
        for element, at in stored_elements(stored):
            right = values(buffer, element)[at]
            typed = buffer.view(np.uint8 if element == "int1" else NUMPY[element])
            with np.errstate(all="ignore"):
                typed[at] = right * 1.25 if is_float(element) else right + 1
    return not any(differences(launch, answer, memory, tolerance_of(launch)))
