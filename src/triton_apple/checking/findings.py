"""What a check can find, and how it is shown."""

import linecache
from collections.abc import Sequence
from dataclasses import dataclass

# Each kind, and whether it is an error. The others are warnings.
KINDS = {
    "bounds": True,  # an access outside its tensor's storage
    "race": True,
    "undefined": True,  # the value of a masked load with no `other` reaches memory
    "difference": True,  # from the interpreter
    "view": False,  # an access outside its tensor, but inside the storage of which that is a view
    "nvidia": False,  # it works here, and fails there
    "unchecked": False,  # a check that was asked for could not be made
}


@dataclass(frozen=True)
class Finding:
    kind: str
    kernel: str
    location: str  # as file:line
    what: str
    fix: str
    argument: str = ""
    index: int | None = None  # in elements, from the argument's first
    program: tuple[int, ...] = ()
    other_location: str = ""  # of the earlier access of a race, or of the store that an undefined value reaches

    @property
    def is_error(self) -> bool:
        return KINDS[self.kind]

    @property
    def identity(self) -> tuple[str, ...]:
        """Findings that share this are one bug, met in several launches."""
        if self.kind in ("nvidia", "unchecked"):
            return self.kind, self.location, self.fix
        return self.kind, self.argument, *sorted({self.location, self.other_location})

    def __str__(self) -> str:
        lines = [
            f"{self.location}: {'error' if self.is_error else 'warning'} [{self.kind}]: {self.kernel}: {self.what}"
        ]
        for location in dict.fromkeys((self.location, self.other_location)):
            file, _, number = location.rpartition(":")
            if number.isdecimal() and (text := linecache.getline(file, int(number)).strip()):
                lines.append(f"  {number:>5} | {text}")
        return "\n".join([*lines, f"  fix: {self.fix}"])


class CheckError(AssertionError):
    """Checking found at least one error."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(list(findings))
        self.findings = list(findings)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))


class CheckWarning(RuntimeWarning):
    """Checking found something that may be meant."""
