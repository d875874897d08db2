"""What the first-step benchmark needs beside PyTorch, for a GPU host that has no network."""

import lzma
import tarfile
from pathlib import Path

from benchmarks import builds
from triton_forge import progress
from triton_forge.inputs.project import Project
from triton_forge.inputs.store import Store
from triton_forge.steps import archives, files
from triton_forge.steps.targets import host_target

LIBRARIES = ("einops", "fla-core", "liger-kernel")
OUR_WHEELS = ("triton", "triton_cuda_tools")
# Nearly all of it is x86 code.
FILTERS = ({"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, "preset": 4, "dict_size": 192 << 20})


def unpack_libraries(directory: Path) -> None:
    project = Project.find()
    for name in LIBRARIES:
        archives.unpack(Store(project.store).get(project.pins.library_wheel(name)), directory)


def pack(path: Path) -> None:
    """The directories `ours`, `upstream` and `libraries`, for the default line and a GPU before Blackwell.

    Upstream is the official wheel's Python files on our stripped libtriton and our ptxas, which are stored once.
    """
    project = Project.find()
    pins, python = project.pins, project.pins.forge.python
    builds.build(project.root, project.dist)
    with files.scratch(project.cache) as kit, files.replacing(path) as draft, progress.step(f"packing {path}"):
        unpack_libraries(kit / "libraries")
        for name in OUR_WHEELS:
            wheels = project.wheels.glob(f"{name}-{pins.triton.version}+*_{host_target().machine}.whl")
            wheel = next(each for each in wheels if f"-cp{python.replace('.', '')}-" in each.name or name != "triton")
            archives.unpack(wheel, kit / "ours", lambda member: not member.endswith("-blackwell"))
        official = Store(project.store).get(pins.triton_wheel(host_target(), python))
        archives.unpack(official, kit / "upstream", _is_source)
        for name in ("_C/libtriton.so", "backends/nvidia/bin/ptxas"):
            files.link_or_copy(next((kit / "ours").glob(f"**/{name}")), kit / "upstream/triton" / name)
        with lzma.open(draft, "wb", filters=FILTERS) as stream, tarfile.open(fileobj=stream, mode="w") as archive:
            archive.add(kit, ".")


def _is_source(member: str) -> bool:
    return member.endswith((".py", ".c", ".bc", "/cuda.h")) or ".dist-info/" in member
