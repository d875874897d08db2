"""What a check reports, and how long it may take."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "note", "warning", "error"]
THOROUGH = "triton-doctor --thorough"


@dataclass(frozen=True)
class Finding:
    level: Level
    code: str  # stable, for scripts
    summary: str
    fix: str | None = None  # a shell command; only an "ok" goes without


@dataclass(frozen=True)
class Patience:
    deadline: float  # by time.monotonic()
    thorough: bool

    @property
    def seconds(self) -> float:
        return max(self.deadline - time.monotonic(), 0.01)

    def ran_out(self, code: str, summary: str, fix: str) -> Finding:
        """A busy machine is slow too, so only a long silence is an error."""
        return Finding("error", code, summary, fix) if self.thorough else Finding("warning", code, summary, THOROUGH)


def some(names: Collection[str], shown: int = 3) -> str:
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(sorted(names)[:shown]) + more
