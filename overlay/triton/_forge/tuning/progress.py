"""One line on a terminal, for a tune that takes long enough to be taken for a hang."""

import contextlib
import os
import sys
import time

from triton._forge import oserrors

QUIET_SECONDS = 3.0
ERASE_LINE = "\r\x1b[K"


class Progress:
    def __init__(self, name: str, wanted: bool = True) -> None:
        self._name = name
        self._wanted = wanted and os.environ.get("TERM") != "dumb"
        self._start = time.monotonic()
        self._counts: dict[str, str] = {}
        self._line = ""

    def show(self, verb: str, count: int, total: int) -> None:
        if total:
            self._counts[verb] = f"{verb} {count}/{total}"
        seconds = time.monotonic() - self._start
        line = f"Tuning, {seconds:.0f} s: {', '.join(self._counts.values())} of {self._name}"
        if self._wanted and seconds >= QUIET_SECONDS and line != self._line:
            self._draw(line)

    def close(self) -> None:
        if self._line:
            self._draw("")

    def _draw(self, line: str) -> None:
        self._line = line
        # Standard error may be None, closed, or no real file.
        with contextlib.suppress(AttributeError, ValueError), oserrors.suppressed():
            if sys.stderr.isatty():
                # A line that wraps cannot be erased.
                width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
                print(ERASE_LINE + line[: width - 1], end="", file=sys.stderr, flush=True)
