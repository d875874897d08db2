"""The finish step for one package."""

import json
import re
import shutil
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from triton_forge.steps import archives, sbom
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.files import files_under, sha256_of
from triton_forge.steps.finish import manifest, metadata, native, patches, prebuild, wheel
from triton_forge.steps.finish.parts import CORE, NVIDIA, PARTS, SPLIT, Part, is_restricted, line_of, owner, release
from triton_forge.steps.finish.request import Request
from triton_forge.steps.finish.wheel import Identity

PORTABLE_CORE = "triton/_C/libtriton/__init__.py"
ANY_PYTHON = "py3-none-"  # how the tag of a wheel for every Python starts


def finish(request: Request, tree: Path) -> Identity:
    """Fills `tree` with the package as it stands in site-packages, all but RECORD."""
    raw = Identity.of(request.raw)
    if request.package not in PARTS:
        return _finish_pure(request, raw, tree)
    part, sizes = PARTS[request.package], wheel.sizes(request.raw)
    present = {owner(name).name for name in sizes}
    if part.name not in present:
        raise ForgeError(
            f"{request.raw.name} holds nothing for {part.name}", f"choose from {', '.join(sorted(present))}"
        )
    identity = Identity(part.name, request.local(raw.version), _tag(part, raw))
    build = sbom.Build(line_of(raw.version), PORTABLE_CORE in sizes, request.public)

    def is_wanted(name: str) -> bool:
        return name.startswith(raw.dist_info) or (owner(name) is part and not (request.public and is_restricted(name)))

    archives.unpack(request.raw, tree, is_wanted)
    info = (tree / raw.dist_info).rename(tree / identity.dist_info)
    _check_tool_versions(tree, request.components)
    inputs = _inputs(request, part, tree)
    if part is CORE:
        inputs |= add_our_code(tree, request.project, build.line, request.skip_patches)
        if (tree / prebuild.SHIM_SOURCE).exists() and request.target.is_linux:
            prebuild.build_shim(tree, request.target, request.toolchain)
            prebuild.build_heap(tree, request.target, request.toolchain)
    else:
        _move_out_of_triton(tree, part.directory(identity.version))
    native.finish_binaries(tree, request.target, request.toolchain, request.macos)
    if part.any_python:
        shutil.rmtree(info / "licenses", ignore_errors=True)  # Triton's licence covers none of NVIDIA's files
    _add_notices(request, identity, info, inputs, build)
    if part is CORE:
        directories = {each.name: each.directory(request.version_of(each)) for each in SPLIT if each.name in present}
        manifest.write(tree, identity.version, sizes, request.components, directories, build.portable)
        if not identity.tag.startswith(ANY_PYTHON):
            prebuild.compile_bytecode(tree)
        metadata.describe_core(request, identity, info, present, build.portable)
    else:
        metadata.describe_split(request, identity, info, present)
    return identity


def add_our_code(tree: Path, project: Path, line: str, skip: tuple[str, ...] = ()) -> dict[str, str]:
    """Copies the overlay into an unpacked Triton and applies the hooks. Returns the sha256 of each file used."""
    used = {}
    visible = (path for path in files_under(project / "overlay") if path.name[0] != ".")
    sources = [path for path in visible if path.suffix in (".py", ".c")]
    if not sources:
        raise ForgeError(f"{project / 'overlay'} is missing or empty", "give the project's directory to --project")
    for source in sources:
        destination = tree / source.relative_to(project / "overlay")
        if not destination.exists():  # the portable core has its own word on Proton
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, destination)
            used[source.relative_to(project).as_posix()] = sha256_of(source)
    return used | _patch(tree, patches.series(project / "patches" / CORE.name, skip, line))


def _finish_pure(request: Request, raw: Identity, tree: Path) -> Identity:
    archives.unpack(request.raw, tree)
    applied = _patch(tree, patches.series(request.project / "patches" / request.package, request.skip_patches))
    identity = replace(raw, version=request.local(raw.version))
    info = (tree / raw.dist_info).rename(tree / identity.dist_info)
    _add_notices(request, identity, info, {request.raw.name: sha256_of(request.raw), **applied}, sbom.Build())
    metadata.describe_pure(request, identity, info)
    return identity


def _patch(tree: Path, series: list[patches.Patch]) -> dict[str, str]:
    patches.apply_all(series, tree)
    return {patch.name: patch.sha256 for patch in series}


def _move_out_of_triton(tree: Path, directory: str) -> None:
    if (tree / "triton").exists():  # a public package may be left with no file
        (tree / directory).parent.mkdir()
        (tree / "triton").rename(tree / directory)


def _inputs(request: Request, part: Part, tree: Path) -> dict[str, str]:
    if part.any_python:  # the same files stand in the wheel of every Python, so no one wheel is the input
        return {p.relative_to(tree).as_posix(): sha256_of(p) for p in files_under(tree / "triton")}
    return dict(request.inputs or {request.raw.name: sha256_of(request.raw)})


def _tag(part: Part, raw: Identity) -> str:
    """The shim and the bytecode are for the running Python, so a wheel for the stable ABI comes out as one for that."""
    python, abi, platform = raw.tag.split("-")
    if part.any_python or raw.tag.startswith(ANY_PYTHON):
        return ANY_PYTHON + platform
    running = f"cp{sys.version_info[0]}{sys.version_info[1]}"
    if abi == "abi3" and release(running) >= release(python):
        return f"{running}-{running}-{platform}"
    if part is CORE and running != python:
        raise ForgeError(f"{running} cannot write bytecode for a {python} wheel", "finish it with that Python")
    return raw.tag


def tool_version(tool: Path) -> str | None:
    """Reads the version that one of NVIDIA's tools would print, so that any host can check any target."""
    stated = re.search(rb"release [\d.]+, V([\d.]+)", tool.read_bytes())
    return stated[1].decode() if stated else None


def _check_tool_versions(tree: Path, versions: Mapping[str, str]) -> None:
    for tool in files_under(tree / NVIDIA / "bin"):
        found, pinned = tool_version(tool) or "unreadable", versions.get(tool.name, "missing")
        if found != pinned:
            raise ForgeError(
                f"the wheel's {tool.name} is version {found}, and its pin is {pinned}",
                f"if that is the one you want, set cuda.{tool.name} of this line in pins.toml",
            )


def _add_notices(
    request: Request, identity: Identity, info: Path, inputs: Mapping[str, str], build: sbom.Build
) -> None:
    target = None if identity.tag.endswith("-any") else request.target
    for directory in ("licenses", "sboms"):
        (info / directory).mkdir(exist_ok=True)
    for name in sbom.license_files(identity.name, target, build):
        shutil.copyfile(request.project / "licenses" / name, info / "licenses" / name)
    document = sbom.describe(identity.name, identity.version, target, request.components, inputs, build)
    (info / "sboms" / f"{identity.name}.cdx.json").write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
