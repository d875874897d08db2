"""The threads. What a backend could call from one of them now does what it always did outside them."""

from collections.abc import Callable
from typing import Any, TypeVar

from triton._forge._v0_1 import retire

__getattr__ = retire(__name__, "Job", "Pool")

Function = TypeVar("Function", bound=Callable[..., Any] | None)

POLL_SECONDS, STACK_BYTES, STARTING_AT_ONCE, SWITCH_SECONDS = 0.05, 64 << 20, 2, 0.0001


class Abandoned(BaseException):
    """Nothing raises it any more."""


def on_caller(function: Function) -> Function:
    return function


def stop_if_abandoned() -> None:
    """No thread is ever abandoned."""


def finish_abandoned() -> None:
    """There is no thread to wait for."""


def working() -> int:
    """How many threads of the tuner's are compiling."""
    return 0
