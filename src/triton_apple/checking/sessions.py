"""Says whether launches are being checked, and collects what is found."""

import contextlib
import json
import os
import warnings
from collections.abc import Callable, Collection, Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from triton_apple import interpreter
from triton_apple.checking.findings import KINDS, CheckError, CheckWarning, Finding
from triton_apple.errors import MPSError

# `triton-mps check` sets this for its program, and so for that program's children. It holds a Request, as JSON.
VARIABLE = "TRITON_MPS_CHECK"


@dataclass(frozen=True)
class Request:
    compare: bool = False
    ignore: Collection[str] = ()  # kinds of finding
    directory: str = "."  # for the files that reproduce a difference
    journal: str = ""  # a file that gets a line of JSON for each kernel and each finding

    def check(self) -> None:
        if isinstance(self.ignore, str) or not set(self.ignore) <= set(KINDS):
            raise MPSError(f"cannot ignore {self.ignore!r}", f"give a list of kinds, from {', '.join(KINDS)}")
        if self.compare and not interpreter.is_available():
            raise MPSError("comparing with the interpreter needs NumPy and ml_dtypes", interpreter.INSTALL)


@dataclass
class Session:
    request: Request
    findings: list[Finding] = field(default_factory=list)
    kernels: set[str] = field(default_factory=set)  # the names of those that were checked
    _done: set[Hashable] = field(default_factory=set)

    def wants(self, kind: str) -> bool:
        return kind not in self.request.ignore

    def has_done(self, task: Hashable) -> bool:
        return task in self._done

    def is_first(self, task: Hashable) -> bool:
        """True once for each task."""
        was_done = task in self._done
        self._done.add(task)
        return not was_done

    def note_kernel(self, name: str) -> None:
        if name not in self.kernels:
            self.kernels.add(name)
            self._journal(kernel=name)

    def report(self, finding: Finding) -> None:
        if self.wants(finding.kind) and self.is_first(finding.identity):
            self.findings.append(finding)
            self._journal(finding=finding.identity, is_error=finding.is_error, text=str(finding))

    def _journal(self, **entry: Any) -> None:
        if self.request.journal:
            with Path(self.request.journal).open("a", encoding="utf-8") as journal:
                journal.write(json.dumps(entry) + "\n")


current: Session | None = Session(Request(**json.loads(os.environ[VARIABLE]))) if os.environ.get(VARIABLE) else None


@contextlib.contextmanager
def checking(
    *, compare: bool = False, ignore: Collection[str] = (), directory: str | os.PathLike[str] = ".", raises: bool = True
) -> Iterator[list[Finding]]:
    """Checks each launch that the block makes, in any thread, and gives the list that the findings are added to.

    As the block ends, errors are raised as one CheckError, and warnings are issued, unless `raises` is false.
    """
    global current
    request = Request(compare, ignore, os.path.abspath(directory))
    request.check()
    _require_our_backend()
    outer, current = current, (session := Session(request))
    try:
        yield session.findings
    finally:
        current = outer
        # Even after an exception, since that is often the program's own test failing because of what was found.
        if raises:
            for finding in (each for each in session.findings if not each.is_error):
                warnings.warn(str(finding), CheckWarning, stacklevel=3)
            if errors := [each for each in session.findings if each.is_error]:
                raise CheckError(errors)


def _require_our_backend() -> None:
    """Any other would run the launches unchecked, and the silence would look like a pass."""
    from triton import knobs
    from triton.runtime import driver

    from triton_apple.backend.driver import MPSDriver

    if knobs.runtime.interpret or not isinstance(driver.active, MPSDriver):
        fix = "unset TRITON_INTERPRET and TRITON_MPS_BACKEND; away from a Mac, set TRITON_MPS_DEVICE=cpu"
        raise MPSError("only launches through triton-apple can be checked", fix)


class CheckableLauncher:
    """Launches as usual, unless a session is open. `make(source, metadata)` gives the usual launcher."""

    def __init__(self, make: Callable[[Any, Any], Any], device: Any, source: Any, metadata: Any) -> None:
        self._usual = make(source, metadata)
        self._kernel = make, device, source, metadata
        self._checked: Any = None

    def __call__(self, *arguments: Any) -> None:
        if current is None:
            self._usual(*arguments)
            return
        if self._checked is None:
            from triton_apple.checking.launcher import CheckedLauncher

            self._checked = CheckedLauncher(self._usual, *self._kernel)
        self._checked(current, *arguments)
