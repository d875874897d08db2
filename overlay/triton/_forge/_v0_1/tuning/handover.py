"""Where a launch met the threads. Today it meets the workers in `hooks`."""

import contextlib
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from triton._forge._v0_1 import retire
from triton._forge.tuning import hooks

retire(__name__)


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


class _Intercepted(BaseException):
    """Ends a launch at the point where it would compile."""


def intercept(function: object, dry_run: Callable[[], object]) -> Compilation | None:
    """What `dry_run` would compile of `function`. An error is left for the real launch to meet."""

    def stop(source: Any, target: Any, options: Any) -> None:
        raise _Intercepted(Compilation(function, f"{source.hash()} {options.hash()}", source, target, options))

    token = hooks.lookahead.set(SimpleNamespace(function=function, kernel=stop))
    try:
        dry_run()
    except _Intercepted as intercepted:
        compilation: Compilation = intercepted.args[0]
        return compilation
    except Exception as error:
        # This one is raised only once. Afterwards the function has a hash that does not follow its source.
        if any(frame.f_code.co_name == "cache_key" for frame, _ in traceback.walk_tb(error.__traceback__)):
            raise
    finally:
        hooks.lookahead.reset(token)
    return None


@contextlib.contextmanager
def offering(jobs: Mapping[tuple[int, str, str], Any]) -> Iterator[None]:
    """There is nothing to hand over: a launch finds what a job has compiled in the kernel cache."""
    yield
