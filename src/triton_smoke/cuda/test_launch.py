"""Launches every kernel on the first GPU, and compares with NumPy."""

import numpy as np
import pytest
import triton

from triton_smoke.cuda.driver import Driver
from triton_smoke.kernels.cases import AUTOTUNED, CASES, Array, Case, autotune


class DeviceTensor:
    """As much of a PyTorch tensor as a launch asks for."""

    def __init__(self, array: Array, driver: Driver) -> None:
        self.dtype = array.dtype
        self._like, self._driver, self._address = array, driver, driver.upload(array.tobytes())

    def data_ptr(self) -> int:
        return self._address

    def numpy(self) -> Array:
        data = self._driver.download(self._address, self._like.nbytes)
        return np.frombuffer(data, self.dtype).reshape(self._like.shape)


@pytest.fixture(scope="module")
def driver() -> Driver:
    # Triton goes first: a driver that we had loaded already would hide that Triton cannot find it.
    assert triton.runtime.driver.active.get_current_target().backend == "cuda"
    driver = Driver()
    driver.use_first_gpu()
    return driver


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_kernel_matches_numpy(case: Case, driver: Driver) -> None:
    arguments = case.placed(lambda array: DeviceTensor(array, driver))
    case.kernel[case.grid](**arguments, **case.constants)
    case.check(arguments["out"].numpy())


def test_autotuning_matches_numpy(driver: Driver) -> None:
    arguments = AUTOTUNED.placed(lambda array: DeviceTensor(array, driver))
    autotune(arguments, driver.synchronize)
    AUTOTUNED.check(arguments["out"].numpy())
