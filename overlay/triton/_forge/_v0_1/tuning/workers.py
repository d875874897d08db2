"""The pool that had threads. Its jobs now run on the thread that serves it."""

import collections
import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from triton._forge._v0_1 import retire

retire(__name__)

Function = TypeVar("Function", bound=Callable[..., Any] | None)

POLL_SECONDS, STACK_BYTES, STARTING_AT_ONCE, SWITCH_SECONDS = 0.05, 64 << 20, 2, 0.0001


class Abandoned(BaseException):
    """Nothing raises it any more."""


class Job:
    def __init__(self, work: Callable[[], Any]) -> None:
        self.work, self.done = work, False
        self.result: Any = None
        self.error: BaseException | None = None

    def call_on_caller(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    def pause(self, seconds: float) -> None:
        time.sleep(seconds)

    def run(self) -> None:
        try:
            self.result = self.work()
        except Exception as error:
            self.error = error
        self.done = True


class Pool:
    def __init__(self, size: int) -> None:
        self.size, self._queued = size, collections.deque[Job]()

    def add(self, jobs: Iterable[Job]) -> None:
        self._queued.extend(jobs)

    @property
    def is_half_idle(self) -> bool:
        return not self._queued

    def serve(self, wait: bool) -> None:
        if self._queued:
            self._queued.popleft().run()

    def close(self) -> None:
        self._queued.clear()


def on_caller(function: Function) -> Function:
    return function


def stop_if_abandoned() -> None:
    """No thread is ever abandoned."""


def finish_abandoned() -> None:
    """There is no thread to wait for."""


def working() -> int:
    """How many threads of the tuner's are compiling."""
    return 0
