"""pins.toml, typed and checked.

A `Pins` is the whole file with one release line of Triton chosen. The fields that are marked `Derived` are no keys of
the file: they hold the chosen line's values, so that `pins.llvm.commit` is the LLVM of that line.
"""

import calendar
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import NonNegativeInt

from triton_forge.inputs import pins_format_1, tables
from triton_forge.inputs.tables import Derived, Form, Sha256, Word
from triton_forge.inputs.versions import (
    AbiTag,
    LineName,
    Python,
    Range,
    Version,
    best_tag,
    in_order,
    line_of,
    next_line,
    own_tag,
    release,
)
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import TARGETS, Target

FORMAT = 2
ONE_LINE = 1  # the format before it, which is upgraded as it is read
PURE = "py3-none-any"
SDIST = "sdist"  # in the place of a wheel's tag: the source archive
UNPINNED = "unpinned"  # for the hash of a source archive that `bump --wheels-only` did not download

LibraryVersion = Annotated[str, Form(r"\d{1,9}(\.\d{1,9}){0,4}((a|b|rc|\.post)\d{1,9})?", "a version such as 2.3.2")]
Commit = Annotated[str, Form("[0-9a-f]{40}", "a full commit: 40 hexadecimal digits", lower=True)]
Url = Annotated[str, Form(r"(https?|file)://[^\s\"'`$\\]+", "an https, http or file URL")]
License = Annotated[str, Form(r"[\w.+() -]+", "an SPDX licence expression")]
Date = Annotated[str, Form(r"(19[89]|20\d)\d-\d\d-\d\d", "a date such as 2026-12-25")]
SourceHash = Annotated[str, Form(f"[0-9a-f]{{64}}|{UNPINNED}", "64 hexadecimal digits", lower=True)]
TargetName = Annotated[str, Form("|".join(TARGETS), f"one of {', '.join(TARGETS)}")]


@dataclass(frozen=True)
class Download:
    """One file for the store. With no `url` it is asked for by name from the user's package index."""

    name: str
    sha256: str
    size: int | None = None
    url: str | None = None


@dataclass(frozen=True)
class Digest:
    sha256: Sha256
    size: NonNegativeInt


@dataclass(frozen=True)
class Archive:
    url: Url
    sha256: SourceHash
    provenance: str = field(metadata={"alias": "from"})

    def address(self, revision: str) -> str:
        return self.url.replace("{version}", revision).replace("{commit}", revision)

    def download(self, project: str, revision: str) -> Download:
        if self.sha256 == UNPINNED:
            raise ForgeError(
                f"the source of {project} has no hash yet", f"run `triton-forge bump {project} {revision}`"
            )
        url = self.address(revision)
        return Download(url.rpartition("/")[2], self.sha256, url=url)


@dataclass(frozen=True)
class Wheel(Digest):
    tag: Word
    provenance: str = field(metadata={"alias": "from"})

    def download(self, project: str, version: str) -> Download:
        return Download(f"{project}-{version}-{self.tag}.whl", self.sha256, self.size)


@dataclass(frozen=True)
class Library(Digest):
    version: LibraryVersion
    provenance: str = field(metadata={"alias": "from"})
    tag: Word = PURE


@dataclass(frozen=True)
class PlatformWheels:
    tag: Word
    python: dict[Python, Digest]
    provenance: str = field(metadata={"alias": "from"})
    stable_abi: dict[Python, Word] = field(default_factory=dict)  # the tag of each Python that has no wheel of its own

    def download(self, project: str, version: str, python: str) -> Download:
        if python not in self.python:
            raise ForgeError(
                f"pins.toml has no {project} wheel for Python {python} on {self.tag}",
                f"choose one of {', '.join(self.python)}, or add its hash",
            )
        abi, digest = self.stable_abi.get(python, own_tag(python)), self.python[python]
        return Download(f"{project}-{version}-{abi}-{self.tag}.whl", digest.sha256, digest.size)


