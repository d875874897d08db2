"""Where and with which variables the processes that import Triton run."""

import contextlib
import os
import signal
import sys
import tempfile
from collections.abc import Iterator, Mapping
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


def environment(inherited: Mapping[str, str], scratch: Path) -> dict[str, str]:
    kept = {name: value for name, value in inherited.items() if not name.startswith(IGNORED_PREFIXES)}
    return kept | {
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        # A launcher may have extended sys.path in this process alone, as Nix's do.
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "TMPDIR": str(scratch),
        "TRITON_CACHE_DIR": str(scratch / "cache"),
        "TRITON_HOME": str(scratch),
    }


def ending(status: int) -> str:
    return f"crashed ({signal.strsignal(-status)})" if status < 0 else f"stopped with exit status {status}"
