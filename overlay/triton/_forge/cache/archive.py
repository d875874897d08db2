"""A cache in one file: a zip of `<key>/<file>`, with a manifest that lists each group."""

import contextlib
import functools
import json
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from triton._forge import digests
from triton._forge.cache import claims, entries, groups, usage

FORMAT = 1
MANIFEST = "triton-cache.json"
MEMBER = re.compile(rf"{usage.KEY.pattern}/[^/\\\0]{{1,255}}")
MAX_FILES = 1_000_000
MAX_FILE_BYTES = 1 << 30
MAX_JSON_BYTES = 64 << 20
# What zipfile raises for a damaged file. RuntimeError stands for encryption and for deep JSON.
UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


class ArchiveError(Exception):
    """What went wrong, and what to do."""


def write(path: Path, found: Iterable[tuple[str, dict[str, str]]], version: str) -> list[str]:
    """Packs groups, each given as its path and its verified files. The same entries give the same bytes."""
    by_member = {f"{Path(group).parent.name}/{Path(group).name}": (group, files) for group, files in found}
    members = {
        f"{Path(member).parent}/{Path(file).name}": file
        for member, (_, files) in sorted(by_member.items())
        for file in files.values()
    }
    _check_count(len(by_member) + len(members))
    with _whole(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        _add(archive, MANIFEST, json.dumps({"format": FORMAT, "triton": version, "groups": sorted(by_member)}))
        for member, (group, files) in sorted(by_member.items()):
            # Bare names: the archive must not depend on where the cache was.
            names = {child: Path(file).name for child, file in files.items()}
            _add(archive, member, json.dumps({**json.loads(Path(group).read_bytes()), "child_paths": names}))
        for member, file in sorted(members.items()):
            _check_size(member, os.path.getsize(file))
            _add(archive, member, Path(file).read_bytes())
    return sorted(by_member)


def read(path: Path, cache: Path) -> tuple[list[str], str]:
    """Unpacks into `cache`, but only once all is verified. Returns the groups, and the Triton that exported them."""
    try:
        with _seekable(path) as file, zipfile.ZipFile(file) as archive:
            listed, version = _manifest(archive)
            with _staging(cache) as staging:
                archive.extractall(staging, _members(archive, shutil.disk_usage(cache).free))
                _move([file.relative_to(staging) for file in _verified(staging, listed)], staging, cache)
    except (*UNREADABLE, groups.DamagedError) as error:
        raise ArchiveError(
            f"{path} is damaged, or is no cache archive: {error}. Nothing was imported. Export or copy it again."
        ) from error
    return listed, version


def is_stream(path: Path) -> bool:
    """Whether it is a device or a pipe, which is written to and never replaced."""
    return path.exists() and not (path.is_file() or path.is_dir())


@contextlib.contextmanager
def _whole(path: Path) -> Iterator[IO[bytes]]:
    """A file whose content reaches `path`, or what that links to, only once it is complete."""
    if is_stream(path):
        with tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            with open(path, "wb") as stream:
                shutil.copyfileobj(spool, stream)
        return
    target = Path(os.path.realpath(path))
    with tempfile.TemporaryDirectory(prefix=".triton-cache-", dir=target.parent) as drafts:
        with open(draft := Path(drafts, "archive"), "wb") as file:
            yield file
        os.replace(draft, target)


@contextlib.contextmanager
def _seekable(path: Path) -> Iterator[IO[bytes]]:
    """A zip is read from its end, so one that comes through a pipe is stored first."""
    with open(path, "rb") as file:
        if file.seekable():
            yield file
            return
        with tempfile.TemporaryFile() as spool:
            shutil.copyfileobj(file, spool)
            yield spool


@contextlib.contextmanager
def _staging(cache: Path) -> Iterator[Path]:
    cache.mkdir(parents=True, exist_ok=True)
    usage.remove(usage.unfinished_imports(str(cache)))
    with (
        tempfile.TemporaryDirectory(prefix=usage.STAGING_PREFIX, dir=cache) as staging,
        claims.held(os.path.join(staging, claims.LOCK)),
    ):
        yield Path(staging)


def _move(names: list[Path], staging: Path, cache: Path) -> None:
    for target in (cache / name for name in names):
        entries.clear_the_way(str(target.parent), str(target))
        is_taken = os.path.lexists(target.parent) and not os.access(f"{target.parent}/.", os.W_OK)
        if is_taken or target.is_dir():
            obstacle = target.parent if is_taken else target
            raise ArchiveError(f"{obstacle} is in the way. Nothing was imported. Remove it, or use --cache.")
    for name in names:
        (cache / name).parent.mkdir(exist_ok=True)
        os.replace(staging / name, cache / name)


def _add(archive: zipfile.ZipFile, name: str, data: bytes | str) -> None:
    _check_size(name, len(data))
    member = zipfile.ZipInfo(name)  # dated 1980
    member.external_attr = 0o644 << 16
    archive.writestr(member, data, zipfile.ZIP_DEFLATED)


def _manifest(archive: zipfile.ZipFile) -> tuple[list[str], str]:
    if MANIFEST not in archive.namelist():
        raise ValueError(f"it has no {MANIFEST}")
    _check(archive.getinfo(MANIFEST))
    text = archive.read(MANIFEST)
    # It has a value for each group, and a group has a file. Parsing takes memory by the number of values.
    _check_count(sum(map(text.count, (b",", b"[", b"{"))))
    match json.loads(text):
        case {"format": int(number)} if number != FORMAT:
            raise ArchiveError(f"the archive has format {number}, and this Triton reads {FORMAT}. Use a newer Triton.")
        case {"format": int(), "triton": str(version), "groups": list(listed)} if all(
            isinstance(name, str) and MEMBER.fullmatch(name) for name in listed
        ):
            return list(dict.fromkeys(listed)), version
    raise ValueError(f"its {MANIFEST} is not a manifest")


def _members(archive: zipfile.ZipFile, room: int) -> list[zipfile.ZipInfo]:
    members = [member for member in archive.infolist() if member.filename != MANIFEST and not member.is_dir()]
    _check_count(len(members))
    for member in members:
        if not MEMBER.fullmatch(member.filename) or member.filename.endswith(("/.", "/..")):
            raise ValueError(f"{member.filename!r} is not a file of a cache entry")
        _check(member)
    if (size := sum(member.file_size for member in members)) > room:
        raise ArchiveError(f"the archive unpacks to {size:,} bytes, and {room:,} are free. Make room, or use --cache.")
    return members


def _check(member: zipfile.ZipInfo) -> None:
    _check_size(member.filename, member.file_size)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or member.header_offset < 0:
        raise ValueError(f"{member.filename} cannot be unpacked")


def _check_size(name: str, size: int) -> None:
    is_group = os.path.basename(name).startswith(groups.PREFIX)
    limit = groups.MAX_BYTES if is_group else MAX_JSON_BYTES if name.endswith(".json") else MAX_FILE_BYTES
    if size > limit:
        raise _past_the_limit(f"{name} is over {limit >> 20:,} MiB")


def _check_count(count: int) -> None:
    if count > MAX_FILES:
        raise _past_the_limit(f"there are over {MAX_FILES:,} files")


def _past_the_limit(what: str) -> ArchiveError:
    return ArchiveError(
        f"{what}, which is the limit for an archive. Nothing was written. "
        "Export less: prune the cache first, or name a command after `--`."
    )


def _verified(staging: Path, listed: list[str]) -> list[Path]:
    """The files to move. Groups come last, so that a running program never finds one before its files."""
    digest_of = functools.cache(digests.of_file)
    found = (groups.verified(str(staging / group), digest_of=digest_of) for group in listed)
    files = {Path(file) for each in found for file in each.values()}
    return list(dict.fromkeys([*sorted(files), *(staging / group for group in listed)]))
