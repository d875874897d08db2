"""dist/.receipts: what each job put into dist/, by hash, and how its audit went."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath

from triton_forge.inputs.pins import Pins
from triton_forge.plan.job import Job, digest
from triton_forge.steps import files

DIRECTORY = ".receipts"
# Packages of the project's own code, whose version stands in that code.
SELF_VERSIONED = ("triton-smoke", "triton-apple")


@dataclass(frozen=True)
class Verdict:
    rules: str = ""  # identifies the audit's rules and ceilings; empty if no audit is on record
    findings: int = 0


@dataclass(frozen=True)
class Receipt:
    key: str
    files: Mapping[str, int]  # sizes, by the path below dist/
    sha256: Mapping[str, str] = field(default_factory=dict)  # release 0.1.0 recorded none
    verdict: Verdict = Verdict()
    pinned: bool = True  # whether pins.toml named the version. Nothing names that of a user's own checkout
    origin: str = ""  # empty if it is not on record
    tested: bool = False  # whether the tests of its recipe ran

    @property
    def package(self) -> PurePosixPath:
        return next(path for path in map(PurePosixPath, self.files) if path.suffix == ".conda")

    @property
    def name(self) -> str:
        return self.package.name.rsplit("-", 2)[0]

    @property
    def version(self) -> str:
        return self.package.name.rsplit("-", 2)[1]

    def matches(self, dist: Path, name: str) -> bool:
        path = dist / name
        whole = path.is_file() and path.stat().st_size == self.files[name]
        return whole and (name not in self.sha256 or digest(path) == self.sha256[name])

    def is_abandoned(self, pins: Pins) -> bool:
        """Whether the pins have moved away from this version since it was built."""
        versions = pinned_versions(self.name, pins)
        return self.pinned and bool(versions) and self.version not in versions


def pinned_versions(package: str, pins: Pins) -> set[str]:
    """Empty for a package that takes its version from elsewhere."""
    if package == "triton-msl":
        return {pins.triton_msl.version}
    if package in ("triton-llvm", *SELF_VERSIONED):
        return set()
    return {line.triton.version for line in pins.every_line()}


def path_of(dist: Path, job: Job) -> Path:
    """A public package takes the place of its bundled twin, as their wheels have one name."""
    return dist / DIRECTORY / f"{job.package}.{job.version}.{job.subdir}.{job.label.removesuffix('_public')}.json"


def read(path: Path) -> Receipt | None:
    """None for one that is missing or damaged: its job is built again."""
    try:
        fields = json.loads(path.read_bytes())
        receipt = Receipt(**fields | {"verdict": Verdict(**fields.get("verdict", {}))})
        inside = not any(os.path.isabs(name) or ".." in name for name in receipt.files.keys() | receipt.sha256.keys())
        return receipt if inside and receipt.version else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError, StopIteration, RecursionError):
        return None


def read_all(dist: Path) -> dict[Path, Receipt]:
    return {path: receipt for path in sorted((dist / DIRECTORY).glob("*.json")) if (receipt := read(path))}


def write(path: Path, receipt: Receipt) -> None:
    files.write_text(path, json.dumps(asdict(receipt), indent=1))
