"""Keeps threads and processes that share a cache from compiling one kernel at the same time.

A claim is a POSIX lock on a file. The system drops it when its process dies, a forked child does not inherit it,
and NFS honours it. It only saves work: an entry is safe without one, so whatever goes wrong, the compilation goes on.
"""

import contextlib
import errno
import fcntl
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from triton._forge import oserrors

Result = TypeVar("Result")

LOCK = "lock"  # upstream's name for the file, which it never uses
POLL_SECONDS = 0.02
# A holder may be alive and still never finish, where we cannot see that it is stopped: on another host, for one.
QUIET_SECONDS, PATIENCE_SECONDS = 5.0, 120.0

# How this thread passes the time while another holds the claim.
pause: ContextVar[Callable[[float], None]] = ContextVar("pause", default=time.sleep)

# POSIX locks do not tell the threads of one process apart. A child's keys differ from those that it inherits.
_holders: dict[tuple[int, str], int] = {}


def compiling(compile_once: Callable[..., Result], *arguments: object) -> Result:
    """Calls it with a stack for its claim. A hit takes no claim, so it is tried again if its files were just pruned."""
    try:
        with contextlib.ExitStack() as stack:
            return compile_once(stack, *arguments)
    except FileNotFoundError as error:
        from triton._forge.cache import usage

        if not usage.KEY.fullmatch(Path(str(error.filename)).parent.name):
            raise
    with contextlib.ExitStack() as stack:
        return compile_once(stack, *arguments)


@contextlib.contextmanager
def claim(manager: Any, name: str) -> Iterator[dict[str, str]]:
    """Waits its turn to make the group `name`. Gives that group if it was made meanwhile, and else an empty one."""
    path = getattr(manager, "lock_path", None)
    if path is None:  # a remote cache, or a manager of the user's own
        yield {}
        return
    with held(path):
        yield manager.get_group(name) or {}


@contextlib.contextmanager
def held(path: str) -> Iterator[None]:
    start = time.monotonic()
    with contextlib.ExitStack() as stack:
        while (waited := time.monotonic() - start) < PATIENCE_SECONDS:
            with oserrors.suppressed():  # the entry may have been pruned
                os.makedirs(os.path.dirname(path), exist_ok=True)
            if _try(path, stack) or _is_stopped(holder := _holder(path)):
                break
            if waited > QUIET_SECONDS:
                _say_what_is_awaited(path, holder)
            pause.get()(POLL_SECONDS)
        yield


@contextlib.contextmanager
def if_free(path: str) -> Iterator[bool]:
    """Holds the claim, and gives True, unless another does."""
    with contextlib.ExitStack() as stack:
        yield _try(path, stack)


def _try(path: str, stack: contextlib.ExitStack) -> bool:
    """False if another holds the claim. Otherwise `stack` holds it, where the file system allows."""
    key, me = (os.getpid(), os.path.realpath(path)), threading.get_ident()
    if _holders.get(key) == me:
        return True
    with contextlib.ExitStack() as attempt:
        if _holders.setdefault(key, me) != me:
            return False
        attempt.callback(_holders.pop, key)
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
        except OSError as error:
            if oserrors.is_from_a_handler(error):
                raise
            stack.push(attempt.pop_all())
            return True
        attempt.callback(os.close, descriptor)
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not os.path.samestat(os.fstat(descriptor), os.stat(path)):
                return False
        except OSError as error:
            if oserrors.is_from_a_handler(error):
                raise
            # The last two: the holder removed the file between our opening it and locking it.
            if error.errno in (errno.EAGAIN, errno.EACCES, errno.ENOENT, errno.ESTALE):
                return False
        attempt.callback(_remove, path)
        with oserrors.suppressed():
            os.ftruncate(descriptor, os.write(descriptor, f"process {os.getpid()} on {os.uname().nodename}".encode()))
        stack.push(attempt.pop_all())
    return True


def _holder(path: str) -> str:
    # Closing any descriptor of a file drops the process's lock on it, so one that a thread here holds is not read.
    if (os.getpid(), os.path.realpath(path)) in _holders:
        return "another thread"
    with oserrors.suppressed(), open(path, errors="replace") as file:
        if holder := file.read(100):
            return holder
    return "another process"


def _is_stopped(holder: str) -> bool:
    """As by Ctrl-Z, or in a debugger."""
    if here := re.fullmatch(rf"process (\d+) on {re.escape(os.uname().nodename)}", holder):
        with oserrors.suppressed():
            return Path(f"/proc/{here[1]}/stat").read_bytes().rpartition(b") ")[2].startswith((b"T", b"t"))
    return False


def _say_what_is_awaited(path: str, holder: str) -> None:
    from triton._forge import notices

    notices.warn_once(
        f"Triton waits for {holder}, which is compiling the same kernel into {os.path.dirname(path)}. "
        f"After {PATIENCE_SECONDS:.0f} s it will compile the kernel itself."
    )


def _remove(path: str) -> None:
    with oserrors.suppressed():
        os.remove(path)
