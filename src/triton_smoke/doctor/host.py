"""The platform, and what upstream's Triton needs of it at a first launch."""

import os
import platform
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from triton_smoke import pins
from triton_smoke.doctor.findings import Finding, Patience, some
from triton_smoke.doctor.installation import Installation
from triton_smoke.installed import release

PLATFORMS = (("Linux", "aarch64"), ("Linux", "x86_64"), ("Darwin", "arm64"))
LDCONFIG = Path("/sbin/ldconfig")


@dataclass(frozen=True)
class Host:
    system: str
    machine: str
    python: str
    glibc: str  # empty with another C library


def check(triton: Installation | None, patience: Patience) -> Iterator[Finding]:
    name, version = platform.libc_ver()
    host = Host(platform.system(), platform.machine(), platform.python_version(), version if name == "glibc" else "")
    yield judge(host)
    if triton and not triton.forge and host.system == "Linux":
        yield from _first_launch_needs()
    if triton and not (triton.folder / "_forge").is_dir():
        yield from _names_beyond_ascii()


def judge(host: Host) -> Finding:
    summary = f"{host.system} on {host.machine}, Python {host.python}" + (f", glibc {host.glibc}" if host.glibc else "")
    oldest, lines = pins.load()["linux"]["glibc"], pins.load()["triton"]["lines"]
    pythons = sorted({python.removesuffix("t") for line in lines.values() for python in line["pythons"]}, key=release)
    container = "docker run --gpus all -it condaforge/miniforge3"
    if (host.system, host.machine) not in PLATFORMS:
        return Finding("warning", "unsupported-platform", f"{summary}: triton-forge has no package for it", container)
    if host.system == "Linux" and release(host.glibc) < release(oldest):
        return Finding("warning", "old-libc", f"{summary}: triton-forge needs glibc {oldest} or later", container)
    if release(host.python)[:2] not in map(release, pythons):
        summary += f": triton-forge is built for Python {pythons[0]} to {pythons[-1]}"
        return Finding("warning", "unsupported-python", summary, f"conda create -n triton python={pythons[-1]} triton")
    return Finding("ok", "platform", summary)


def _first_launch_needs() -> Iterator[Finding]:
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if not any(map(shutil.which, compilers)):
        summary = f"this Triton compiles C at its first launch, and cannot find {' or '.join(map(repr, compilers))}"
        yield Finding("warning", "no-compiler", summary, "unset CC" if "CC" in os.environ else _apt("gcc"))
    if not (header := Path(sysconfig.get_path("include"), "Python.h")).exists():
        summary = f"this Triton compiles C at its first launch, and {header} is missing"
        yield Finding("warning", "no-python-headers", summary, _apt("python{}.{}-dev".format(*sys.version_info)))
    if not LDCONFIG.exists() and not os.environ.get("TRITON_LIBCUDA_PATH"):
        summary = f"this Triton finds the driver with {LDCONFIG}, which is missing"
        fix = "export TRITON_LIBCUDA_PATH=/run/opengl-driver/lib  # or whichever directory holds libcuda.so.1"
        yield Finding("warning", "no-ldconfig", summary, fix)


def _names_beyond_ascii() -> Iterator[Finding]:
    if names := [path.name for path in Path().glob("*.py") if not path.name.isascii()]:
        summary = f"this Triton cannot compile a kernel in {some(names)}: ptxas takes only ASCII names"
        yield Finding("warning", "name-not-ascii", summary, "export TRITON_DISABLE_LINE_INFO=1  # or rename the file")


def _apt(package: str) -> str:
    return f"sudo apt install {package}  # or use triton-forge's Triton, which does not need it"
