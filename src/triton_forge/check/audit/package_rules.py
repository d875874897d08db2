"""The rules for every file, and for a package as a whole and beside others. docs/reference.md lists them."""

import fnmatch
import stat
from collections.abc import Collection, Iterator, Sequence

from triton_forge.check.audit.build_paths import PLACEHOLDER
from triton_forge.check.audit.findings import Finding
from triton_forge.check.audit.metadata import ANY_PLATFORM
from triton_forge.check.audit.packages import File, Package
from triton_forge.check.audit.restricted import is_restricted
from triton_forge.steps import sbom
from triton_forge.steps.targets import TARGETS

Problems = Iterator[tuple[str, str, str]]

MB = 10**6
# Installed size. The first name leads, and the others count with it when they are audited together.
BUDGETS = {
    ("triton", "triton-cuda-tools"): 300 * MB,
    ("triton-cuda-tools",): 100 * MB,
    ("triton-proton",): 10 * MB,
    ("triton-cupti",): 140 * MB,
    ("triton-disasm",): 15 * MB,
    ("triton-dev",): 230 * MB,
    ("triton-amd-codegen",): 100 * MB,
    ("triton-llvm",): 3000 * MB,
    ("triton-msl",): 15 * MB,
    ("triton-smoke",): 2 * MB,
    ("triton-apple",): 2 * MB,
    ("triton-mps",): 1 * MB,
    ("triton-cuda",): 1 * MB,
}
PATHS_NAMED = 3
# What pip deletes when it uninstalls the official wheel, whoever else has put a file there.
_UPSTREAM_PATHS = ("triton/*", "bin/proton", "bin/proton-viewer")
_PORTABLE_CORE = "triton/_C/libtriton/__init__.py"
_CORE_DIGEST = "triton/_C/libtriton.so"  # a line of text, beside the portable core
_SIGNATURES = ("/RECORD.jws", "/RECORD.p7s")  # they sign RECORD, so it cannot list them


def check(package: Package, companions: Sequence[Package], public: bool = False) -> Iterator[Finding]:
    alone = (_platform, _payload, _files, _upstream_paths, _portable, _licenses, *([_restricted] if public else []))
    for problems in (*(rule(package) for rule in alone), _owners(package, companions), _size(package, companions)):
        for path, rule, message in problems:
            yield Finding(str(package.path), path, rule, message)


def _platform(package: Package) -> Problems:
    if package.metadata.platform not in (ANY_PLATFORM, *TARGETS):
        yield "", "machine", f"is for {package.metadata.platform}; the audit knows {', '.join(TARGETS)}"


def _payload(package: Package) -> Problems:
    listed, listing = package.metadata.listed, "RECORD" if package.is_wheel else "info/paths.json"
    held = {file.name: file.sha256 for file in package.files if not file.name.endswith(_SIGNATURES)}
    both = [name for name in held if name in listed]
    kinds = {
        f"lacks what {listing} lists": listed.keys() - held.keys(),
        f"holds what {listing} does not list": held.keys() - listed.keys(),
        f"holds other bytes than {listing} says": {n for n in both if held[n] and listed[n] not in (None, held[n])},
    }
    for problem, names in kinds.items():
        if names:
            yield "", "payload", f"{problem}: {_some(names)}"


def _some(names: Collection[str]) -> str:
    others = len(names) - PATHS_NAMED
    return ", ".join(sorted(names)[:PATHS_NAMED]) + (f" and {others} more" if others > 0 else "")


def _upstream_paths(package: Package) -> Problems:
    if package.metadata.name != "triton" and (package.metadata.name,) in BUDGETS:
        names = [name for pattern in _UPSTREAM_PATHS for name in fnmatch.filter(package.in_site_packages(), pattern)]
        if names:
            yield "", "upstream-path", f"holds what the official triton owns, and deletes when it goes: {_some(names)}"


def _portable(package: Package) -> Problems:
    files = package.in_site_packages()
    if _PORTABLE_CORE in files:
        for name, file in files.items():
            if file.binary or name.startswith(("triton/backends/nvidia/", "triton/backends/amd/")):
                yield file.name, "portable", "is a binary or part of a native backend, beside the portable core"


def _restricted(package: Package) -> Problems:
    if names := [name for name in package.in_site_packages() if is_restricted(name)]:
        yield "", "restricted", f"holds files that NVIDIA does not list as distributable: {_some(names)}"


def _files(package: Package) -> Problems:
    for file in package.files:
        if file.symlink is None:
            for problem in _mode_problems(file, package):
                yield file.name, "mode", f"has mode {file.mode:o}: {problem}"
        elif file.leads_outside(file.symlink):
            yield file.name, "link", f"links to {file.symlink}, which is outside the environment"
        for path in file.build_paths:
            if PLACEHOLDER not in path or file.name not in package.metadata.relocated:
                yield file.name, "build-path", f"holds a path of the build machine: {path[:120]}"


def _mode_problems(file: File, package: Package) -> Iterator[str]:
    if file.mode & (stat.S_ISUID | stat.S_ISGID | stat.S_ISVTX):
        yield "a setuid, setgid or sticky bit is set"
    if file.mode & stat.S_IWOTH:
        yield "anyone can write it"
    if file.mode & 0o444 != 0o444:
        yield "some users cannot read it"
    # Installers make a wheel's scripts executable themselves.
    is_command = file.is_script and file.installed.startswith("bin/") and not package.is_wheel
    if (is_command or (file.binary and file.binary.is_program)) and file.mode & 0o111 != 0o111:
        yield "it is a program, and some users cannot run it"


def _owners(package: Package, companions: Sequence[Package]) -> Problems:
    ours = {file.installed: file.name for file in package.files}
    for other in companions:
        if other.metadata.name > package.metadata.name:  # so that each pair is reported once
            for file in other.files:
                if file.installed in ours:
                    yield ours[file.installed], "two-owners", f"is also installed by {other.path.name}"


def _size(package: Package, companions: Sequence[Package]) -> Problems:
    for (first, *rest), budget in BUDGETS.items():
        if first == package.metadata.name:
            sizes = {first: _installed_size(package)}
            for other in companions:
                if (name := other.metadata.name) in rest and other.metadata.version == package.metadata.version:
                    sizes[name] = max(sizes.get(name, 0), _installed_size(other))
            if (size := sum(sizes.values())) > budget:
                yield "", "size", f"{' + '.join(sizes)} installs {size / MB:.1f} MB, above the budget of {budget // MB}"


def _installed_size(package: Package) -> int:
    return sum(file.size for file in package.files)


def _licenses(package: Package) -> Problems:
    if package.files and not package.licenses:
        yield "", "license", "has no licence file"
    names = set(package.in_site_packages())
    if _PORTABLE_CORE in names:
        names.discard(_CORE_DIGEST)
    for part in sbom.PARTS.values():
        evidence = [name for pattern in part.found_in for name in fnmatch.filter(names, pattern)]
        if (
            evidence
            and not part.notice_in_files
            and not any(notice.phrase in package.licenses for notice in part.notices)
        ):
            yield "", "license", f"holds {part.name} (in {min(evidence)}) without its licence, {part.license}"
