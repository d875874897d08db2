"""Who installed a package, and so what to type to change it. No command depends on the working directory."""

import importlib.util
import json
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

Tool = Literal["pip", "uv", "conda", "micromamba", "pixi", "nix"]
PYTHON = shlex.quote(sys.executable)
PIP = f"{PYTHON} -m pip"
NIX_STORE = Path("/nix/store")


@dataclass(frozen=True)
class Installer:
    tool: Tool = "pip"
    source: str = ""  # the channel, or the directory of wheels, where the installer has recorded it

    @classmethod
    def of(cls, info: Path) -> "Installer":
        """From a package's dist-info, which need not exist."""
        if info.is_relative_to(NIX_STORE):
            return cls("nix")
        name = installer_name(info)
        if name == "conda":
            return for_conda(_package(info))
        wheel = urlsplit(_field(info / "direct_url.json", "url"))
        directory = str(Path(unquote(wheel.path)).parent) if wheel.scheme == "file" and ".whl" in wheel.path else ""
        return cls("uv" if name.startswith("uv") else _wheel_tool(), directory)

    @property
    def is_conda(self) -> bool:
        return self.tool in ("conda", "micromamba", "pixi")

    def install(self, requirements: Sequence[str], ours: bool = False, again: bool = False) -> str:
        """`ours` are not on the public index or on conda-forge."""
        wanted, force = shlex.join(requirements), ["--force-reinstall"] * again
        if self.tool == "nix":
            return f'"$EDITOR" flake.nix  # put {wanted} among the packages of this Python, and build it again'
        if self.tool == "pixi":
            project = Path(sys.prefix).parents[2]  # of PROJECT/.pixi/envs/NAME
            return f"pixi {'reinstall' if again else 'add'} --manifest-path {shlex.quote(str(project))} {wanted}"
        if self.is_conda:
            channels = ["-c", self.source or "URL"] * ours + ["-c", "conda-forge"]
            command = shlex.join([self.tool, "install", "-p", sys.prefix, *channels, *force])
        else:
            index = ["--find-links", self.source] if self.source else ["--extra-index-url", "URL/simple"]
            command = " ".join([self._pip("install"), *map(shlex.quote, index * ours), *force])
        hint = "  # URL: where triton-forge's packages are published" if ours and not self.source else ""
        return f"{command} {wanted}{hint}"

    def uninstall(self, names: Sequence[str]) -> str:
        if self.tool == "pixi":
            return f"pixi remove --manifest-path {shlex.quote(str(Path(sys.prefix).parents[2]))} {shlex.join(names)}"
        if self.is_conda:
            return shlex.join([self.tool, "remove", "-p", sys.prefix, *names])
        return f"{self._pip('uninstall')}{' -y' if self.tool == 'pip' else ''} {shlex.join(names)}"

    def _pip(self, verb: str) -> str:
        return f"uv pip {verb} --python {PYTHON}" if self.tool == "uv" else f"{PIP} {verb}"


def installer_name(info: Path) -> str:
    """pip and uv always sign a dist-info. conda does not, and our own conda packages come unsigned."""
    by_conda = info.is_relative_to(sys.prefix) and _conda_record(_package(info))
    return read(info / "INSTALLER").strip() or ("conda" if by_conda else "")


def _package(info: Path) -> str:
    return info.name.partition("-")[0].replace("_", "-")


def _conda_record(package: str) -> Path | None:
    return next(Path(sys.prefix).glob(f"conda-meta/{package}-[0-9]*.json"), None)


def conda_depends(package: str, version: str) -> list[str]:
    """What conda's record of this package asks for. Empty if conda did not install this version."""
    record = _conda_record(package)
    if record is None or _field(record, "version") != version.partition("+")[0]:
        return []
    return [spec for spec in json.loads(read(record)).get("depends") or () if isinstance(spec, str)]


def for_conda(package: str) -> Installer:
    return Installer(_conda_tool(), _channel(package))


def for_wheels() -> Installer:
    """Of wheels, also in a conda environment."""
    return Installer(_wheel_tool())


def _wheel_tool() -> Tool:
    made_by_uv = re.search(r"^uv *=", read(Path(sys.prefix, "pyvenv.cfg")), re.MULTILINE)
    return "uv" if made_by_uv and not importlib.util.find_spec("pip") else "pip"


def _conda_tool() -> Tool:
    if Path(sys.prefix).parts[-3:-1] == (".pixi", "envs"):
        return "pixi"
    commands = re.findall(r"^# cmd: (.*)", read(Path(sys.prefix, "conda-meta/history")), re.MULTILINE)
    return "micromamba" if commands and re.match(r"(.*/)?micromamba ", commands[-1]) else "conda"


def _channel(package: str) -> str:
    record = _conda_record(package)
    url = _field(record, "url") if record else ""
    # The doctor's report gets pasted into bug reports, so no login and no token may be in it.
    return re.sub(r"(?<=://)[^/]*@|(?<=/)t/[^/]+/", "", url.rsplit("/", 2)[0])


def _field(path: Path, key: str) -> str:
    try:
        return str(json.loads(read(path))[key] or "")
    except (ValueError, LookupError, TypeError):
        return ""


def read(path: Path) -> str:
    """Empty if it cannot be read: the doctor works with what there is."""
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
