"""The process that imports Triton once, and forks a worker for each request in its queue.

The queue is a directory. A request's file is there for as long as it is wanted and unfinished, so the caller removes
it to have the worker killed. The server ends when its standard input does, which only the caller holds open.
"""

import contextlib
import os
import pickle
import resource
import select
import shutil
import signal
import sys
import time
from pathlib import Path

from triton._C.libtriton import llvm
from triton._forge.tuning import worker
from triton._forge.tuning.pool import POLL_SECONDS, QUEUE
from triton.runtime.cache import triton_key

IDLE_SECONDS, IDLE_POLL_SECONDS = 10.0, 0.02


def serve(root: Path, caller: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the caller meets a crash again, and leaves its own core file
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    triton_key()  # once, for all workers
    llvm.init_targets()
    running: dict[str, int] = {}
    changed, idle_since = 0, 0.0
    try:
        os.write(1, b"ready")
        while not select.select([0], [], [], POLL_SECONDS if running else IDLE_POLL_SECONDS)[0]:
            os.kill(caller, 0)  # a fork from native code may have inherited the other end of standard input
            _step(root, running)
            if changed != (changed := (root / QUEUE).stat().st_mtime_ns):
                idle_since = time.monotonic()
            if time.monotonic() - idle_since > IDLE_SECONDS and os.listdir(root) == [QUEUE]:
                return
    finally:
        for process in running.values():
            _kill(process)
        shutil.rmtree(root, ignore_errors=True)


def _step(root: Path, running: dict[str, int]) -> None:
    """Clears up after the workers that are done or not wanted, and starts others."""
    wanted = sorted(os.listdir(root / QUEUE))
    for name, process in list(running.items()):
        if name not in wanted or os.waitid(os.P_PID, process, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            _kill(running.pop(name))
            if not (root / name / worker.RESULT).exists():
                shutil.rmtree(root / name, ignore_errors=True)
            (root / QUEUE / name).unlink(missing_ok=True)
            wanted = [other for other in wanted if other != name]
    for name in wanted:
        if name not in running and len(running) < int(name.partition("-")[2]):
            running[name] = _fork(root, name)


def _fork(root: Path, name: str) -> int:
    """Each worker leads a process group, which its ptxas joins."""
    if process := os.fork():
        with contextlib.suppress(OSError):
            os.setpgid(process, process)
        return process
    try:
        os.setpgid(0, 0)
        worker.run(pickle.loads((root / QUEUE / name).read_bytes()), root / name)
        (root / QUEUE / name).unlink()
    finally:
        os._exit(0)


def _kill(process: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process, signal.SIGKILL)
    os.waitpid(process, 0)
