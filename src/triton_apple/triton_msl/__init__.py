"""All that this backend does about triton-msl, the other Metal backend, which `settings.uses_triton_msl` chooses.

Triton wants exactly one backend for a target and one active driver, and offers no way to rank them.
"""

import contextlib
import importlib
import importlib.util
from collections.abc import Callable
from typing import Any

from triton_apple import settings
from triton_apple.errors import MPSError


def silence_unless_chosen() -> None:
    if importlib.util.find_spec("triton_msl"):
        # Triton is about to import these itself, and reports it if it cannot.
        with contextlib.suppress(ImportError):
            backend = importlib.import_module("triton_msl.backend.compiler").MetalBackend
            driver = importlib.import_module("triton_msl.backend.driver").MetalDriver
            backend.supports_target = staticmethod(_if_chosen(backend.supports_target))
            driver.is_active = staticmethod(_if_chosen(driver.is_active))


def takes_over() -> bool:
    """Whether it is chosen, in which case it must be installed."""
    if not settings.uses_triton_msl():
        return False
    if not importlib.util.find_spec("triton_msl"):
        fix = (
            "unset TRITON_MPS_BACKEND, or install triton-msl, which on a Mac needs a Triton built with --origin source"
        )
        raise MPSError("triton-msl is chosen as the Metal backend, but is not installed", fix)
    return True


def _if_chosen(answer: Callable[..., bool]) -> Callable[..., bool]:
    def gated(*arguments: Any) -> bool:
        return settings.uses_triton_msl() and answer(*arguments)

    return gated
