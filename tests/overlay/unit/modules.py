"""Imports modules of the overlay with no Triton around them. Tests name this module in `pytest_plugins`."""

import importlib
import sys

import pytest


@pytest.fixture(scope="module")
def overlay(project):
    """Takes a name such as "cache.groups". Afterwards `triton` is gone again, as other tests expect."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(project / "overlay")
        yield lambda name: importlib.import_module(f"triton._forge.{name}")
        for name in [name for name in sys.modules if name.partition(".")[0] == "triton"]:
            del sys.modules[name]
