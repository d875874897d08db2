"""A group is the file that makes an entry a hit. Ours also holds the hash of each file that it lists."""

import contextlib
import functools
import hashlib
import io
import json
import os
from collections.abc import Callable, Mapping
from typing import Any

from triton._forge import digests, oserrors
from triton._forge.cache import claims, entries

PREFIX = "__grp__"
# `triton-cache export -- COMMAND` names a file here, in which each process notes the groups that it uses.
JOURNAL_VARIABLE = "TRITON_CACHE_JOURNAL"
# A kernel's group takes about 2 kB. Parsed, JSON can take thirty times its size.
MAX_BYTES = 1 << 20
BINARY_SUFFIXES = (".cubin", ".hsaco", ".so")
ELF64 = b"\x7fELF\x02\x01"


class DamagedError(Exception):
    """Says what is wrong with a group."""


def find(entry: str, name: str) -> dict[str, str] | None:
    """The paths of the files in the group `name`, if some copy of it is intact."""
    damage = []
    for group in entries.copies(entry, PREFIX + name):
        try:
            files = verified(group, entry)
        except DamagedError as error:
            if os.path.exists(group):  # or else it was pruned this moment
                damage.append(f"{os.path.dirname(group)} ({error})")
        else:
            _note(group, entry)
            return files
    if damage:
        from triton._forge import notices

        notices.warn_once(
            f"Triton's cache entry {damage[0]} is damaged or was edited, so it is made again and overwritten. "
            "To substitute a kernel's IR, use TRITON_KERNEL_OVERRIDE."
        )
    return None


def verified(group: str, entry: str | None = None, digest_of: Callable[[str], str] | None = None) -> dict[str, str]:
    """The files of the group at the path `group`: beside it, or else in any copy of `entry`.

    A file is hashed once, however often it is listed. Groups that may share files can share a `digest_of` too.
    """
    digest_of = digest_of or functools.cache(digests.of_file)
    try:
        with open(group, "rb") as file:
            content = json.loads(file.read(MAX_BYTES))
        listed = [(name, os.fspath(path), content["sha256"][name]) for name, path in content["child_paths"].items()]
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        if oserrors.is_from_a_handler(error):
            raise
        raise DamagedError(f"{os.path.basename(group)} cannot be read") from error
    return {name: _locate(group, entry, recorded, digest, digest_of) for name, recorded, digest in listed}


def describe(entry: str, name: str, files: Mapping[str, str]) -> str:
    """The text of a group. A tool may report success after a short write, so binaries are checked first."""
    hashes = {}
    for child, path in files.items():
        with open(path, "rb") as file:
            data = file.read()
        if child.endswith(BINARY_SUFFIXES) and _is_cut_short(data):
            raise OSError(f"{child} came out empty or cut short, and is not cached. Is the disk of TMPDIR full?")
        hashes[child] = hashlib.sha256(data).hexdigest()
    _note(PREFIX + name, entry)
    return json.dumps({"child_paths": files, "sha256": hashes})


class Verifying:
    """Wraps a cache manager so that a lone file is stored as a group of one, and so is checked when it is read."""

    def __init__(self, manager: Any) -> None:
        self._manager = manager

    def get_file(self, name: str) -> str | None:
        return (self._manager.get_group(name) or {}).get(name)

    def open(self, name: str) -> io.BytesIO | None:
        """The file's content, which stays even if the entry is pruned."""
        with contextlib.suppress(FileNotFoundError), open(self.get_file(name) or "", "rb") as file:
            return io.BytesIO(file.read())
        return None

    def put(self, data: bytes | str, name: str, binary: bool = True) -> str:
        with claims.claim(self._manager, name):  # keeps `prune` away
            path: str = self._manager.put(data, name, binary=binary)
            self._manager.put_group(name, {name: path})
        return path


def get_intact_file(cache: Any, filename: str) -> str | None:
    """`triton.runtime.cache` offers this and the next."""
    return Verifying(cache).get_file(filename)


def put_intact_file(cache: Any, data: bytes | str, filename: str, binary: bool = True) -> str:
    return Verifying(cache).put(data, filename, binary)


def _locate(group: str, entry: str | None, recorded: str, digest: str, digest_of: Callable[[str], str]) -> str:
    # The recorded path comes last: a cache that was copied must not depend on its original.
    name = os.path.basename(recorded)
    if _has_digest(beside := os.path.join(os.path.dirname(group), name), digest, digest_of):
        return beside
    for path in (*entries.copies(entry, name), recorded) if entry else ():
        if _has_digest(path, digest, digest_of):
            return path
    raise DamagedError(f"{name} is missing or has changed")


def _has_digest(path: str, digest: str, digest_of: Callable[[str], str]) -> bool:
    if not os.path.isfile(path):  # opening a pipe would wait for ever
        return False
    with oserrors.suppressed():
        return digest_of(path) == digest
    return False


def _is_cut_short(data: bytes) -> bool:
    from triton._forge import assembler

    return ELF64.startswith(data[: len(ELF64)]) and not assembler.is_whole(data)


def _note(group: str, entry: str) -> None:
    if journal := os.environ.get(JOURNAL_VARIABLE):
        line = json.dumps([os.path.abspath(entry), os.path.basename(group)])
        # A process that outlives the export finds the journal's directory gone.
        with contextlib.suppress(FileNotFoundError), open(journal, "a") as file:
            file.write(f"{line}\n")
