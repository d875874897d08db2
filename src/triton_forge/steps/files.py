"""Reading, hashing and replacing files so that a killed or concurrent run leaves nothing half-written."""

import codecs
import contextlib
import errno
import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from triton_forge.steps.errors import ForgeError

CHUNK = 1 << 20
# 1980-01-01, the earliest time that a zip file can hold. Every time stamp in a package is this one.
EPOCH = 315532800


def read_text(path: Path, limit: int) -> str:
    """A text file as editors save it: any line ending, with or without a byte order mark."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise ForgeError(f"cannot read {path}: {error.strerror}", "restore the file, or correct the path") from None
    if len(data) > limit:
        raise ForgeError(f"{path} is larger than the limit of {limit:,} bytes", "check that it is the right file")
    try:
        text = data.decode("utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise ForgeError(f"{path} is not UTF-8 text (byte {error.start})", "save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            digest.update(chunk)
    return digest.hexdigest()


def files_under(folder: Path) -> list[Path]:
    """Every file, in an order that does not depend on the file system."""
    return sorted(path for path in folder.rglob("*") if path.is_file())


@contextlib.contextmanager
def locked(path: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Holds `path` against other processes. The kernel lets go when the holder dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """A temporary folder in `parent`. Those that killed runs left there are swept first."""
    parent.mkdir(parents=True, exist_ok=True)
    # Locking the parent keeps a sweep from seeing a folder that is made but not yet held.
    with held(parent, fcntl.LOCK_EX):
        for leftover in parent.glob(".tmp-*"):
            with contextlib.suppress(OSError), held(leftover, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(leftover)
        folder = Path(tempfile.mkdtemp(prefix=".tmp-", dir=parent))
        holder = contextlib.ExitStack()
        holder.enter_context(held(folder, fcntl.LOCK_EX))
    with holder:
        try:
            (folder / "work").mkdir()  # not the held folder itself, in which a second scratch would wait for ever
            yield folder / "work"
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def held(folder: Path, mode: int) -> Iterator[None]:
    """A lock of this flock mode on a folder itself."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write, which becomes `path` only if the block ends well."""
    with scratch(path.parent) as folder:
        draft = folder / path.name
        yield draft
        draft.replace(path)


@contextlib.contextmanager
def naming_a_full_disk(directory: Path, setting: str) -> Iterator[None]:
    """For a block that writes into `directory`, which `setting` chose. A failed write names no path, or the source."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        fix = f"free some space there, or choose another place with {setting}; nothing was left half-written"
        raise ForgeError(f"{error.strerror}: the disk of {directory} is full", fix) from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def link_or_copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, destination)
    except OSError:
        shutil.copyfile(source, destination)
