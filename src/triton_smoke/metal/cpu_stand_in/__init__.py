"""A stand-in for the Apple GPU: compiles unedited MSL as C++, and runs it on NumPy arrays.

It checks the numbers that the source gives. It cannot show that Apple's compiler accepts that source.
"""

import ctypes
import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from triton_smoke.errors import SmokeError

HEADERS = Path(__file__).parent
MAX_THREADS = 1024
FLAGS = ("-std=c++17", "-O1", "-shared", "-fPIC", "-fno-exceptions", "-w")
# Generated code counts on these; Arm's `char` is otherwise unsigned.
METAL_SEMANTICS = ("-fwrapv", "-fsigned-char", "-fno-strict-aliasing")
# Left behind by another environment's compilers, they would mix its headers and libraries into ours.
SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX")
KERNEL = re.compile(r"\bkernel\s+void\s+(\w+)\s*\((.*?)\)\s*\{", re.DOTALL)
ATTRIBUTE = re.compile(r"\[\[\s*(\w+)(?:\((\d+)\))?\s*\]\]")
SHARED_VARIABLE = re.compile(r"\bthreadgroup\s[\w\s]+[\[;,]")

Extent = int | Sequence[int]


def find_compiler() -> list[str]:
    """This environment's own compiler, which needs no activation; failing that, $CXX or one on the PATH."""
    if (own := Path(sys.executable).with_name(f"{os.uname().machine}-conda-linux-gnu-g++")).is_file():
        return [str(own)]
    named = os.environ.get("CXX", "")
    for command in ([named], named.split(), ["g++"], ["clang++"], ["c++"]):
        if command and (found := shutil.which(command[0])):
            return [found, *command[1:]]
    raise SmokeError("running Metal source on the CPU needs a C++ compiler", "conda install -c conda-forge gxx")


def upload(array: NDArray[Any]) -> NDArray[Any]:
    return array.copy()


def download(buffer: NDArray[Any]) -> NDArray[Any]:
    return buffer


def compile_shader(source: str) -> SimpleNamespace:
    """Like torch.mps.compile_shader: each kernel is an attribute, and bad source is a SyntaxError."""
    kernels = {name: ATTRIBUTE.findall(parameters) for name, parameters in KERNEL.findall(source)}
    environment = {name: value for name, value in os.environ.items() if name not in SEARCH_PATHS}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "shader.metal").write_text(source, encoding="utf-8")
        (folder / "main.cpp").write_text(_main(source, kernels))
        command = [*find_compiler(), *FLAGS, *METAL_SEMANTICS, "-I", str(HEADERS), "main.cpp", "-o", "shader.so"]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, errors="replace")
        if done.returncode != 0:
            raise SyntaxError(f"the CPU stand-in cannot compile this source with {command[0]}:\n{done.stderr}")
        library = ctypes.CDLL(str(folder / "shader.so"))
    calls = {}
    for name, attributes in kernels.items():
        buffers = max((int(index) + 1 for _, index in attributes if index), default=0)
        calls[name] = functools.partial(_dispatch, library[f"dispatch_{name}"], buffers)
    return SimpleNamespace(**calls)


def _main(source: str, kernels: dict[str, list[tuple[str, str]]]) -> str:
    lines = [
        f"#define STAND_IN_STORAGE_{number} {'static' if SHARED_VARIABLE.search(line) else ''}"
        for number, line in enumerate(source.split("\n"), 1)
        if "threadgroup" in line
    ]
    lines += ["#include <metal_stdlib>", '#include "shader.metal"']
    for name, attributes in kernels.items():
        arguments = ", ".join(
            f"stand_in::Buffer{{stand_in::buffers[{index}]}}" if index else f"stand_in::{attribute}()"
            for attribute, index in attributes
        )
        lines += [
            f'extern "C" void dispatch_{name}(void **buffers, uint x, uint y, uint z, uint size) {{',
            "  stand_in::buffers = buffers;",
            f"  stand_in::dispatch([] {{ ::{name}({arguments}); }}, {{x, y, z}}, size);",
            "}",
        ]
    return "\n".join(lines) + "\n"


def _dispatch(entry: Callable[..., object], buffers: int, *arguments: Any, threads: Extent, group_size: Extent) -> None:
    (x, y, z), (size, *rest) = _three(threads), _three(group_size)
    if rest != [1, 1] or not 0 < size <= MAX_THREADS or x % size:
        raise ValueError(f"need whole one-dimensional groups of up to {MAX_THREADS}, not {threads} in {group_size}")
    if len(arguments) < buffers:
        raise TypeError(f"the kernel takes {buffers} arguments, not {len(arguments)}")
    bound = [_bind(argument) for argument in arguments]
    entry((ctypes.c_void_p * len(bound))(*(array.ctypes.data for array in bound)), x // size, y, z, size)


def _three(extent: Extent) -> list[int]:
    return [*([extent] if isinstance(extent, int) else extent), 1, 1][:3]


def _bind(argument: Any) -> NDArray[Any]:
    """PyTorch passes every float as 32 bits and every int as 64, whatever the kernel declares."""
    if isinstance(argument, np.ndarray):
        return argument
    if isinstance(argument, int | float):
        return np.array(argument, np.int64 if isinstance(argument, int) else np.float32)
    raise TypeError(f"cannot pass a {type(argument).__name__} to a kernel")
