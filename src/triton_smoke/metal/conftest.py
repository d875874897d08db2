"""Fixtures of the Metal suite."""

import importlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from triton_apple import settings, signature
from triton_apple.safety.fallbacks import FallbackWarning
from triton_smoke import runner
from triton_smoke.metal import shader


@pytest.fixture(scope="session")
def memory() -> shader.Device:
    """Puts arrays where the kernels run."""
    return importlib.import_module(f"triton_smoke.metal.{'cpu_stand_in' if settings.uses_the_cpu() else 'apple_gpu'}")


@pytest.fixture(autouse=True)
def no_fallback() -> None:
    """A user is glad if a kernel that Apple rejects runs unoptimized. The suite is there to report such a kernel."""
    warnings.simplefilter("error", FallbackWarning)


@pytest.fixture(autouse=True)
def sources(monkeypatch: pytest.MonkeyPatch, record_property: Callable[[str, str], None]) -> Iterator[list[str]]:
    """Each MSL text that the test generates, even if it then fails to compile. A report shows the last."""
    written: list[str] = []
    write = signature.source

    def write_and_keep(*arguments: Any) -> str:
        written.append(write(*arguments))
        return written[-1]

    monkeypatch.setattr(signature, "source", write_and_keep)
    yield written
    if written:
        record_property(runner.SOURCE, written[-1])