@dataclass(frozen=True)
class Source:
    sha256: SourceHash
    provenance: str = field(metadata={"alias": "from"})

    def at(self, url: str) -> Archive:
        return Archive(url, self.sha256, self.provenance)


@dataclass(frozen=True)
class Wheels:
    platform: Word
    provenance: str = field(metadata={"alias": "from"})
    tags: dict[AbiTag, Digest]

    def serving(self, pythons: tuple[str, ...]) -> PlatformWheels:
        chosen = {python: tag for python in pythons if (tag := best_tag(python, self.tags))}
        digests = {python: self.tags[tag] for python, tag in chosen.items()}
        stable = {python: tag for python, tag in chosen.items() if tag != own_tag(python)}
        return PlatformWheels(self.platform, digests, self.provenance, stable)


@dataclass(frozen=True)
class LineLlvm:
    commit: Commit
    source: Source


@dataclass(frozen=True)
class Line:
    version: Version
    pythons: tuple[Python, ...]
    bindings: Word
    apple: bool  # the Apple backend and the portable core serve it
    cuda: dict[Word, Version]
    source: Source
    llvm: LineLlvm
    wheels: dict[TargetName, Wheels]


@dataclass(frozen=True)
class Forge:
    build: NonNegativeInt
    pythons: Derived[tuple[str, ...]]
    python: Python
    date: Date = "1980-01-01"  # the earliest that a zip file can hold

    @property
    def epoch(self) -> int:
        return calendar.timegm(time.strptime(self.date, "%Y-%m-%d"))


@dataclass(frozen=True)
class Upstream:
    version: Version
    license: License
    repository: Url


@dataclass(frozen=True)
class Triton(Upstream):
    version: Derived[str]
    source: Derived[Archive]
    wheels: Derived[dict[str, PlatformWheels]]
    bindings: Derived[str] = "pybind11"
    apple: Derived[bool] = True
    default: LineName = field(default="", metadata=tables.REQUIRED)
    archive: Url = field(default="", metadata=tables.REQUIRED)
    lines: dict[LineName, Line] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class NvidiaPackage:
    pypi: Word
    path: Annotated[str, Form(r"\w+(/[\w-]+)+", "a path inside site-packages")]
    conda: Word


@dataclass(frozen=True)
class Cuda:
    license: License
    tools: Derived[dict[str, str]]
    packages: dict[Version, NvidiaPackage] = field(default_factory=dict)  # of ptxas, by CUDA's major release

    def package_of(self, ptxas: str) -> NvidiaPackage:
        major = self.tools[ptxas].partition(".")[0]
        if major not in self.packages:
            raise ForgeError(f"pins.toml: cuda.packages.{major} is missing", f"add NVIDIA's package of {ptxas} there")
        return self.packages[major]


@dataclass(frozen=True)
class Llvm:
    commit: Derived[str]
    license: License
    repository: Url
    prebuilt: Url
    source: Derived[Archive]
    archive: Url = field(default="", metadata=tables.REQUIRED)


@dataclass(frozen=True)
class TritonMsl(Upstream):
    triton: Range
    pyobjc: Version
    wheel: Wheel


@dataclass(frozen=True)
class Pytorch(Upstream):
    accepts: Range
    triton: Derived[Range]  # the one that `version` asks for
    wheel: Wheel
    pairs: dict[Version, Range] = field(default_factory=dict)

    @property
    def asks(self) -> dict[str, Range]:
        """The Triton that each PyTorch asks for, oldest first."""
        return dict(sorted(self.pairs.items(), key=lambda pair: release(pair[0])))


def asked_by(pytorch: str, pairs: Mapping[str, Range]) -> Range | None:
    """A version with no patch number stands for the newest of its minor release."""
    rows = [row for row in pairs if line_of(row) == line_of(pytorch)]
    rows = [row for row in rows if pytorch == line_of(pytorch) or release(row) <= release(pytorch)]
    return pairs[max(rows, key=release)] if rows else None


