"""Checks the kernels' numbers in Triton's interpreter. Needs TRITON_INTERPRET=1, and neither a GPU nor PyTorch."""

import numpy as np
import pytest
import triton

from triton_smoke.installed import release
from triton_smoke.kernels import programs
from triton_smoke.kernels.cases import AUTOTUNED, CASES, Array, Case, autotune


class HostTensor:
    """As much of a PyTorch tensor as the interpreter asks for. Its copies to the host and back do nothing."""

    def __init__(self, array: Array) -> None:
        self.array = array
        self.dtype = array.dtype

    def data_ptr(self) -> int:
        return int(self.array.ctypes.data)

    def _itself(self, *arguments: object, **options: object) -> "HostTensor":
        return self

    cpu = to = untyped_storage = new_empty = set_ = copy_ = storage_offset = size = stride = _itself


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_interpreted_kernel_matches_numpy(case: Case) -> None:
    if case.kernel is programs.matmul and release(triton.__version__) < (3, 7) and release(np.__version__) >= (2, 4):
        pytest.skip("before Triton 3.7, the interpreter cannot run a loop with NumPy 2.4 or later")
    arguments = case.placed(HostTensor)
    case.kernel[case.grid](**arguments, **case.constants)
    case.check(arguments["out"].array)


def test_interpreted_autotuning_matches_numpy() -> None:
    arguments = AUTOTUNED.placed(HostTensor)
    autotune(arguments, synchronize=lambda: None)
    AUTOTUNED.check(arguments["out"].array)
