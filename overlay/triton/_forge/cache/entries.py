"""Reads and writes the files of one cache entry: the directory `<cache>/<key>`."""

import contextlib
import functools
import os
from collections.abc import Iterator

from triton._forge import oserrors
from triton._forge.cache import places

# The fallback may be in memory, and nobody thinks of clearing it.
FALLBACK_BYTES = 512 * 10**6


def located(cache: str) -> str:
    """`cache`, or its fallback if it lies in a home directory that cannot be worked out, which Python leaves as `~`."""
    if not os.fspath(cache).startswith("~/") or os.path.expanduser("~") != "~":
        return cache
    fallback = next(places.fallback_caches(f"/{cache}", create=True))
    _begin_fallback(cache, fallback, "HOME is not set, and this user has no account")
    return fallback


def prepare(cache: str, key: str) -> str:
    """The entry's directory. It need not be possible to create it."""
    entry = os.path.join(located(cache), key)
    with oserrors.suppressed():
        os.makedirs(entry, exist_ok=True)
    return entry


def copies(entry: str, name: str) -> Iterator[str]:
    """Each readable file `name` of this entry: in the cache, in its fallback, then in the read-only caches."""
    return (path for directory in _directories(entry) if _is_readable(path := os.path.join(directory, name)))


def find(entry: str, name: str) -> str | None:
    """The copy that was stored last, or else a read-only one."""
    stored = [path for own in (entry, *_fallbacks(entry)) if _is_readable(path := os.path.join(own, name))]
    with contextlib.suppress(FileNotFoundError):  # pruned this moment
        return max(stored, key=os.path.getmtime) if stored else next(copies(entry, name), None)
    return None


def store(entry: str, name: str, data: bytes | str) -> str:
    """Stores a whole file or none, in the fallback if need be, and returns its path."""
    try:
        return _write(entry, name, data)
    except OSError as refusal:
        if oserrors.is_from_a_handler(refusal):
            raise
        cache, key = os.path.split(entry)
        with oserrors.suppressed():
            for fallback in places.fallback_caches(cache, create=True):
                with oserrors.suppressed():
                    path = _write(os.path.join(fallback, key), name, data)
                    _begin_fallback(cache, fallback, refusal.strerror)
                    return path
        raise


def _directories(entry: str) -> Iterator[str]:
    yield entry
    yield from _fallbacks(entry)
    for cache in places.read_only_caches():
        yield os.path.join(cache, os.path.basename(entry))


def _fallbacks(entry: str) -> Iterator[str]:
    """A fallback counts only while the cache cannot take what it holds. So deleting the cache does clear it."""
    cache, key = os.path.split(entry)
    for fallback in places.fallback_caches(cache):
        directory = os.path.join(fallback, key)
        size = None
        with oserrors.suppressed():
            size = sum(file.stat().st_size for file in os.scandir(directory))
        if size is not None and not _has_room(entry, size):
            yield directory


def _has_room(entry: str, size: int) -> bool:
    """Only a write tells of quotas and of network disks."""
    with oserrors.suppressed():
        with _draft(entry) as path, open(path, "wb") as probe:
            probe.write(os.urandom(size))  # zeros would take no room on a disk that compresses
        return True
    return False


def _is_readable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)


def _write(directory: str, name: str, data: bytes | str) -> str:
    path = os.path.join(directory, name)
    clear_the_way(directory, path)
    with _draft(directory) as draft:
        with open(draft, "wb" if isinstance(data, bytes) else "w") as file:
            file.write(data)
        os.replace(draft, path)
    return path


def clear_the_way(directory: str, path: str) -> None:
    """A stray file in an entry's place, or a directory in a file's, would make that entry a miss for good."""
    with oserrors.suppressed():
        if os.path.isfile(directory):
            os.remove(directory)
        elif os.path.isdir(path):
            os.rmdir(path)


@contextlib.contextmanager
def _draft(directory: str) -> Iterator[str]:
    """A file, where upstream makes a directory: on a network disk, `rmdir` fails at random with EBUSY."""
    os.makedirs(directory, exist_ok=True)
    path = os.path.join(directory, f"tmp.pid_{os.getpid()}_{os.urandom(16).hex()}")
    try:
        yield path
    finally:
        with oserrors.suppressed():
            os.remove(path)


@functools.cache
def _begin_fallback(cache: str, fallback: str, reason: str | None) -> None:
    from triton._forge import notices
    from triton._forge.cache import usage

    notices.warn_once(
        f"Triton cannot write to its cache {cache} ({reason}), and uses {fallback}. "
        "Set TRITON_CACHE_DIR to a writable directory to choose the place."
    )
    usage.remove(usage.beyond(usage.survey(fallback), FALLBACK_BYTES))
