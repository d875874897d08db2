"""A job: one run of one recipe, with everything that it may read."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from triton_forge.inputs.pins import Download, Pins
from triton_forge.inputs.toolchains import Environment
from triton_forge.steps import files
from triton_forge.steps.finish.parts import SPLIT
from triton_forge.steps.targets import Target

Value = str | int | bool


def recipe_of(package: str) -> str:
    """Its directory in a checkout or a feedstock."""
    return "recipe/triton-parts" if any(part.name == package for part in SPLIT) else f"recipe/{package}"


def digest(path: Path) -> str:
    """Many jobs hold the same files, so each is read once for as long as it stays as it is."""
    status = path.stat()
    return _digest(path, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=100_000)
def _digest(path: Path, *_state: int) -> str:
    return files.sha256_of(path)


@dataclass(frozen=True)
class Tree:
    """Triton's source, which must name the LLVM of `pins` before hours go into compiling either."""

    origin: Path | Download
    pins: Pins
    prebuilt_llvm: bool = False  # the job takes the archive whose hash the tree holds


@dataclass(frozen=True)
class Job:
    package: str
    version: str
    build_number: int
    target: Target
    noarch: bool
    label: str  # tells apart the builds of one version, such as py312_native
    variables: Mapping[str, Value]  # those of variants.yaml that its recipe names
    environments: Mapping[Environment, str]  # with the key of each one's lock: all that the recipe can install
    release: bool = False  # the best compression
    needs: tuple["Job", ...] = ()  # triton-llvm to install, or triton for its raw wheel
    # Its share of the feedstock, by name there.
    copies: Mapping[str, Path] = field(default_factory=dict)
    texts: Mapping[str, str] = field(default_factory=dict)
    downloads: Mapping[str, Download] = field(default_factory=dict)
    facts: Mapping[str, object] = field(default_factory=dict)  # whatever else decides the package
    ccache: str | None = None  # the key under which compiled objects are shared
    # The rest can stop a build, but cannot change its result.
    tree: Tree | None = None
    metal_pytorch: Download | None = None  # a wheel that must be able to load Metal libraries
    tested: bool = False
    tested_with: tuple["Job", ...] = ()
    test_environments: tuple[Environment, ...] = ()

    def plus(self, **tables: Mapping[Any, Any]) -> "Job":
        """This job, with more entries in the named tables."""
        merged: dict[str, Any] = {name: {**getattr(self, name), **table} for name, table in tables.items()}
        return replace(self, **merged)

    @cached_property
    def key(self) -> str:
        """Changes with every input that decides the package, and with nothing else: no path or time."""
        inputs = {
            "identity": [self.package, self.version, self.build_number, self.subdir, self.label, self.release],
            "variables": self.variables,
            "locks": sorted(self.environments.values()),
            "needs": [need.key for need in self.needs],
            "copies": {name: digest(path) for name, path in self.copies.items()},
            "texts": self.texts,
            "downloads": {name: download.sha256 for name, download in self.downloads.items()},
            "facts": self.facts,
        }
        return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()

    @property
    def subdir(self) -> str:
        return "noarch" if self.noarch else self.target.name

    @property
    def slot(self) -> str:
        """A public build and a full one have wheels of the same name, so each replaces the other."""
        return self.label.removesuffix("_public")

    @property
    def build_string(self) -> str:
        # The key is in the name, so that no installer's cache can mistake a changed package for the old one.
        return f"{self.label}_forge_h{self.key[:8]}_{self.build_number}"

    @property
    def file_name(self) -> str:
        return f"{self.package}-{self.version}-{self.build_string}.conda"

    @property
    def siblings(self) -> str:
        """A pattern for this package's file and for those that it replaces."""
        return f"{self.package}-{self.version}-{self.slot}_*.conda"

    def __str__(self) -> str:
        return f"{self.package} {self.version} ({self.subdir}, {self.label})"
