"""Builds device.cpp, once for each PyTorch, and loads it."""

import ctypes
import fcntl
import functools
import hashlib
import os
import subprocess
import sys
from pathlib import Path

import torch

from triton_apple.stand_in import build

SOURCE = Path(__file__).with_name("device.cpp")


@functools.cache
def library():
    digest = hashlib.sha256(SOURCE.read_bytes() + f"{torch.__version__} {torch.__config__.show()}".encode())
    directory = Path(os.environ["TRITON_MPS_CPU_CACHE_DIR"])
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"simulated-mps-{digest.hexdigest()[:16]}.so"
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            _compile(path.with_suffix(".partial"))
            path.with_suffix(".partial").rename(path)
    loaded = ctypes.CDLL(str(path))
    loaded.contents.argtypes, loaded.contents.restype = [ctypes.c_void_p], ctypes.c_void_p
    return loaded


def _compile(output):
    package = Path(torch.__file__).parent
    # A wheel keeps PyTorch's headers in the package, and conda in the prefix.
    headers = [f"-I{package / 'include'}", f"-I{Path(sys.prefix, 'include')}"]
    libraries = [f"-L{package / 'lib'}", "-lc10", "-ltorch_cpu"]
    flags = ["-std=c++20", "-O0", "-shared", "-fPIC", "-s"]
    subprocess.run([*build.find_compiler(), *flags, *headers, SOURCE, *libraries, "-o", output], check=True)
