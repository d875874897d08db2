"""How much room a cache takes, and which entries to remove. No file is read, as that would count as a use."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from triton._forge.cache import claims, groups

# A SHA-256 in base 32. Nothing with another name is counted or removed, in case the directory is not a cache.
KEY = re.compile(r"[A-Z2-7]{52}")
KERNEL, TUNING_RESULT, OTHER, UNFINISHED = "kernel", "tuning result", "other item", "unfinished import"
# Where an import unpacks its archive. It holds that directory's claim, so one that is unclaimed was left by a kill.
STAGING_PREFIX = "tmp.import-"


@dataclass(frozen=True)
class Entry:
    path: str
    kind: str
    name: str  # of the kernel, where there is one
    size: int
    used: float  # when it was last read or written, as far as the file system records that


def survey(cache: str) -> list[Entry]:
    """The entries of `cache`, last used first."""
    found = []
    with contextlib.suppress(FileNotFoundError), os.scandir(cache) as listing:
        for directory in listing:
            if KEY.fullmatch(directory.name) and directory.is_dir(follow_symlinks=False):
                with contextlib.suppress(OSError):  # another user's, or removed this moment
                    found.append(_entry(directory.path))
    return sorted(found, key=lambda entry: (-entry.used, entry.path))


def unfinished_imports(cache: str) -> list[Entry]:
    found = []
    for path in Path(cache).glob(f"{STAGING_PREFIX}*"):
        with contextlib.suppress(OSError):  # it has finished this moment
            if path.is_dir() and not path.is_symlink():
                size = sum(file.lstat().st_size for file in path.glob("*/*"))
                found.append(Entry(str(path), UNFINISHED, "", size, path.stat().st_mtime))
    return found


def classify(group: str) -> tuple[str, str]:
    """The kind of entry that a group of this file name makes, and the name of its kernel."""
    name = group.removeprefix(groups.PREFIX)
    for suffix, kind in ((".autotune.json", TUNING_RESULT), (".json", KERNEL)):
        if name.endswith(suffix):
            return kind, name.removesuffix(suffix)
    return OTHER, ""


def beyond(entries: Iterable[Entry], limit: float) -> list[Entry]:
    """Those that are left once the first have filled `limit` bytes."""
    total = 0
    return [entry for entry in entries if (total := total + entry.size) > limit]


def remove(entries: Iterable[Entry]) -> list[Entry]:
    """Returns those that went. One that a program is writing stays."""
    removed = []
    for entry in entries:
        with contextlib.suppress(OSError):
            with claims.if_free(os.path.join(entry.path, claims.LOCK)) as is_free:
                if not is_free:
                    continue
                # The group goes first, so that what is left of an entry is a plain miss.
                for file in sorted(os.scandir(entry.path), key=lambda file: not file.name.startswith(groups.PREFIX)):
                    if file.is_dir(follow_symlinks=False):
                        shutil.rmtree(file)
                    elif file.name != claims.LOCK:
                        os.remove(file)
            os.rmdir(entry.path)
            removed.append(entry)
    return removed


@contextlib.contextmanager
def not_counting_as_use(directories: Iterable[str]) -> Iterator[None]:
    """Puts back the access times of the files in these entries, or reading them would make old ones look new."""
    before: dict[str, int] = {}
    for directory in directories:
        with contextlib.suppress(OSError):
            before |= {file.path: file.stat().st_atime_ns for file in os.scandir(directory)}
    try:
        yield
    finally:
        for path, accessed in before.items():
            with contextlib.suppress(OSError):  # another user's, or read-only
                os.utime(path, ns=(accessed, os.stat(path).st_mtime_ns))


def _entry(path: str) -> Entry:
    files = {name: os.lstat(os.path.join(path, name)) for name in sorted(os.listdir(path))}
    group = next((name for name in files if name.startswith(groups.PREFIX) or name.endswith(".autotune.json")), "")
    used = max((max(file.st_atime, file.st_mtime) for file in files.values()), default=os.stat(path).st_mtime)
    return Entry(path, *classify(group), sum(file.st_size for file in files.values()), used)
