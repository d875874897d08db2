"""Builds an output of the flake, after giving Nix every pinned file that it needs."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from triton_forge import progress
from triton_forge.inputs import tables
from triton_forge.inputs.pins import Download
from triton_forge.inputs.project import Project
from triton_forge.inputs.store import Store
from triton_forge.run.nix import inputs, seed
from triton_forge.run.nix.client import Nix
from triton_forge.steps import files
from triton_forge.steps.targets import Target

# All that the flake reads. Nix gets a copy, so that it needs no git and sees new patches, but never dist/.
SOURCES = ("flake.nix", "flake.lock", "LICENSE", "pins.toml", "licenses", "locks", "nix", "overlay", "patches", "src")
PINNED_FILES = (".conda.drv", ".tar.bz2.drv", ".whl.drv")
UNKNOWN_ATTRIBUTE = "choose triton, triton-aarch64, triton_3_9 or triton-smoke; docs/nix.md lists the rest"


def copy_sources(root: Path, directory: Path) -> None:
    directory.mkdir(parents=True)
    for name in SOURCES:
        if (root / name).is_dir():
            shutil.copytree(root / name, directory / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
        elif (root / name).exists():
            shutil.copyfile(root / name, directory / name)
    (directory / "pins.toml").write_text(files.read_text(root / "pins.toml", tables.MAX_BYTES), encoding="utf-8")


@dataclass(frozen=True)
class Flake:
    """Both are store paths, since Nix's releases disagree on how to write a path with a space in a flake's name."""

    nix: Nix
    source: str
    nixpkgs: str

    @classmethod
    def of(cls, project: Project, nix: Nix, nixpkgs: Path) -> "Flake":
        with files.scratch(project.work / "nix") as directory:
            copy_sources(project.root, directory / "source")
            return cls(nix, nix.add(directory / "source"), nix.add(nixpkgs))

    @classmethod
    def pinned(cls, project: Project, nix: Nix, host: Target, python: str, cross: bool = True) -> "Flake":
        inputs.check_locks(project, host, python, cross)
        return cls.of(project, nix, seed.unpacked(project, host))

    def arguments(self, attribute: str) -> list[str]:
        override = ["--override-input", "nixpkgs", f"path:{self.nixpkgs}", "--no-write-lock-file"]
        return [f"path:{self.source}#{attribute}", *override]

    def derivation(self, attribute: str) -> str:
        return self.nix.run("nix", "eval", "--raw", *self.arguments(f"{attribute}.drvPath"), fix=UNKNOWN_ATTRIBUTE)[0]

    def build(self, store: Store, attribute: str, link: Path, rebuild: bool = False) -> str:
        """Returns the store path, to which `link` then leads."""
        derivation = self.derivation(attribute)
        self._add_pinned_files(store, derivation)
        command = ["nix", "build", "--print-build-logs", "--max-jobs", "auto", "--no-link", *self.arguments(attribute)]
        self.nix.run(*command, show=True)
        if rebuild:
            self.nix.run(*command, "--rebuild", show=True)
        (output,) = self.nix.run("nix-store", "--query", "--outputs", derivation)
        self.nix.link(link, output)
        return output

    def _add_pinned_files(self, store: Store, derivation: str) -> None:
        def query(*words: str) -> list[str]:
            return self.nix.run("nix-store", "--query", *words)

        pinned = [path for path in query("--requisites", derivation) if path.endswith(PINNED_FILES)]
        outputs = query("--outputs", *pinned)
        absent = self.nix.run("nix-store", "--check-validity", "--print-invalid", *outputs)
        if needed := [path for path, output in zip(pinned, outputs, strict=True) if output in absent]:
            paths = store.get_all(Download(**json.loads(line)) for line in query("--binding", "download", *needed))
            with progress.step(f"adding {len(paths)} pinned files to Nix's store"):
                self.nix.run("nix-store", "--add-fixed", "sha256", *paths)
