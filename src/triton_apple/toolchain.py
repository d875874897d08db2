"""Apple's Metal compiler, which comes with Xcode. Kernels run without it: PyTorch has macOS compile their source."""

import functools
import os
import platform
import subprocess
import tempfile
from pathlib import Path

from triton_apple.errors import MPSError

XCRUN = ("xcrun", "-sdk", "macosx")
# The oldest system that we support, and the math mode in which PyTorch compiles source.
FLAGS = ("-std=metal3.1", "-mmacosx-version-min=14.0", "-fno-fast-math", "-w")
QUERY_SECONDS = 30
COMPILE_SECONDS = 300
# Conda's compilers and Nix's shells set these for their own tools.
FOREIGN = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "SDKROOT", "MACOSX_DEPLOYMENT_TARGET")


@functools.cache
def version() -> str | None:
    """What the compiler says of itself, or None where there is none that works."""
    if platform.system() != "Darwin":
        return None
    try:
        # With no developer tools at all, xcrun would open the installer's window.
        _run("xcode-select", "-p", timeout=QUERY_SECONDS)
        return _run(*XCRUN, "metal", "--version", timeout=QUERY_SECONDS).partition("\n")[0]
    except (OSError, subprocess.SubprocessError):
        return None


def compile_library(source: str) -> bytes:
    with tempfile.TemporaryDirectory() as directory:
        text, air, library = (os.path.join(directory, f"kernel.{suffix}") for suffix in ("metal", "air", "metallib"))
        Path(text).write_text(source, encoding="ascii")
        try:
            _run(*XCRUN, "metal", *FLAGS, "-c", text, "-o", air, timeout=COMPILE_SECONDS)
            _run(*XCRUN, "metallib", air, "-o", library, timeout=COMPILE_SECONDS)
        except subprocess.CalledProcessError as error:
            raise rejection(error.stderr) from None
        except subprocess.TimeoutExpired:
            raise rejection(f"Xcode's compiler had not finished after {COMPILE_SECONDS} s") from None
        return Path(library).read_bytes()


def rejection(message: str) -> MPSError:
    fix = "report it to triton-forge with the kernel; TRITON_MPS_PLAIN=1 writes simpler source, which may compile"
    return MPSError(f"Metal shader compilation failed:\n{message.rstrip()}", fix)


def _run(*command: str, timeout: float) -> str:
    environment = {name: text for name, text in os.environ.items() if name not in FOREIGN and "DYLD_" not in name}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace", timeout=timeout, check=True
    ).stdout
