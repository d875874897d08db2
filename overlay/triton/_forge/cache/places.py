"""The directories, other than the cache itself, in which an entry may lie."""

import functools
import hashlib
import os
import stat
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from triton._forge import oserrors

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

READ_ONLY_VARIABLE = "TRITON_READONLY_CACHE_DIRS"
# Containers with a read-only root usually keep this one writable.
SHARED_MEMORY = "/dev/shm"


def read_only_caches() -> list[str]:
    """Those that the user names, then the one that packages of this environment ship their kernels in."""
    named = filter(None, os.environ.get(READ_ONLY_VARIABLE, "").split(os.pathsep))
    return [*map(os.path.abspath, named), os.path.join(sys.prefix, "share", "triton", "cache")]


def fallback_caches(cache: str, create: bool = False) -> Iterator[str]:
    """The stand-ins for `cache` while it cannot be written, best first. No two caches share one."""
    name = hashlib.sha256(os.fsencode(os.path.abspath(cache))).hexdigest()[:16]
    for directory in _private_directories(create):
        yield os.path.join(directory, name)


def _temporary_directories() -> list[str]:
    """Unlike tempfile's own list, this does not end in the working directory."""
    return list(dict.fromkeys(filter(None, (os.environ.get("TMPDIR"), "/tmp", SHARED_MEMORY))))


def _private_directories(create: bool) -> Iterator[str]:
    for parent in _temporary_directories():
        path = os.path.join(os.path.abspath(parent), f"triton-cache-{os.geteuid()}")
        private = False
        with oserrors.suppressed():
            if create and os.path.isdir(parent):
                os.makedirs(path, mode=0o700, exist_ok=True)
            private = _is_private(path)
        if private:
            yield path
    # Other users may have taken every lasting name.
    if create or _process_directory.cache_info().currsize:
        yield _process_directory().name


def _is_private(path: str) -> bool:
    """Whether no other user can write to the directory, or put another in its place. A cache holds code that is run."""
    directory, parent = os.lstat(path), os.stat(os.path.dirname(path))
    replaceable = parent.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not parent.st_mode & stat.S_ISVTX
    owned = stat.S_ISDIR(directory.st_mode) and directory.st_uid == os.geteuid()
    return owned and not directory.st_mode & 0o077 and not replaceable


@functools.cache
def _process_directory() -> "TemporaryDirectory[str]":
    import tempfile

    for parent in _temporary_directories():
        with oserrors.suppressed():
            return tempfile.TemporaryDirectory(prefix="triton-cache-", dir=parent, ignore_cleanup_errors=True)
    raise FileNotFoundError("no temporary directory can be written")
