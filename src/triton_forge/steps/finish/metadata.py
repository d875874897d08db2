"""What a finished package's dist-info says: its requirements, extras and entry points."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from triton_forge.steps.finish import wheel
from triton_forge.steps.finish.parts import CORE, PARTS, SPLIT, Part, line_of, parts_of, release
from triton_forge.steps.finish.request import Request
from triton_forge.steps.finish.wheel import Identity

Fields = list[tuple[str, str]]

OVERLAY_ENTRY_POINTS = {
    "console_scripts": {"triton-cache": "triton._forge.cache.cli:main"},
    "pyinstaller40": {"hook-dirs": "triton._forge.freezing:hook_directories"},
}
# Required with +forge.N, which no public index accepts, so that a stranger's package of the name cannot stand in.
RELEASED_TOGETHER = ("triton-apple",)
NVIDIAS_PREFIX = "nvidia-cuda-"
_REWRITTEN = {"metadata-version", "name", "version", "license-file", "dynamic"}


def describe_pure(request: Request, identity: Identity, info: Path) -> None:
    upstream = wheel.read_metadata(info / "METADATA")
    fields = [
        (key, _pinned(request, identity, value) if key == "Requires-Dist" else value)
        for key, value in _kept(upstream.items())
    ]
    wheel.write_metadata(info, identity, fields, str(upstream.get_payload()))


def _pinned(request: Request, identity: Identity, requirement: str) -> str:
    if requirement in RELEASED_TOGETHER:
        return f"{requirement}=={identity.version}"
    if request.requires_triton:
        return re.sub(r"^triton\s*[=<>~][^;]*", f"triton{request.requires_triton}", requirement)
    return requirement


def describe_core(request: Request, identity: Identity, info: Path, present: Collection[str], portable: bool) -> None:
    """`present` names the parts that the raw wheel has files for."""
    # A uv lock reads one wheel's metadata for all platforms, so the Mac's published wheel says what Linux's do.
    as_linux = portable and not request.target.is_linux
    offered = [part for part in SPLIT if part.name in (parts_of(line_of(identity.version)) if as_linux else present)]
    markers = ['sys_platform == "linux"'] if as_linux or request.target.is_linux else []
    upstream = wheel.read_metadata(info / "METADATA")
    fields = _kept(upstream.items()) + [_requires(request, p, markers) for p in offered if p.name in CORE.needs]
    if request.apple_version:
        fields.append(
            ("Requires-Dist", f'triton-apple=={request.local(request.apple_version)}; sys_platform == "darwin"')
        )
    if portable:  # upstream's upper bound stands for its binaries, and this package has none
        fields = [(key, re.sub(r",\s*<.*", "", value) if key == "Requires-Python" else value) for key, value in fields]
    optional = [part for part in offered if part.extra]
    for extra, parts in {**{str(part.extra): [part] for part in optional}, "all": optional}.items():
        fields.append(("Provides-Extra", extra))
        fields += [_requires(request, part, [*markers, f'extra == "{extra}"']) for part in parts]
    wheel.write_metadata(info, identity, fields, str(upstream.get_payload()))
    groups = wheel.entry_points(info / "entry_points.txt")
    groups.read_dict(OVERLAY_ENTRY_POINTS)
    with (info / "entry_points.txt").open("w", encoding="utf-8") as file:
        groups.write(file)


def describe_split(request: Request, identity: Identity, info: Path, present: Collection[str]) -> None:
    part = PARTS[identity.name]
    fields = [("Summary", part.summary), *(_requires(request, PARTS[n]) for n in part.needs if n in present)]
    if request.public:
        fields += [("Requires-Dist", requirement) for requirement in _from_nvidia(request, part)]
    wheel.write_metadata(info, identity, fields)
    for name in ("top_level.txt", "entry_points.txt"):
        (info / name).unlink(missing_ok=True)


def forget_nvidias_wheels(identity: Identity, info: Path) -> None:
    """For a conda package, which has the same programs from conda packages. `pip check` would miss the wheels."""
    ours = wheel.read_metadata(info / "METADATA")
    fields = [(key, value) for key, value in _kept(ours.items()) if not value.startswith(NVIDIAS_PREFIX)]
    wheel.write_metadata(info, identity, fields, str(ours.get_payload()))


def _kept(fields: Iterable[tuple[str, str]]) -> Fields:
    return [(key, value) for key, value in fields if key.lower() not in _REWRITTEN]


def _requires(request: Request, part: Part, markers: Collection[str] = ()) -> tuple[str, str]:
    condition = f"; {' and '.join(markers)}" if markers else ""
    return "Requires-Dist", f"{part.name}=={request.version_of(part)}{condition}"


def _from_nvidia(request: Request, part: Part) -> Iterator[str]:
    """NVIDIA's own wheels of the programs that a public package leaves out."""
    if part.name == "triton-disasm":
        yield from (f"{NVIDIAS_PREFIX}cuobjdump", f"{NVIDIAS_PREFIX}nvdisasm")
    if part.name == "triton-cuda-tools":
        for version in (request.components[tool] for tool in sorted(request.components) if tool.startswith("ptxas")):
            major = release(version)[0]
            # From CUDA 13 on, PyTorch's toolkit may hold it at an older minor release, so an exact pin would not solve.
            yield f"{NVIDIAS_PREFIX}nvcc" + (f"-cu{major}=={version}" if major < 13 else f">={major},<={version}")
