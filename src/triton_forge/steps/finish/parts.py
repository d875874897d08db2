"""Which package each file of a raw Triton wheel goes to, and where it lies there. Every file goes to exactly one."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

NVIDIA = "triton/backends/nvidia"
SHIM_HEADER = f"{NVIDIA}/include/cuda.h"
# Of NVIDIA's files, Attachment A of its licence lets us pass on libdevice, CUPTI's own library and a few headers, of
# which Triton needs one.
_RESTRICTED = re.compile(r"(.*/)?backends/nvidia/(bin/|include/(?!cuda\.h$)|lib/cupti[^/]*/(?!libcupti\.so))")


@dataclass(frozen=True)
class Part:
    name: str
    summary: str
    patterns: tuple[str, ...]
    any_python: bool  # it holds NVIDIA's files alone, so one build serves every Python
    extra: str | None = None  # as in `pip install triton[extra]`; None if Triton cannot launch without it
    needs: tuple[str, ...] = ()
    since: tuple[int, int] = (0, 0)  # the first line of Triton that has it
    restricted: bool = False  # it has files that a public build leaves out

    def directory(self, version: str) -> str:
        """What stands for triton/ in this package.

        Installers delete files by path, so no package but `triton` may have one there. The version keeps a Triton
        from finding the parts of another.
        """
        return "triton" if self is CORE else f"{self.name.replace('-', '_')}/{version.partition('+')[0]}"


# The first match wins. These hold no Python file, so editing a patch rebuilds none of them.
SPLIT = (
    Part(
        "triton-cuda-tools",
        "NVIDIA's ptxas and headers, for Triton",
        (f"{NVIDIA}/bin/ptxas*", f"{NVIDIA}/include/*"),
        any_python=True,
        restricted=True,
    ),
    Part(
        "triton-disasm",
        "NVIDIA's cuobjdump and nvdisasm, for Triton",
        (f"{NVIDIA}/bin/cuobjdump", f"{NVIDIA}/bin/nvdisasm"),
        any_python=True,
        extra="disasm",
        restricted=True,
    ),
    Part(
        "triton-dev",
        "Triton's example plugins and CUPTI's static libraries",
        (f"{NVIDIA}/lib/cupti*/*.a", "triton/plugins/*.so*", "triton/instrumentation/*.so*"),
        any_python=False,
        extra="dev",
        needs=("triton",),
        restricted=True,
    ),
    Part(
        "triton-cupti",
        "NVIDIA's CUPTI, for Proton",
        (f"{NVIDIA}/lib/cupti*/*",),
        any_python=True,
        extra="cupti",
        restricted=True,
    ),
    # Not requiring triton makes pip upgrade it first. Its +forge.1 owned the commands that triton now installs.
    Part(
        "triton-proton",
        "Proton, Triton's profiler",
        ("triton/_C/libproton.so",),
        any_python=False,
        extra="proton",
        needs=("triton-cupti",),
    ),
    Part(
        "triton-amd-codegen",
        "Triton's code generator for AMD's GPUs",
        ("triton/backends/amd/lib/libtriton_amd_codegen.so",),
        any_python=False,
        extra="amd",
        since=(3, 9),
    ),
)
CORE = Part("triton", "The Triton GPU compiler", ("*",), any_python=False, needs=("triton-cuda-tools",))
PARTS = {part.name: part for part in (CORE, *SPLIT)}


def release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version.partition("+")[0])))


def line_of(version: str) -> str:
    return ".".join(map(str, release(version)[:2]))


def parts_of(line: str) -> dict[str, Part]:
    return {name: part for name, part in PARTS.items() if release(line) >= part.since}


def owner(path: str) -> Part:
    if path == SHIM_HEADER:
        return CORE
    name = path.replace(".dylib", ".so")
    return next(part for part in (*SPLIT, CORE) if any(fnmatchcase(name, pattern) for pattern in part.patterns))


def is_nvidias(path: str) -> bool:
    """NVIDIA's licence allows its binaries to be passed on only unmodified."""
    return any(f"/backends/nvidia/{start}" in path for start in ("bin/", "lib/cupti"))


def is_restricted(path: str) -> bool:
    """Whether a public package must leave out this file, named by upstream's path or by ours."""
    return bool(_RESTRICTED.match(path))
