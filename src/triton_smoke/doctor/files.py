"""Compares the files in triton/ with the RECORD of every distribution that owns some."""

import base64
import hashlib
import itertools
import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from triton_smoke.doctor.findings import Finding, Patience, some
from triton_smoke.doctor.installation import PIP, Distribution, Installation, Recorded
from triton_smoke.installed import release

QUICK_BYTES = 2 << 20  # larger files are compared by size alone, unless the user asks for more
BINARY = (b"\x7fELF", b"\xcf\xfa\xed\xfe")


def check(triton: Installation, patience: Patience) -> Iterator[Finding]:
    if triton.core is None:
        summary = f"no package's RECORD lists {triton.folder}, so its files cannot be checked"
        yield Finding("note", "no-record", summary, f"{PIP} show --files triton  # a source checkout has none")
        return
    if problems := list(_mixed(triton, triton.core)) or [*_changed(triton, patience), *_strays(triton)]:
        yield from problems
        return
    sizes = [entry.size or 0 for owner in triton.owners for name, entry in owner.files.items() if _is_checked(name)]
    summary = f"{len(sizes)} files match the RECORD of {', '.join(owner.name for owner in triton.owners)}"
    if not patience.thorough and (large := sum(size > QUICK_BYTES for size in sizes)):
        summary += f" ({large} large ones by size alone)"
    yield Finding("ok", "files", summary)


def _is_checked(name: str) -> bool:
    return not name.endswith(".pyc")  # Python rewrites those


def _mixed(triton: Installation, core: Distribution) -> Iterator[Finding]:
    pairs = itertools.combinations(triton.owners, 2)
    rivals = {str(owner): owner for a, b in pairs if a.files.keys() & b.files for owner in (a, b)}
    if rivals:
        # Removing either takes files of the other with it, so all must go.
        names = shlex.join(sorted({owner.name for owner in rivals.values()}))
        fix = f"{PIP} uninstall -y {names} && {triton.reinstall(core)}"
        yield Finding("error", "mixed", f"{' and '.join(rivals)} have written over each other's files", fix)
    for record in Path(sys.prefix).glob("conda-meta/triton-[0-9]*.json"):
        conda_version = record.name.split("-")[1]
        inside = triton.folder.is_relative_to(sys.prefix)
        if inside and release(conda_version) != release(core.version):
            summary = f"conda installed Triton {conda_version}, and {core} has replaced it"
            fix = f"{PIP} uninstall -y {core.name} && conda install --force-reinstall triton"
            yield Finding("error", "replaced", summary, fix)


def _changed(triton: Installation, patience: Patience) -> Iterator[Finding]:
    for owner in triton.owners:
        # conda-forge and Nix edit a binary's library paths after its RECORD is written.
        relinked = (owner.installer == "conda" and not triton.forge) or triton.folder.is_relative_to("/nix/store")
        paths = {name: triton.folder.parent / name for name in owner.files if _is_checked(name)}
        missing = {name for name, path in paths.items() if not path.is_file()}
        altered = {
            name
            for name, path in paths.items()
            if name not in missing
            and not _matches(path, owner.files[name], patience.thorough)
            and not (relinked and _is_binary(path))
        }
        for code, names in (("missing", missing), ("altered", altered)):
            if names:
                yield Finding(
                    "error", code, f"{code} since {owner} was installed: {some(names)}", triton.reinstall(owner)
                )


def _matches(path: Path, recorded: Recorded, thorough: bool) -> bool:
    size = path.stat().st_size
    if recorded.size not in (None, size):
        return False
    algorithm, _, expected = recorded.hash.partition("=")
    if algorithm not in hashlib.algorithms_guaranteed or (size > QUICK_BYTES and not thorough):
        return True
    digest = hashlib.new(algorithm)
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return base64.urlsafe_b64encode(digest.digest()).decode().rstrip("=") == expected.rstrip("=")


def _is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in BINARY


def _strays(triton: Installation) -> Iterator[Finding]:
    """Code that no package owns. Triton imports a leftover backend, and a leftover extension hides the right one."""
    owned = {name for owner in triton.owners for name in owner.files}
    site = triton.folder.parent
    found = (Path(folder, name) for folder, _, names in os.walk(triton.folder) for name in names)
    code = (path.relative_to(site).as_posix() for path in found if path.suffix in (".py", ".so"))
    if strays := sorted(set(code) - owned):
        remove = shlex.join(["rm", *(str(site / name) for name in strays)])
        if len(strays) > 3:
            remove = f"rm -r {shlex.quote(str(triton.folder))} && {triton.reinstall(*triton.owners)}"
        yield Finding("warning", "stray", f"no package owns {some(strays)}", remove)
