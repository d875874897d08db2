"""A job: one run of one recipe, with everything that it may read."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from triton_forge import files
from triton_forge.locks import Lock
from triton_forge.pins import Download
from triton_forge.targets import Target


@dataclass(frozen=True)
class Job:
    package: str
    version: str
    build_number: int
    target: Target
    noarch: bool
    label: str  # tells apart the builds of one version that stand side by side, such as py312
    variables: Mapping[str, str]  # for the recipe
    locks: tuple[Lock, ...]  # the only conda packages that the recipe can have
    # What stands in the recipe's folder, by its name there.
    copies: Mapping[str, Path]
    texts: Mapping[str, str]
    downloads: Mapping[str, Download] = field(default_factory=dict)
    # Staged names that do not decide the result. `facts` stand in the key for the parts of them that do.
    unkeyed: frozenset[str] = frozenset()
    facts: Mapping[str, object] = field(default_factory=dict)

    @cached_property
    def key(self) -> str:
        """Changes with every input that decides the package, and with nothing else: no path, time or host."""
        staged = {
            **{name: files.sha256_of(path) for name, path in self.copies.items()},
            **{name: download.sha256 for name, download in self.downloads.items()},
            **self.texts,
        }
        inputs = {
            "identity": [self.package, self.version, self.build_number, self.subdir, self.label],
            "variables": self.variables,
            "locks": [lock.key for lock in self.locks],
            "staged": {name: value for name, value in staged.items() if name not in self.unkeyed},
            "facts": self.facts,
        }
        return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()

    @property
    def subdir(self) -> str:
        return "noarch" if self.noarch else self.target.name

    @property
    def build_string(self) -> str:
        # The key is in the name, so that no installer's cache can mistake a changed package for the old one.
        return f"{self.label}_h{self.key[:8]}_{self.build_number}"

    @property
    def file_name(self) -> str:
        return f"{self.package}-{self.version}-{self.build_string}.conda"

    @property
    def siblings(self) -> str:
        """A pattern for this package's file and for those that it replaces."""
        return f"{self.package}-{self.version}-{self.label}_h*.conda"

    def __str__(self) -> str:
        return f"{self.package} {self.version} ({self.subdir}, {self.label})"