@dataclass(frozen=True)
class Metal:
    macos: Range
    sdk: Range
    xcode: Range
    language: Range
    native_macos: Version = ""  # the deployment target of source builds

    def __post_init__(self) -> None:
        object.__setattr__(self, "native_macos", self.native_macos or self.macos.min)


@dataclass(frozen=True)
class Linux:
    glibc: Version
    glibcxx: Version


@dataclass(frozen=True)
class Pins:
    format: int
    forge: Forge
    triton: Triton
    cuda: Cuda
    llvm: Llvm
    triton_msl: TritonMsl = field(metadata={"alias": "triton-msl"})
    pytorch: Pytorch
    metal: Metal
    linux: Linux
    bootstrap: dict[Word, Version]
    tools: dict[Word, Version]
    libraries: dict[Word, Library] = field(default_factory=dict)
    by_line: Derived[Mapping[str, "Pins"]] = field(default_factory=dict, compare=False, repr=False)

    @property
    def line(self) -> str:
        return line_of(self.triton.version)

    def every_line(self) -> tuple["Pins", ...]:
        """Oldest first."""
        return tuple(sorted({**self.by_line, self.line: self}.values(), key=lambda pins: release(pins.line)))

    @property
    def lines(self) -> tuple[str, ...]:
        return tuple(pins.line for pins in self.every_line())

    @property
    def all_pythons(self) -> tuple[str, ...]:
        return in_order(python for pins in self.every_line() for python in pins.forge.pythons)

    def for_line(self, name: str) -> "Pins":
        """`name` is a line, or the version that it holds."""
        for pins in self.every_line():
            if name.strip() in (pins.line, pins.triton.version):
                return pins
        choices = ", ".join(f"{pins.line} ({pins.triton.version})" for pins in self.every_line())
        raise ForgeError(f"pins.toml has no Triton {name!r:.40}", f"choose one of {choices}")

    def for_pytorch(self, version: str) -> "Pins":
        wanted = asked_by(version.strip(), self.pytorch.asks)
        for pins in self.every_line():
            if wanted and pins.triton.version in wanted:
                return pins
        served = [
            row for row, asks in self.pytorch.asks.items() if any(p.triton.version in asks for p in self.every_line())
        ]
        problem = f"PyTorch {version} asks for Triton {wanted}, which is not pinned"
        unknown = f"pins.toml does not say which Triton PyTorch {version!r:.40} asks for"
        raise ForgeError(problem if wanted else unknown, f"choose one of {', '.join(served)}")

    @property
    def cuda_pytorch(self) -> Range | None:
        """The PyTorch releases that ask for this Triton."""
        rows = list(self.pytorch.asks)
        takers = [row for row, asks in self.pytorch.asks.items() if self.triton.version in asks]
        if not takers:
            return None
        later = rows[rows.index(takers[-1]) + 1 :]
        return Range("{}.{}.{}".format(*release(takers[0])), min([next_line(takers[-1]), *later], key=release))

    def python_named(self, name: str) -> str:
        if name.strip() not in self.forge.pythons:
            problem = f"unknown Python {name!r}"
            if name.strip() in self.all_pythons:
                problem = f"Triton {self.line} has no Python {name.strip()}"
            raise ForgeError(problem, f"choose one of {', '.join(self.forge.pythons)}")
        return name.strip()

    def tool(self, name: str) -> str:
        if name not in self.tools:
            raise ForgeError(f"pins.toml: tools.{name} is missing", "add it, or correct its spelling under [tools]")
        return self.tools[name]

    def triton_wheel(self, target: Target, python: str) -> Download:
        if target.name not in self.triton.wheels:
            raise ForgeError(f"pins.toml has no Triton wheel for {target.name}", "build it with --origin source")
        return self.triton.wheels[target.name].download("triton", self.triton.version, python)

    def triton_source(self) -> Download:
        return self.triton.source.download("triton", self.triton.version)

    def llvm_source(self) -> Download:
        return self.llvm.source.download("llvm", self.llvm.commit)

    def llvm_prebuilt(self, platform: str, build: int, sha256: str) -> Download:
        url = self.llvm.prebuilt
        for name, value in {"short_commit": self.llvm.commit[:8], "platform": platform, "build": build}.items():
            url = url.replace(f"{{{name}}}", str(value))
        return Download(url.rpartition("/")[2], sha256, url=url)

    def triton_msl_wheel(self) -> Download:
        return self.triton_msl.wheel.download("triton_msl", self.triton_msl.version)

    def library_wheel(self, name: str) -> Download:
        """Its wheel, or its source archive where the pin's tag is `sdist`."""
        if name not in self.libraries:
            raise ForgeError(f"pins.toml: libraries.{name} is missing", "add it, or correct its spelling")
        pin = self.libraries[name]
        ending = ".tar.gz" if pin.tag == SDIST else f"-{pin.tag}.whl"
        return Download(f"{name.replace('-', '_')}-{pin.version}{ending}", pin.sha256, pin.size)

    def pytorch_wheel(self) -> Download:
        return self.pytorch.wheel.download("torch", self.pytorch.version)


