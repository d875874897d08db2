"""The rules for each ELF file, Mach-O file and static archive. docs/reference.md lists them."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from triton_forge.check.audit import libraries
from triton_forge.check.audit.binaries import Binary
from triton_forge.check.audit.build_paths import PLACEHOLDER
from triton_forge.check.audit.findings import Finding
from triton_forge.check.audit.metadata import ANY_PLATFORM
from triton_forge.check.audit.packages import File, Package
from triton_forge.inputs.pins import Pins
from triton_forge.inputs.versions import release
from triton_forge.steps.targets import TARGETS, Target

Problems = Iterator[tuple[str, str]]

_RELATIVE = re.compile(r"(\$ORIGIN|\$\{ORIGIN\}|@loader_path|@executable_path)(?=/|$)")
_FORMATS = {"Linux": "ELF", "Darwin": "Mach-O"}
# The glibc that brought each version which is named for a feature.
_GLIBC_FEATURES = {"GLIBC_ABI_DT_RELR": "GLIBC_2.36"}


def check(package: Package, companions: Sequence[Package], pins: Pins) -> Iterator[Finding]:
    names = libraries.file_names(package, companions)
    for file in package.files:
        for rule, message in _problems(file, package, names, pins):
            yield Finding(str(package.path), file.name, rule, message)


def _problems(file: File, package: Package, names: set[str], pins: Pins) -> Problems:
    if file.damage:
        yield "damaged", file.damage
    if (binary := file.binary) is None:
        return
    platform = package.metadata.platform
    target = TARGETS.get(platform)
    if target and (binary.system, binary.machine) == (target.system, target.machine):
        yield from _alignment(binary, target)
    elif target or platform == ANY_PLATFORM:
        yield "machine", f"is {_FORMATS[binary.system]} for {binary.machine}, in a package for {platform}"
    yield from _needs(binary, package, names)
    yield from _symbol_versions(binary, package, pins)
    yield from _rpaths(binary, file)
    yield from _macos(binary, libraries.system_ceiling(package, pins.metal.native_macos))
    if binary.stack_problem:
        yield "executable-stack", f"{binary.stack_problem}; link with -z noexecstack"
    if binary.debug_data:
        yield "debug-data", f"holds debug data ({', '.join(binary.debug_data[:3])}); strip it"


def _alignment(binary: Binary, target: Target) -> Problems:
    page = target.page_size
    fix = f"link with -z max-page-size={page}, and give patchelf the same --page-size"
    if alignments := [segment.alignment for segment in binary.segments if segment.alignment < page]:
        yield "alignment", f"has a segment aligned to {min(alignments):#x}, where pages may be {page:#x}; {fix}"
    elif any((segment.address - segment.offset) % page for segment in binary.segments):
        yield "alignment", f"has a segment whose address and offset differ modulo {page:#x}; {fix}"


def _needs(binary: Binary, package: Package, names: set[str]) -> Problems:
    for library in binary.needs:
        if posixpath.basename(library).startswith(("libLLVM", "libMLIR.", "libMLIR-")):
            yield "shared-llvm", f"needs {library}, which clashes with any other LLVM in the process; link statically"
        elif not libraries.is_provided(library, package, names):
            yield "needed-library", f"needs {library}, which is not the system's, in the package or from a dependency"


def _symbol_versions(binary: Binary, package: Package, pins: Pins) -> Problems:
    ceilings = {
        "GLIBC": libraries.system_ceiling(package, pins.linux.glibc),
        "GLIBCXX": libraries.glibcxx_ceiling(package, pins),
    }
    needed = [_GLIBC_FEATURES.get(name, name).partition("_") for name in binary.symbol_versions]
    for family, ceiling in ceilings.items():
        versions = [version for prefix, _, version in needed if prefix == family]
        numbered = [version for version in versions if re.fullmatch(r"\d{1,9}(\.\d{1,9})*", version)]
        if release(newest := max(numbered, key=release, default="")) > release(ceiling):
            yield family.lower(), f"needs {family}_{newest}, above the ceiling of {ceiling}"
        for version in set(versions).difference(numbered):
            yield family.lower(), f"needs {family}_{version}, which a host at {ceiling} does not promise"


def _rpaths(binary: Binary, file: File) -> Problems:
    for rpath in binary.rpaths:
        if PLACEHOLDER in rpath:  # conda rewrites it, or else the build-path rule reports it
            continue
        if not (origin := _RELATIVE.match(rpath)):
            place = rpath or "the current directory (an empty entry)"
            yield "rpath", f"looks for libraries in {place}, which is not relative to the file"
        elif file.leads_outside(rpath[origin.end() :].lstrip("/")):
            yield "rpath", f"looks for libraries in {rpath}, which is outside the environment"


def _macos(binary: Binary, ceiling: str) -> Problems:
    if binary.minimum_macos == "":
        yield "macos-version", f"names no minimum macOS version; build with MACOSX_DEPLOYMENT_TARGET={ceiling}"
    elif release(binary.minimum_macos or "") > release(ceiling):
        yield "macos-version", f"needs macOS {binary.minimum_macos}; build with MACOSX_DEPLOYMENT_TARGET={ceiling}"
    if binary.signature_problem:
        yield "signature", f"{binary.signature_problem}; run `codesign --force --sign -` after the last edit"
