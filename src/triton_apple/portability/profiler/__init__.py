"""Takes the place of `triton.profiler`. Proton cannot see an Apple GPU, so its calls are accepted and do nothing."""

import contextlib
import warnings
from typing import Any

DEFAULT_PROFILE_NAME = "proton"

warnings.warn(
    "Proton cannot profile an Apple GPU, so triton.profiler records nothing here. "
    "Time kernels with triton.testing.do_bench, or trace them with torch.mps.profiler.",
    RuntimeWarning,
    stacklevel=2,
)


def _nothing(*arguments: Any, **options: Any) -> None:
    """As `start`, this gives None for the session, which is how Proton says that it is turned off."""


start = activate = deactivate = finalize = enter_scope = exit_scope = enter_state = exit_state = _nothing


class scope(contextlib.ContextDecorator):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        pass

    def __enter__(self) -> "scope":
        return self

    def __exit__(self, *exception: object) -> None:
        pass


cpu_timed_scope = state = metadata_state = scope


def profile(func: Any = None, **options: Any) -> Any:
    """A decorator, with or without options."""
    return func or profile