def parse(table: Mapping[str, Any], origin: str = "pins.toml") -> Pins:
    """The default line."""
    if tables.format_of(table) == ONE_LINE:
        table = pins_format_1.upgraded(table, origin)
    tables.check_format(table, FORMAT, origin)
    pins = tables.decode(Pins, table, origin)
    _check(pins, origin)
    by_line: dict[str, Pins] = {}
    by_line.update({name: replace(_choose(pins, name), by_line=by_line) for name in pins.triton.lines})
    return by_line[pins.triton.default]


def _choose(pins: Pins, name: str) -> Pins:
    """Fills the derived fields."""
    line, asked = pins.triton.lines[name], asked_by(pins.pytorch.version, pins.pytorch.pairs)
    assert asked
    triton = replace(
        pins.triton,
        default=name,
        version=line.version,
        source=line.source.at(pins.triton.archive),
        wheels={target: wheels.serving(line.pythons) for target, wheels in line.wheels.items()},
        bindings=line.bindings,
        apple=line.apple,
    )
    return replace(
        pins,
        forge=replace(pins.forge, pythons=line.pythons),
        triton=triton,
        cuda=replace(pins.cuda, tools=line.cuda),
        llvm=replace(pins.llvm, commit=line.llvm.commit, source=line.llvm.source.at(pins.llvm.archive)),
        pytorch=replace(pins.pytorch, triton=asked),
    )


def _check(pins: Pins, origin: str) -> None:
    """What the types cannot say."""
    if pins.triton.default not in pins.triton.lines:
        raise ForgeError(f"{origin}: triton.default is not among triton.lines", "add that line, or choose another")
    if not asked_by(pins.pytorch.version, pins.pytorch.pairs):
        raise ForgeError(f"{origin}: pytorch.pairs has no row for pytorch.version", "add the Triton that it asks for")
    for name, line in pins.triton.lines.items():
        if line_of(line.version) != name:
            problem = f"{origin}: the line {name} holds Triton {line.version}"
            raise ForgeError(problem, f"add a line of its own with `triton-forge bump triton {line.version}`")
        if pins.forge.python not in line.pythons:
            problem = f"{origin}: forge.python is not among the Pythons of Triton {name}"
            raise ForgeError(problem, "add it there, or choose another")
    try:
        time.strptime(pins.forge.date, "%Y-%m-%d")
    except ValueError:
        raise ForgeError(f"{origin}: forge.date is {pins.forge.date}", "write a day that exists there") from None


def load(path: Path) -> Pins:
    return parse(tables.read(path), str(path))
