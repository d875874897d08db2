"""Compares Triton's files with the RECORD of every distribution that owns some."""

import base64
import hashlib
import itertools
import json
import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from triton_smoke.doctor import leftovers
from triton_smoke.doctor.findings import Finding, Level, Patience, some
from triton_smoke.doctor.installation import Distribution, Installation, Recorded
from triton_smoke.doctor.installers import PYTHON, for_conda, for_wheels, read
from triton_smoke.installed import release

QUICK_BYTES = 2 << 20  # larger files are compared by size alone, but for ptxas, unless the user asks for more
BINARY = (b"\x7fELF", b"\xcf\xfa\xed\xfe")


def check(triton: Installation, patience: Patience) -> Iterator[Finding]:
    if triton.core is None:
        summary = f"no package's RECORD lists {triton.folder}, so its files cannot be checked"
        yield Finding("note", "no-record", summary, f"{PYTHON} -m triton_smoke  # a source checkout has none")
        return
    if not triton.forge:
        yield from leftovers.unused(triton.parts)
    else:
        yield from _of_another_release(triton)
    if problems := list(_mixed(triton, triton.core)) or [*_changed(triton, patience), *_strays(triton)]:
        yield from problems
        return
    checked = {name: entry for owner in _in_use(triton) for name, entry in owner.files.items() if _is_checked(name)}
    summary = f"{len(checked)} files match the RECORD of {', '.join(owner.name for owner in _in_use(triton))}"
    if not patience.thorough and (large := sum(_is_large(name, entry.size or 0) for name, entry in checked.items())):
        summary += f" ({large} large ones by size alone)"
    yield Finding("ok", "files", summary)


def _of_another_release(triton: Installation) -> Iterator[Finding]:
    """pip takes the newest of a part that is asked for by its name alone."""
    try:
        directories = dict(json.loads(read(triton.folder / "forge.json"))["directories"])
    except (ValueError, LookupError, TypeError):  # from before the parts had directories, or damaged
        return
    for name, directory in directories.items():
        parts = [part for part in triton.parts if part.name == name]
        if parts and not any(path.startswith(f"{directory}/") for part in parts for path in part.files):
            summary = f"{parts[0]} is made for another Triton than {triton.version}, which does not look for it"
            yield Finding("warning", "part-mismatch", summary, triton.install_part(name))


def _in_use(triton: Installation) -> tuple[Distribution, ...]:
    return triton.owners + (triton.parts if triton.forge else ())


def _is_large(name: str, size: int) -> bool:
    # A damaged ptxas can still tell its version, and may then write wrong code.
    return size > QUICK_BYTES and not Path(name).name.startswith("ptxas")


def _is_checked(name: str) -> bool:
    return not name.endswith(".pyc")  # Python rewrites those


def _mixed(triton: Installation, core: Distribution) -> Iterator[Finding]:
    pairs = itertools.combinations(triton.owners, 2)
    rivals = {str(owner): owner for a, b in pairs if a.files.keys() & b.files for owner in (a, b)}
    if rivals:
        fix = _untangle(triton, core, list(rivals.values()))
        yield Finding("error", "mixed", f"{' and '.join(rivals)} have written over each other's files", fix)
    for record in Path(sys.prefix).glob("conda-meta/triton-[0-9]*.json"):
        conda_version = record.name.split("-")[1]
        inside = triton.folder.is_relative_to(sys.prefix)
        if inside and (core.installer != "conda" or release(conda_version) != release(core.version)):
            summary = f"conda installed Triton {conda_version}, and {core} has replaced it"
            again = for_conda("triton").install(["triton"], ours="_forge_" in record.name, again=True)
            level: Level = "warning" if release(conda_version) == release(core.version) else "error"
            yield Finding(level, "replaced", summary, f"{for_wheels().uninstall([core.name])} && {again}")


def _untangle(triton: Installation, core: Distribution, rivals: list[Distribution]) -> str:
    """Removing either takes files of the other with it, so all must go."""
    names = sorted({owner.name for owner in rivals})
    if len(names) == len(rivals) and not triton.by_conda:
        return f"{triton.installer.uninstall(names)} && {triton.reinstall(core)}"
    # pip would take conda's package too, and cannot be told which of two with one name to remove.
    kept = [owner for owner in triton.owners if owner is core or owner not in rivals]
    infos = [owner.info for owner in rivals if owner is not core]
    return f"{shlex.join(['rm', '-r', *map(str, [triton.folder, *infos])])} && {triton.reinstall(*kept)}"


def _changed(triton: Installation, patience: Patience) -> Iterator[Finding]:
    for owner in _in_use(triton):
        # conda-forge and Nix edit a binary's library paths after its RECORD is written.
        relinked = (owner.installer == "conda" and not triton.forge) or triton.installer.tool == "nix"
        site = (owner.info or triton.folder).parent
        paths = {name: site / name for name in owner.files if _is_checked(name)}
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
    if algorithm not in hashlib.algorithms_guaranteed or (_is_large(path.name, size) and not thorough):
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
