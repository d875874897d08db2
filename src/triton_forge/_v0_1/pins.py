"""The second model of pins.toml that `inputs.lines` had, and the functions of `inputs.bump.upgrade`."""

from dataclasses import dataclass, field
from typing import Any

from triton_forge.inputs import pins as pins_file
from triton_forge.inputs.bump.document import inline, line_of_file, upgrade
from triton_forge.inputs.pins import Line, LineLlvm, Pins, Source, Wheels, parse
from triton_forge.inputs.versions import AbiTag, LineName, Range, best_tag

__all__ = ["AbiTag", "Line", "LineLlvm", "LineName", "Source", "Wheels", "best_tag", "inline", "parse"]


@dataclass(frozen=True)
class Forge:
    build: int
    date: str
    python: str


@dataclass(frozen=True)
class Triton:
    default: str
    license: str
    repository: str
    archive: str
    lines: dict[str, Line]


@dataclass(frozen=True)
class Cuda:
    license: str
    packages: dict[str, pins_file.NvidiaPackage]


@dataclass(frozen=True)
class Llvm:
    license: str
    repository: str
    archive: str
    prebuilt: str


@dataclass(frozen=True)
class Pytorch(pins_file.Upstream):
    accepts: Range
    pairs: dict[str, Range]
    wheel: pins_file.Wheel


@dataclass(frozen=True)
class File:
    format: int
    forge: Forge
    triton: Triton
    cuda: Cuda
    llvm: Llvm
    triton_msl: pins_file.TritonMsl = field(metadata={"alias": "triton-msl"})
    pytorch: Pytorch
    metal: pins_file.Metal
    linux: pins_file.Linux
    bootstrap: dict[str, str]
    tools: dict[str, str]
    libraries: dict[str, pins_file.Library] = field(default_factory=dict)


def line_table(pins: Pins) -> dict[str, Any]:
    return line_of_file(pins.triton.lines[pins.line])


def to_format_2(document: Any, pins: Pins) -> None:
    upgrade(document, pins)
