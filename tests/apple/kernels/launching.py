"""Launches kernels on NumPy arrays, through the CPU stand-in."""

import numpy as np
import pytest

both_placements = pytest.mark.parametrize("plain", [False, True], ids=["quick", "plain"])


class Pointer:
    def __init__(self, array, dtype=None):
        self.array, self.dtype = array, dtype or str(array.dtype)

    def data_ptr(self):
        return self.array.ctypes.data


def launch(kernel, *arguments, grid=(1,), **options):
    given = (Pointer(each) if isinstance(each, np.ndarray) else each for each in arguments)
    return kernel[grid](*given, **options)


def integers(*shape, low=-4, high=5, dtype=np.int32):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)
