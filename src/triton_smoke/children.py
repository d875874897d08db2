"""Child processes, in which all that may crash or hang runs: Triton, and the GPU's driver."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from triton_smoke.errors import SmokeError

# These would change what the tests do, or send files to the user's folders. Variables that name a tool or the
# driver (TRITON_PTXAS_PATH, LD_LIBRARY_PATH, QEMU_*) are part of the installation under test, and stay.
IGNORED_PREFIXES = (
    "FILECHECK_",
    "LIT_",
    "PYTEST_",
    "PYTHONINSPECT",
    "PYTHONOPTIMIZE",
    "PYTHONWARNINGS",
    "TRITON_CACHE_",
    "TRITON_DEFAULT_BACKEND",
    "TRITON_DUMP_DIR",
    "TRITON_INTERPRET",
    "TRITON_KERNEL_",
    "TRITON_OVERRIDE_",
    "TRITON_REMOTE_CACHE_",
    "TRITON_STORE_BINARY_ONLY",
)


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    try:
        folder = tempfile.TemporaryDirectory(prefix="triton-smoke-", ignore_cleanup_errors=True)
    except OSError as error:
        raise SmokeError(f"cannot make a temporary folder: {error}", "set TMPDIR to a writable folder") from error
    with folder as name:
        yield Path(name).absolute()


def with_this_python(inherited: Mapping[str, str]) -> dict[str, str]:
    # A launcher may have extended sys.path in this process alone, as Nix's do.
    return {**inherited, "PYTHONDONTWRITEBYTECODE": "1", "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


def environment(inherited: Mapping[str, str], scratch: Path) -> dict[str, str]:
    kept = {name: value for name, value in inherited.items() if not name.startswith(IGNORED_PREFIXES)}
    return with_this_python(kept) | {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "TMPDIR": str(scratch),
        "TRITON_CACHE_DIR": str(scratch / "cache"),
        "TRITON_HOME": str(scratch),
    }


def ending(status: int) -> str:
    return f"crashed ({signal.strsignal(-status)})" if status < 0 else f"stopped with exit status {status}"


def python(code: str) -> list[str]:
    """The command that runs `code`. Plain `-c` would import from the working folder, which may hold a `triton`."""
    return [sys.executable, "-c", f"import sys; sys.path = [entry for entry in sys.path if entry]; {code}"]


@dataclass(frozen=True)
class Answer:
    output: str = ""
    failure: str = ""  # such as "crashed (Segmentation fault)"; empty on success
    timed_out: bool = False


def ask(command: Sequence[str], seconds: float) -> Answer:
    """Runs a program for its output, and is back in `seconds` whatever the program does."""
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=with_this_python(os.environ)
        )
    except OSError as error:
        return Answer(failure=f"cannot start ({error.strerror})")
    try:
        output, errors = (text.decode(errors="replace").strip() for text in process.communicate(timeout=seconds))
    except subprocess.TimeoutExpired:
        process.kill()  # and do not wait: a process that is stuck in a driver outlives SIGKILL
        return Answer(failure=f"did not answer within {seconds:.3g} s", timed_out=True)
    if process.returncode == 0:
        return Answer(output)
    return Answer(output, ": ".join([ending(process.returncode), *errors.splitlines()[-1:]]))
