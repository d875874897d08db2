"""The loop that timed candidates as threads finished them. It now times each one, in order."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from triton._forge._v0_1 import retire

retire(__name__)

FAILED = (math.inf,) * 3


@dataclass
class Overlap:
    configs: list[Any]
    bench: Callable[[Any], Any]
    compilations: Any
    contest: Any
    progress: Any
    _found: dict[Any, Any] = field(default_factory=dict)
    _disturbed: list[Any] = field(default_factory=list)

    def run(self) -> dict[Any, Any]:
        self.compilations.finish()
        for config in self.configs:
            self._found[config] = self.bench(config)
            self.progress.show("timed", len(self._found), len(self.configs))
        return self._found
