"""The Triton under examination: who installed it, and so what to type to mend it."""

import re
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from triton_smoke import installed

PIP = f"{shlex.quote(sys.executable)} -m pip"
ROW = re.compile(r'^"?(triton/.+?)"?,([^,\n]*),(\d{0,18})$', re.M)  # of a RECORD: path, hash, size


@dataclass(frozen=True)
class Recorded:
    hash: str  # "sha256=...", or empty
    size: int | None


@dataclass(frozen=True)
class Distribution:
    name: str
    version: str
    installer: str
    files: Mapping[str, Recorded]  # those inside triton/, by their path from site-packages

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


@dataclass(frozen=True)
class Installation:
    folder: Path
    version: str
    owners: tuple[Distribution, ...] = ()
    forge: bool = False  # built by triton-forge

    @classmethod
    def find(cls) -> "Installation":
        folder = installed.triton_folder()
        return cls(folder, installed.triton_version(folder), owners(folder.parent), (folder / "forge.json").is_file())

    @property
    def release(self) -> installed.Release:
        return installed.release(self.version)

    @property
    def core(self) -> Distribution | None:
        """The distribution that holds the compiler, which is not always named triton."""
        return next((owner for owner in self.owners if "triton/__init__.py" in owner.files), None)

    @property
    def full_version(self) -> str:
        """With the local part, which only the metadata has."""
        return self.core.version if self.core else self.version

    @property
    def by_conda(self) -> bool:
        return self.core is not None and self.core.installer == "conda"

    def install(self, *requirements: str, again: bool = False) -> str:
        """The command that installs `requirements` in the way that this Triton came."""
        if self.by_conda:
            command = "conda install" + (" -c ./dist/channel" if self.forge else "") + " -c conda-forge"
        else:
            command = f"{PIP} install" + (" --find-links dist/wheels" if self.forge else "")
        return f"{command}{' --force-reinstall' if again else ''} {shlex.join(requirements)}"

    def reinstall(self, *distributions: Distribution) -> str:
        chosen = distributions or ([self.core] if self.core else [])
        names = [each.name if self.by_conda else f"{each.name}=={each.version}" for each in chosen]
        return self.install(*names or ["triton"], again=True)


def owners(site: Path) -> tuple[Distribution, ...]:
    """Every distribution whose RECORD lists a file inside triton/. importlib.metadata would parse all of them."""
    found = []
    for info in sorted(site.glob("*.dist-info")):
        rows = ROW.findall(_text(info / "RECORD"))
        files = {path: Recorded(hash, int(size) if size else None) for path, hash, size in rows}
        if files:
            name, _, version = info.stem.partition("-")
            found.append(Distribution(name.replace("_", "-"), version, _text(info / "INSTALLER").strip(), files))
    return tuple(found)


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
