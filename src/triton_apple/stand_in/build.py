"""Compiles C++ into shared libraries, which are kept by the hash of all that went into them."""

import atexit
import contextlib
import ctypes
import functools
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from triton_apple.errors import MPSError

HERE = Path(__file__).parent
FLAGS = ("-std=c++17", "-shared", "-fPIC", "-pipe", "-w", "-fno-exceptions", "-fno-rtti", "-fvisibility=hidden")
# Metal's rules, where C++ leaves the choice to the compiler.
SEMANTICS = ("-fwrapv", "-fsigned-char", "-fno-strict-aliasing", "-ffp-contract=off")
# A large frame must touch the guard page rather than jump over it. Apple's compiler always sees to that.
STACK_PROBES = () if sys.platform == "darwin" else ("-fstack-clash-protection",)
KERNEL_FLAGS = (
    "-O0",
    "-fsingle-precision-constant",
    "-fno-threadsafe-statics",
    "-fno-asynchronous-unwind-tables",
    *STACK_PROBES,
)
# Reading the C++ library would double the linker's time. The process has already loaded the C libraries.
KERNEL_LIBRARIES = () if sys.platform == "darwin" else ("-nostdlib", "-lgcc", "-lm", "-s")
# Left behind by another environment's compilers, they would mix its headers and libraries into ours.
SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX")


def find_compiler() -> list[str]:
    """This environment's own compiler, which needs no activation; failing that, $CXX or one on the PATH."""
    if (own := Path(sys.executable).with_name(f"{os.uname().machine}-conda-linux-gnu-g++")).is_file():
        return [str(own)]
    named = os.environ.get("CXX", "")
    for command in ([named], named.split(), ["g++"], ["clang++"], ["c++"]):
        if command and (found := shutil.which(command[0])):
            return [found, *command[1:]]
    raise MPSError("running Metal source on the CPU needs a C++ compiler", "conda install -c conda-forge gxx")


@functools.cache
def scheduler() -> ctypes.CDLL:
    return _library({"main.cpp": '#include "scheduler.cpp"\n'}, ("-O2", "-pthread", "-I", str(HERE)))


@functools.cache
def race_detector() -> ctypes.CDLL:
    return _library({"main.cpp": '#include "races.cpp"\n'}, ("-O2", "-I", str(HERE)))


def kernels(source: str, main: str) -> ctypes.CDLL:
    """`main` includes `source` as shader.metal."""
    extra = shlex.split(os.environ.get("TRITON_MPS_CPU_FLAGS", ""))
    flags = (*KERNEL_FLAGS, "-I", str(HERE / "include"), *KERNEL_LIBRARIES, *extra)
    return _library({"shader.metal": source, "main.cpp": main}, flags)


def _library(files: Mapping[str, str], flags: Sequence[str]) -> ctypes.CDLL:
    compiler = find_compiler()
    command = [*compiler, "main.cpp", *FLAGS, *SEMANTICS, *flags, "-o", "library.so"]
    # Where this package lies changes nothing that is compiled.
    recipe = [word for word in command if not word.startswith(str(HERE))]
    inputs = (recipe, files, os.stat(compiler[0]).st_mtime_ns, os.uname().machine, _own_digest())
    path = _cache_directory() / f"{hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]}.so"
    with contextlib.suppress(OSError):  # missing or damaged
        return ctypes.CDLL(str(path))
    environment = {name: value for name, value in os.environ.items() if name not in SEARCH_PATHS}
    with tempfile.TemporaryDirectory(dir=path.parent) as directory:
        for name, text in files.items():
            Path(directory, name).write_text(text, encoding="utf-8")
        done = subprocess.run(command, cwd=directory, env=environment, capture_output=True, errors="replace")
        if done.returncode != 0:
            raise SyntaxError(f"the CPU stand-in cannot compile this source with {compiler[0]}:\n{done.stderr}")
        Path(directory, "library.so").replace(path)
    return ctypes.CDLL(str(path))


@functools.cache
def _own_digest() -> str:
    sources = sorted([*HERE.glob("*.h"), *HERE.glob("*.cpp"), *HERE.glob("include/*")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _cache_directory() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    directory = Path(os.environ.get("TRITON_MPS_CPU_CACHE_DIR") or os.path.join(caches, "triton-apple"))
    if not str(directory).startswith("~"):  # as it does when the user has no home
        with contextlib.suppress(OSError):
            directory.mkdir(parents=True, exist_ok=True)
            if os.access(directory, os.W_OK):
                return directory.absolute()
    return _temporary_directory()


@functools.cache
def _temporary_directory() -> Path:
    directory = tempfile.mkdtemp(prefix="triton-apple-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return Path(directory)
