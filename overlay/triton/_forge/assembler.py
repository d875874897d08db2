"""Finds room for ptxas, which reports success after a short write."""

import errno
import os
import shutil
import struct
import tempfile
from collections.abc import Callable

from triton._forge import oserrors

# Python's own choices but for the working directory, which is the user's.
TEMPORARY_VARIABLES = ("TMPDIR", "TEMP", "TMP")
TEMPORARY_DIRECTORIES = ("/tmp", "/var/tmp", "/dev/shm")
# For the PTX, the log and a cubin, which holds the PTX again as line information.
ROOM_PER_PTX_BYTE = 8
NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
# The offsets of the program and section header tables, and the size and number of each one's entries.
ELF_TABLES = struct.Struct("<32xQQ6xHHHH2x")


def is_whole(cubin: bytes) -> bool:
    """ptxas writes the tables last."""
    if len(cubin) < ELF_TABLES.size:
        return False
    programs, sections, program_size, program_count, section_size, section_count = ELF_TABLES.unpack_from(cubin)
    return bool(len(cubin) >= max(programs + program_size * program_count, sections + section_size * section_count))


def _directories() -> list[str]:
    pythons = tempfile.tempdir
    with oserrors.suppressed():
        if pythons and os.path.samefile(pythons, os.curdir):  # its last resort, if anything has asked it
            pythons = None
    chosen = (pythons, *map(os.environ.get, TEMPORARY_VARIABLES))
    return list(dict.fromkeys(filter(None, (*chosen, *TEMPORARY_DIRECTORIES))))


def _private_directory(parent: str, needed: int) -> str:
    usage = shutil.disk_usage(parent)
    if usage.total and usage.free < needed:  # some file systems report no size at all
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return os.path.abspath(tempfile.mkdtemp(prefix="triton-", dir=parent))


def new_directory() -> str:
    """A private one, in the first temporary directory that takes it."""
    for parent in _directories():
        with oserrors.suppressed():
            return _private_directory(parent, 1)
    raise OSError(errno.ENOENT, "no temporary directory can be written")


def with_room(ptx: str, assemble: Callable[[str], bytes]) -> bytes:
    """Calls `assemble` with one temporary directory after another, until it gives a whole cubin."""
    failures = []
    for parent in _directories():
        try:
            directory = _private_directory(parent, len(ptx) * ROOM_PER_PTX_BYTE)
        except OSError as error:
            if oserrors.is_from_a_handler(error):
                raise
            failures.append(f"{parent}: {error.strerror}")
            continue
        try:
            if is_whole(cubin := assemble(directory)):
                return cubin
            failures.append(f"{parent}: ptxas wrote only part of its output")
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            failures.append(f"{parent}: {error.strerror}")
            shutil.rmtree(directory, ignore_errors=True)
        finally:
            with oserrors.suppressed():  # PTX that ptxas rejected stays, for the command in upstream's error
                os.rmdir(directory)
    raise OSError(
        f"Triton has no temporary directory in which ptxas can work ({'; '.join(failures)}). "
        "Free some space, or set TMPDIR to a directory that has some."
    )
