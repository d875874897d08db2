"""Where a launch met the threads. Today it meets the workers in `hooks`."""

from dataclasses import dataclass
from typing import Any

from triton._forge._v0_1 import retire
from triton._forge.tuning import hooks

__getattr__ = retire(__name__, "intercept", "offering")


@dataclass(frozen=True)
class Compilation:
    function: Any
    key: str
    source: Any
    target: Any
    options: Any

    @property
    def identity(self) -> tuple[int, str, str]:
        return id(self.function), self.key, str(self.target)

    def run(self) -> Any:
        return hooks.kernel(self.function, self.source, self.target, self.options)


def kernel(function: Any, key: str, source: Any, target: Any, options: Any) -> Any:
    return hooks.kernel(function, source, target, options)
