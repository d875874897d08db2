"""Chooses the patches in patches/<project>/, and has `patch` apply them with no fuzz."""

import hashlib
import re
import tempfile
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from triton_forge.steps import programs
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.files import read_text

MAX_BYTES = 1 << 20
REQUIRED_FIELDS = ("description", "bug", "forwarded", "test")
EVERY_LINE = "common"
# A build may lack these, as the portable one and a Mac's do. What a patch changes in them is then left out.
OPTIONAL_DIRECTORIES = ("triton/profiler", "triton/backends/nvidia", "triton/backends/amd")
# Patches of earlier releases, which --skip-patch still takes.
RETIRED = (
    "0005-find-backends-without-importlib-metadata",
    "0006-defer-standard-modules-that-a-launch-does-not-use",
    "0007-defer-the-gluon-language",
)
_NAME = re.compile(r"\d{4}-[\w.-]+\.patch", re.IGNORECASE | re.ASCII)
_FILE_HEADER = re.compile(r"^--- ([^\t\n]*).*\n\+\+\+ ([^\t\n]*)", re.MULTILINE)
_COMMAND = ("patch", "-p1", "--fuzz=0", "--force", "--no-backup-if-mismatch")


@dataclass(frozen=True)
class Patch:
    name: str
    sha256: str
    header: dict[str, str]  # DEP-3 fields, by lower-case name
    diff: str
    path: Path | None = field(default=None, compare=False)

    @property
    def files(self) -> list[str]:
        """Those that it changes, from the top of the wheel."""
        return _files(self.diff)

    @property
    def is_essential(self) -> bool:
        """The packages do not work without it, so only its own name skips it."""
        return self.header.get("essential", "").lower() == "yes"


class Reject(ForgeError):
    """A patch that does not fit the tree."""

    def __init__(self, patch: Patch, reason: str) -> None:
        super().__init__(f"patch {patch.name} no longer applies: {reason}", "refresh it against this source")
        self.patch, self.reason = patch, reason


def series(directory: Path, skip: Collection[str] = (), line: str | None = None) -> list[Patch]:
    """The patches of one project, in order. One in the directory of `line` replaces the common one of its number.

    `skip` holds numbers, file names with or without the suffix, or `all`.
    """
    own = _listed(directory / line) if line else []
    common = [path for path in _listed(directory / EVERY_LINE) if all(_number(path) != _number(o) for o in own)]
    stems = {path.stem.lower() for each in (directory, *directory.glob("*/")) for path in _listed(each)}
    skipped = {name.lower().removesuffix(".patch") for name in skip}
    if unknown := skipped - {"all"} - {word for stem in (*stems, *RETIRED) for word in (stem, stem[:4])}:
        raise ForgeError(f"there is no patch {min(unknown)!r}", f"choose from {', '.join(sorted(stems))}")
    paths = sorted([*_listed(directory), *common, *own], key=lambda path: path.name)
    unnamed = (path for path in paths if not skipped & {path.stem.lower(), _number(path)})
    found = (parse(path.name, read_text(path, MAX_BYTES), path) for path in unnamed)
    return [patch for patch in found if patch.is_essential or "all" not in skipped]


def _listed(directory: Path) -> list[Path]:
    paths = [path for path in directory.glob("*") if path.suffix.lower() == ".patch" and path.name[0] != "."]
    for path in paths:
        if not _NAME.fullmatch(path.name):
            raise ForgeError(f"{path} is not named like a patch", "name it NNNN-what-it-does.patch")
    return paths


def _number(path: Path) -> str:
    return path.name[:4]


def parse(name: str, text: str, path: Path | None = None) -> Patch:
    head = re.split(r"^(?:---|diff )", text, maxsplit=1, flags=re.MULTILINE)[0]
    fields = re.findall(r"^([\w-]+):(.*(?:\n[ \t].*)*)", head, re.MULTILINE)
    header = {key.lower(): re.sub(r"\n[ \t]+", "\n", value).strip() for key, value in fields}
    if missing := [key.capitalize() for key in REQUIRED_FIELDS if not header.get(key)]:
        raise ForgeError(
            f"patch {name} has no {', '.join(missing)} in its header",
            "add the field; see docs/internals/maintaining.md",
        )
    diff = text.removeprefix(head).removesuffix("\n") + "\n"
    fix = "write it again with `git diff`, keeping its header"
    if not (written := _written_paths(diff)):
        raise ForgeError(f"patch {name} changes no file", fix)
    for each in written:
        if not each.startswith(("a/", "b/")) or ".." in each.split("/"):
            raise ForgeError(f"patch {name}: {each!r} must start with a/ or b/ and stay inside the wheel", fix)
    return Patch(name, hashlib.sha256(text.encode()).hexdigest(), header, diff, path)


def _written_paths(diff: str) -> list[str]:
    return [each for pair in _FILE_HEADER.findall(diff) for each in map(str.strip, pair) if each != "/dev/null"]


def _files(diff: str) -> list[str]:
    return sorted({each.partition("/")[2] for each in _written_paths(diff)})


def apply(patch: Patch, tree: Path) -> None:
    """Changes every file of the patch, or none."""
    absent = tuple(f"{directory}/" for directory in OPTIONAL_DIRECTORIES if not (tree / directory).is_dir())
    sections = re.split(r"^(?=diff )", patch.diff, flags=re.MULTILINE)
    wanted = [section for section in sections if not all(name.startswith(absent) for name in _files(section))]
    if not wanted:
        return
    programs.run(["patch", "--version"], "install GNU patch, or run this through ./pixiw")
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(wanted)
        file.flush()
        command = [*_COMMAND, "--input", file.name]
        try:
            programs.run([*command, "--dry-run"], "", cwd=tree)
        except ForgeError as error:
            raise Reject(patch, _reason(error.problem, patch, tree)) from None
        programs.run(command, "check that the tree can be written", cwd=tree)


def _reason(output: str, patch: Patch, tree: Path) -> str:
    """For a missing file, `patch` itself prints half a page of guesses."""
    if "can't find file" in output:
        return f"there is no {', '.join(name for name in patch.files if not (tree / name).exists())}"
    return "; ".join(map(str.strip, output.splitlines()[1:]))


def rejects(patches: Iterable[Patch], tree: Path) -> list[Reject]:
    """Applies those that fit, and returns why the others do not."""
    found = []
    for patch in patches:
        try:
            apply(patch, tree)
        except Reject as reject:
            found.append(reject)
    return found


def apply_all(patches: Iterable[Patch], tree: Path) -> None:
    """Names every patch that does not fit, not just the first."""
    if found := rejects(patches, tree):
        flags = " ".join(f"--skip-patch {reject.patch.name[:4]}" for reject in found)
        raise ForgeError(
            "\n  ".join(reject.problem for reject in found),
            f"refresh each against this source, or leave it out: {flags}",
        )
