"""Today's `policy`."""

from typing import Any

from triton._forge._v0_1 import retire
from triton._forge.tuning import policy
from triton.compiler import make_backend

retire(__name__)

WORKERS, OVERLAP, SWITCH, DEBUG_VARIABLES = policy.WORKERS, policy.OVERLAP, policy.SWITCH, policy.DEBUG_VARIABLES
THREAD_SAFE_TARGETS = policy.TARGETS
is_serial, workers, overlaps = policy.is_serial, policy.workers, policy.overlaps
compiler_is_observed = policy.compiler_is_observed


def compiles_in_threads(target: Any) -> bool:
    """Whether the backend could. Triton no longer asks it to."""
    return target.backend in THREAD_SAFE_TARGETS or getattr(make_backend(target), "compiles_in_threads", False)
