"""Patches as records of edits and hunks. Today's are the text of a diff, which GNU patch applies."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from triton_forge.steps.errors import ForgeError
from triton_forge.steps.finish import patches

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@")
_NO_FILE = "/dev/null"
_NO_NEWLINE = "\n\\ No newline at end of file\n"


@dataclass(frozen=True)
class Hunk:
    line: int  # where `before` starts, counted from 0
    before: tuple[str, ...]
    after: tuple[str, ...]


@dataclass(frozen=True)
class Edit:
    path: str
    creates: bool
    deletes: bool
    hunks: tuple[Hunk, ...]


@dataclass(frozen=True)
class Patch:
    name: str
    sha256: str
    header: dict[str, str]
    edits: tuple[Edit, ...]

    @property
    def diff(self) -> str:
        return "".join(line for edit in self.edits for line in _diff_lines(edit))

    @property
    def files(self) -> list[str]:
        return sorted({edit.path for edit in self.edits})

    def outside(self, folder: str) -> "Patch":
        return replace(self, edits=tuple(edit for edit in self.edits if not edit.path.startswith(f"{folder}/")))


class Misfit(patches.Reject):
    def __init__(self, patch: Patch, path: str, reason: str) -> None:
        super().__init__(patch, reason)  # type: ignore[arg-type]
        self.path = path


def series(folder: Path, skip: Collection[str] = ()) -> list[Patch]:
    return [_with_edits(patch) for patch in patches.series(folder, skip)]


def parse(name: str, text: str) -> Patch:
    return _with_edits(patches.parse(name, text))


def apply(patch: Patch, tree: Path) -> None:
    try:
        patches.apply(_as_text(patch), tree)
    except patches.Reject as reject:
        # `patch` names each file as it comes to it, and then the hunks that fail there.
        before_the_failure = reject.reason.partition("FAILED")[0]
        raise Misfit(patch, max(patch.files, key=before_the_failure.rfind), reject.reason) from None


def misfits(patches: Iterable[Patch], tree: Path) -> list[Misfit]:
    found = []
    for patch in patches:
        try:
            apply(patch, tree)
        except Misfit as misfit:
            found.append(misfit)
    return found


def apply_all(patches: Iterable[Patch], tree: Path) -> None:
    _apply_all(map(_as_text, patches), tree)


_apply_all = patches.apply_all


def _as_text(patch: Patch) -> patches.Patch:
    return patches.Patch(patch.name, patch.sha256, patch.header, patch.diff)


def _diff_lines(edit: Edit) -> Iterator[str]:
    old, new = _NO_FILE if edit.creates else f"a/{edit.path}", _NO_FILE if edit.deletes else f"b/{edit.path}"
    yield f"diff a/{edit.path} b/{edit.path}\n--- {old}\n+++ {new}\n"
    growth = 0
    for hunk in edit.hunks:
        before, after = len(hunk.before), len(hunk.after)
        yield f"@@ -{hunk.line + bool(before)},{before} +{hunk.line + growth + bool(after)},{after} @@\n"
        for mark, lines in (("-", hunk.before), ("+", hunk.after)):
            yield from (mark + line + ("" if line.endswith("\n") else _NO_NEWLINE) for line in lines)
        growth += after - before


def _with_edits(patch: patches.Patch) -> Patch:
    lines = iter(re.findall(r"[^\n]*\n", patch.diff.replace(_NO_NEWLINE, "\0\n")))
    edits: list[Edit] = []
    for line in lines:
        if line.startswith("--- "):
            old, new = (each[4:].partition("\t")[0].strip() for each in (line, next(lines, "")))
            path = (old if new == _NO_FILE else new).partition("/")[2]
            edits.append(Edit(path, old == _NO_FILE, new == _NO_FILE, ()))
        elif edits and (counts := _HUNK.match(line)):
            edits[-1] = replace(edits[-1], hunks=(*edits[-1].hunks, _hunk(patch.name, counts, lines)))
    return Patch(patch.name, patch.sha256, patch.header, tuple(edits))


def _hunk(name: str, counts: re.Match[str], lines: Iterator[str]) -> Hunk:
    before: list[str] = []
    after: list[str] = []
    sides = {" ": (before, after), "\n": (before, after), "-": (before,), "+": (after,)}
    while (len(before), len(after)) != (int(counts[2] or 1), int(counts[3] or 1)):
        line = next(lines, "")
        if line[:1] not in sides:
            raise ForgeError(
                f"patch {name}: a hunk is not as long as its @@ line says", "write it again with `git diff`"
            )
        for side in sides[line[0]]:
            side.append((line[1:] or "\n").removesuffix("\0\n"))
    return Hunk(int(counts[1]) - bool(before), tuple(before), tuple(after))
