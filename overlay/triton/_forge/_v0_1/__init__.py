"""What the releases of version 0.1.0 offered in `triton._forge`, and today's code no longer has.

`triton._forge.tuning` finds the modules in `tuning/` under their old names. Each warns once, when it is imported.
"""

import warnings
from collections.abc import Callable
from typing import NoReturn

THREADS_ARE_GONE = (
    "candidates no longer compile in threads, and none is given up. "
    "Call triton._forge.tuning.search.timings or warm_up, which compile them in worker processes"
)


def retire(module: str, *gone: str) -> Callable[[str], NoReturn]:
    """Warns, and gives the module a `__getattr__` that says what to use for the names that cannot work any more."""
    warnings.warn(f"{module} is kept only for callers of version 0.1.0", DeprecationWarning, stacklevel=3)

    def refuse(name: str) -> NoReturn:
        if name in gone:
            # `from ... import` would replace the text of an AttributeError with its own.
            raise ImportError(f"{module}.{name} is gone: {THREADS_ARE_GONE}")
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return refuse
