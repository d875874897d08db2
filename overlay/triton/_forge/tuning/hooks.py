"""What Triton calls for every kernel, tuned or not. Outside a tune, each does what upstream does."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

# The Lookahead of the tune that this thread is in.
lookahead: ContextVar[Any] = ContextVar("lookahead", default=None)
# While a front end runs ahead of its turn, what it would have printed.
held_prints: ContextVar[list[Callable[[], None]] | None] = ContextVar("held_prints", default=None)


def kernel(function: Any, source: Any, target: Any, options: Any) -> Any:
    """Called by JITFunction in place of compiling."""
    tune = lookahead.get()
    if tune is not None and tune.function is function:
        return tune.kernel(source, target, options)
    return function.compile(source, target=target, options=options.__dict__)


def static_print(*values: object, **options: Any) -> None:
    if (held := held_prints.get()) is None:
        print(*values, **options)
    else:
        held.append(functools.partial(print, *map(str, values), **options))
