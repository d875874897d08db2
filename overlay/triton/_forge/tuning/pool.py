"""The caller's end of the server that runs the workers. It starts no thread, and changes no signal's handling."""

import itertools
import os
import pickle
import shutil
import subprocess
import sys
import weakref
from pathlib import Path

from triton._forge import assembler, heap, oserrors, record
from triton._forge.tuning import worker

POLL_SECONDS = 0.004
QUEUE = "queue"
# The first fork makes the server no child of the program, which may count on `os.wait` to see only its own.
# The program's directories come after the standard library, and nothing of them but Triton is imported.
BOOT = """
import os, sys
if os.fork(): os._exit(0)
sys.path[:] = [*filter(None, sys.path), *sys.argv[3:]]
sys.modules["torch"] = None
from triton._forge.tuning import server
server.serve(server.Path(sys.argv[1]), int(sys.argv[2]))
"""

_numbers = itertools.count()
_servers: list["Server"] = []  # the last is in use


class Server:
    def __init__(self, root: Path) -> None:
        self._root, self.was_ready = root, False
        self._ends: list[int] = []
        self.close = weakref.finalize(self, _close, self._ends, root, os.getpid())
        (root / QUEUE).mkdir()
        self._ends += (*os.pipe(), *os.pipe())
        paths = [os.path.dirname(record.ROOT), *(os.path.abspath(path) for path in sys.path if isinstance(path, str))]
        flags = "-SBc" if sys.dont_write_bytecode else "-Sc"
        with heap.preloading({**os.environ, "PYTHONPATH": "", "TRITON_BACKENDS_IN_TREE": "1"}) as with_our_heap:
            self.starter = subprocess.Popen(
                [sys.executable, flags, BOOT, root, str(os.getpid()), *paths],
                stdin=self._ends[0],
                stdout=self._ends[3],
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the program, which withdraws its requests
                **with_our_heap,
            )
        os.close(self._ends.pop())
        os.close(self._ends.pop(0))
        os.set_blocking(self._ends[1], False)

    def is_alive(self) -> bool:
        """It writes one word when it is ready, and its output ends with it."""
        with oserrors.suppressed():
            while self.close.alive and os.read(self._ends[1], 8):
                self.was_ready = True
            return False
        return self.close.alive

    def is_ready(self) -> bool:
        return self.is_alive() and self.was_ready

    def stay(self) -> bool:
        """Starts its idle time anew. False if it has left."""
        with oserrors.suppressed():
            os.utime(self._root / QUEUE)
            return self.is_alive()
        return False

    def submit(self, name: str, request: worker.Request) -> None:
        """A request that cannot be written counts as finished, with no result."""
        with oserrors.suppressed():
            (self._root / name).mkdir()
            (draft := self._root / name / "request").write_bytes(pickle.dumps(request))
            draft.rename(self._root / QUEUE / name)

    def unfinished(self) -> set[str]:
        with oserrors.suppressed():
            return set(os.listdir(self._root / QUEUE) if self.is_alive() else ())
        return set()

    def result(self, name: str) -> worker.Result | None:
        with oserrors.suppressed():
            result: worker.Result = pickle.loads((self._root / name / worker.RESULT).read_bytes())
            return result
        return None

    def withdraw(self, name: str) -> None:
        with oserrors.suppressed():
            (self._root / QUEUE / name).unlink()
        shutil.rmtree(self._root / name, ignore_errors=True)


def new_name(workers: int) -> str:
    """A request's name holds its place in the queue, and how many workers may run when it starts."""
    return f"{next(_numbers):012}-{workers}"


def server() -> Server | None:
    """This process's server, which is started if need be. None where there can be none."""
    if _servers and _servers[-1].stay():
        return _servers[-1]
    # The executable of a frozen program, or of one that embeds Python, is the program itself.
    is_python = not getattr(sys, "frozen", False) and os.path.basename(sys.executable or "").startswith("python")
    # One that ended before it was ready would do so again.
    if is_python and all(each.is_alive() or each.was_ready for each in _servers):
        with oserrors.suppressed():
            _servers[:] = [Server(Path(assembler.new_directory()))]
            return _servers[-1]
    return None


def _close(ends: list[int], root: Path, owner: int) -> None:
    for end in ends:
        os.close(end)
    if os.getpid() == owner:
        shutil.rmtree(root, ignore_errors=True)


def _forget() -> None:
    while _servers:
        _servers.pop().close()


os.register_at_fork(after_in_child=_forget)
