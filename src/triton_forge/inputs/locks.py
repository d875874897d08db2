"""locks/: each build environment by name, version, build and sha256, and by no host name."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeInt

from triton_forge import progress
from triton_forge.inputs import store, tables
from triton_forge.inputs.pins import Download
from triton_forge.inputs.project import BUNDLED, Project
from triton_forge.inputs.tables import Form, Sha256, Word
from triton_forge.inputs.toolchains import Environment
from triton_forge.inputs.versions import line_of
from triton_forge.steps import files
from triton_forge.steps.errors import ForgeError

FORMAT = 1

Location = Annotated[
    str, Form(r"[\w-]+/\w[\w.+!-]*-[\w.+!]+-[\w.+]+\.(conda|tar\.bz2)", "subdir/name-version-build.conda")
]


@dataclass(frozen=True)
class Locked:
    file: Location
    sha256: Sha256
    size: Annotated[NonNegativeInt | None, Field(default=None)]  # only a second-hand record may lack it
    # As conda-forge's index gives them. It corrects them after a package is built, so the file's own may be wrong.
    depends: tuple[str, ...]
    # The repository and commit that a second-hand record was read from. Empty if it came from conda-forge's index.
    provenance: str = field(default="", metadata={"alias": "from"})

    @property
    def subdir(self) -> str:
        return self.file.partition("/")[0]

    @property
    def download(self) -> Download:
        return Download(self.file.partition("/")[2], self.sha256, self.size, store.CONDA + self.file)

    @property
    def identity(self) -> list[str]:
        """Name, version and build."""
        return self.download.name.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)

    @property
    def record(self) -> dict[str, object]:
        """Its entry in a channel's index. What it needs of the host was checked when the lock was solved."""
        fields = {"subdir": self.subdir, "sha256": self.sha256, "size": self.size, "build_number": 0}
        name, version, build = self.identity
        if name == "python" and build.endswith("t"):  # installers put noarch packages there
            fields["python_site_packages_path"] = f"lib/python{line_of(version)}t/site-packages"
        depends = [spec for spec in self.depends if not spec.startswith("__")]
        return {"name": name, "version": version, "build": build, **fields, "depends": depends}


@dataclass(frozen=True)
class Lock:
    format: int
    platform: Word
    specs: tuple[str, ...]
    package: tuple[Locked, ...]

    @property
    def key(self) -> str:
        return hashlib.sha256(" ".join(sorted(p.sha256 for p in self.package) or self.specs).encode()).hexdigest()


def path_of(project: Project, environment: Environment) -> Path:
    shipped = _shipped(project, environment)
    # An installed triton-forge cannot write into itself, and keeps what it solves where that travels with the store.
    is_elsewhere = project.root == BUNDLED and not _covers(shipped, environment)
    return project.store / "solved" / shipped.name if is_elsewhere else shipped


def _shipped(project: Project, environment: Environment) -> Path:
    return project.root / "locks" / f"{environment.name}.{environment.platform.name}.toml"


def read(path: Path) -> Lock:
    table = tables.read(path)
    tables.check_format(table, FORMAT, str(path))
    lock = tables.decode(Lock, table, str(path))
    if sizeless := [package.file for package in lock.package if package.size is None and not package.provenance]:
        raise ForgeError(f"{path}: the size of {sizeless[0]} is missing", "restore the file from version control")
    return lock


def load(project: Project, environment: Environment, solve: bool = True) -> Lock:
    """The lock, which must be for the pins as they stand.

    With `solve`, an environment that never had a lock gets one now, and one that has come to need more gains that.
    """
    path = path_of(project, environment)
    start = path if path.exists() else _shipped(project, environment)
    lock = read(start) if start.exists() else Lock(FORMAT, environment.platform.name, (), ())
    solved_for = _solved_for(lock, environment)
    if not solved_for <= set(environment.specs):
        raise ForgeError(
            f"{path} is out of date with pins.toml ({', '.join(sorted(set(environment.specs) ^ solved_for))})",
            f"run `triton-forge lock {environment.name}`",
        )
    lacking = [spec for spec in environment.specs if spec not in solved_for]
    if not lacking or not solve:
        return lock if lock.package else replace(lock, specs=environment.specs)
    if lock.package:
        progress.say(f"adding {', '.join(lacking)} to {path}; its other packages stay as they are")
    else:
        progress.say(f"{environment.name} has no lock for {environment.platform.name} yet; writing {path}. Keep it.")
    return update(project, environment, keep=lock.package)


def is_complete(project: Project, environment: Environment) -> bool:
    return _covers(path_of(project, environment), environment)


def _covers(path: Path, environment: Environment) -> bool:
    return path.exists() and _solved_for(read(path), environment) == set(environment.specs)


def _solved_for(lock: Lock, environment: Environment) -> set[str]:
    """A lock of exactly the pinned version also serves where a later patch release would do."""
    return {loose if (loose := spec.replace("==", "~=")) in environment.specs else spec for spec in lock.specs}


def update(project: Project, environment: Environment, keep: Sequence[Locked] = ()) -> Lock:
    """Solves it, with `keep` held as they are even if conda-forge no longer lists them."""
    from triton_forge.inputs import conda_forge

    kept = {package.file: package for package in keep}
    pinned = [conda_forge.as_record(package.file, package.record) for package in keep]
    records = conda_forge.solve(environment.specs, environment.platform, project.pins, project.cache, pinned=pinned)
    packages = []
    for record in sorted(records, key=lambda record: record.name.normalized):
        file = f"{record.subdir}/{record.file_name}"
        if record.sha256 is None or (record.size is None and file not in kept):
            raise ForgeError(f"the index gives no sha256 for {record.file_name}", "use a mirror that keeps hashes")
        packages.append(kept.get(file) or Locked(file, record.sha256.hex(), record.size, tuple(record.depends)))
    lock = Lock(FORMAT, environment.platform.name, environment.specs, tuple(packages))
    files.write_text(path_of(project, environment), dump(lock))
    return lock


def dump(lock: Lock) -> str:
    """One line for each package, so that a diff shows what moved."""
    head = tables.encode(lock)
    # With no empty `from`, a lock that is all first-hand also opens in the releases that do not know that key.
    packages = ({key: value for key, value in each.items() if value not in ("", None)} for each in head.pop("package"))
    rows = [f"  {inline(package)}," for package in packages]
    return "\n".join(["# Written by `triton-forge lock`.", *_pairs(head), "package = [", *rows, "]", ""])


def inline(table: dict[str, object]) -> str:
    return f"{{ {', '.join(_pairs(table))} }}"


def _pairs(table: dict[str, object]) -> list[str]:
    return [f"{key} = {json.dumps(value)}" for key, value in table.items()]
