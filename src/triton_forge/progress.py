"""Tells the user what is going on, on standard error."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator

HEARTBEAT_SECONDS = 20


def say(message: str) -> None:
    print(f"{message}\n", end="", file=sys.stderr, flush=True)  # in one write, since threads speak at once


@contextlib.contextmanager
def step(title: str, detail: Callable[[], str] = lambda: "") -> Iterator[None]:
    """Announces long work, and reports on it while it lasts."""
    say(title)
    start, finished = time.monotonic(), threading.Event()

    def heartbeat() -> None:
        while not finished.wait(HEARTBEAT_SECONDS):
            say(f"  still working after {time.monotonic() - start:.0f} s  {detail()}".rstrip())

    threading.Thread(target=heartbeat, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
