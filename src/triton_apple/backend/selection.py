"""Decides whether this backend answers for Metal's targets."""

import contextlib
import os

from triton_apple import settings, triton_msl
from triton_apple.errors import MPSError

TARGETS = ("metal", "mps")


def make_way() -> None:
    """Keeps other backends from answering in our place. The CPU stand-in also wins over a GPU of another make."""
    triton_msl.silence_unless_chosen()
    # A bad value is reported when a driver is looked for, rather than by `import triton`.
    with contextlib.suppress(MPSError):
        if settings.uses_the_cpu() and is_ours():
            os.environ.setdefault("TRITON_DEFAULT_BACKEND", "apple")


def is_ours() -> bool:
    return not triton_msl.takes_over()
