import sys

import pytest
import torch

from triton_apple.safety.fallbacks import CarefulLauncher


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def without_inductors_own_shaders():
    """The simulated device cannot compile most of those. Dynamo still reads the functions that a library compiles."""
    with torch.compiler.set_stance("default", force_backend=None if sys.platform == "darwin" else "aot_eager"):
        yield


@pytest.fixture(autouse=True)
def launched(monkeypatch):
    """The names of the kernels that ran. A library that quietly falls back on PyTorch must not pass."""
    names, launch = set(), CarefulLauncher.__call__

    def launch_and_note(self, *arguments):
        launch(self, *arguments)
        names.add(self._source.name)

    monkeypatch.setattr(CarefulLauncher, "__call__", launch_and_note)
    return names


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    assert item.funcargs["launched"] or item.get_closest_marker("refusal"), "no Triton kernel ran"
    return result
