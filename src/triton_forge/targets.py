"""The platforms that we build for, each a row of data."""

import platform
from dataclasses import dataclass

from triton_forge.errors import ForgeError


@dataclass(frozen=True)
class Target:
    name: str  # conda's subdir
    system: str  # platform.system()
    machine: str  # platform.machine()
    triple: str  # the prefix of conda-forge's compilers and binutils
    page_size: int  # the largest that its kernels use
    llvm_platform: str  # Triton's name for it, in cmake/llvm-info.json
    llvm_backend: str

    @property
    def is_linux(self) -> bool:
        return self.system == "Linux"


TARGETS = {
    target.name: target
    for target in (
        Target("linux-aarch64", "Linux", "aarch64", "aarch64-conda-linux-gnu", 0x10000, "almalinux-arm64", "AArch64"),
        Target("linux-64", "Linux", "x86_64", "x86_64-conda-linux-gnu", 0x1000, "almalinux-x64", "X86"),
        Target("osx-arm64", "Darwin", "arm64", "arm64-apple-darwin20.0.0", 0x4000, "macos-arm64", "AArch64"),
    )
}


def target_named(name: str) -> Target:
    if found := TARGETS.get(name.strip().lower()):
        return found
    raise ForgeError(f"unknown target {name!r}", f"choose one of {', '.join(TARGETS)}")


def host_target() -> Target:
    system, machine = platform.system(), platform.machine()
    for target in TARGETS.values():
        if (target.system, target.machine) == (system, machine):
            return target
    rosetta = "; on Apple Silicon, use an arm64 Python rather than one under Rosetta" if system == "Darwin" else ""
    raise ForgeError(f"this host is {system} on {machine}", f"build on one of {', '.join(TARGETS)}{rosetta}")
