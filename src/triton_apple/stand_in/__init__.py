"""A stand-in for the Apple GPU: compiles MSL as C++, and runs it on arrays in host memory.

The source is unchanged, but for a guard on each store. This checks the numbers that it gives, and cannot show that
Apple's compiler accepts it.
"""

import _ctypes
import ctypes
import os
import re
import threading
import weakref
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from triton_apple.errors import KernelFault, MPSError
from triton_apple.stand_in import build, extents

MAX_THREADS = 1024
MAX_BUFFERS = 31
ORDERS = ("alternate", "forward", "reverse", "shuffle")  # as the scheduler numbers them
# A comment may quote anything, so the word counts only where no slash is before it on its line.
KERNEL = re.compile(r"^[^/\n]*?\bkernel\s+void\s+(\w+)\s*\((.*?)\)\s*\{", re.DOTALL | re.MULTILINE)
ATTRIBUTE = re.compile(r"\[\[\s*(\w+)(?:\((\d+)\))?\s*\]\]")
SHARED_VARIABLE = re.compile(r"\bthreadgroup\s[\w\s]+[\[;,]")
# As triton-apple writes each store to a tensor.
STORE = re.compile(r"^( *)(\*\(device \w+\*\).*?) = ", re.MULTILINE)

Extent = int | Sequence[int]

_one_launch_at_a_time = threading.Lock()


class Kernel:
    """Called as the kernels of torch.mps.compile_shader are, with NumPy arrays or CPU tensors for its buffers."""

    max_threads_per_threadgroup = MAX_THREADS

    def __init__(self, library: ctypes.CDLL, name: str, buffers: int, strict: bool) -> None:
        self.library, self._name, self._buffers, self._strict = library, name, buffers, strict
        self._entry = ctypes.byref(ctypes.c_char.in_dll(library, f"stand_in_kernel_{name}"))

    def __call__(self, *arguments: Any, threads: Extent, group_size: Extent) -> None:
        (x, y, z), (size, *rest) = _three(threads), _three(group_size)
        if rest != [1, 1] or not 0 < size <= MAX_THREADS or x % size:
            raise ValueError(f"need whole one-dimensional groups of up to {MAX_THREADS}, not {threads} in {group_size}")
        if len(arguments) < self._buffers:
            raise TypeError(f"the kernel takes {self._buffers} arguments, not {len(arguments)}")
        bound = [_bind(argument) for argument in arguments]
        buffers = (ctypes.c_void_p * len(bound))(*(ctypes.cast(buffer, ctypes.c_void_p) for buffer in bound))
        tensors = (each for each, address in zip(arguments, bound, strict=True) if isinstance(address, int))
        edges = [edge for each in tensors for edge in extents.of_storage(each) or extents.EVERYWHERE]
        writable = (ctypes.c_ulong * len(edges))(*edges), len(edges) // 2
        order, seed = _thread_order()
        how = self._strict, order, ctypes.c_ulong(seed)
        with _one_launch_at_a_time:
            launch = build.scheduler().stand_in_launch
            launch.restype = ctypes.c_char_p
            failure = launch(self._entry, buffers, *writable, x // size, y, z, size, *how)
        if failure:
            raise KernelFault(f"{self._name}: {failure.decode()}")


def compile_shader(source: str, strict: bool = True) -> SimpleNamespace:
    """Like torch.mps.compile_shader: each kernel is an attribute, and bad source is a SyntaxError.

    With `strict`, a launch raises KernelFault if some threads miss a barrier, some lanes miss a SIMD operation, or a
    vector is not aligned. Without it, those that are present go on, as they usually do on a GPU.
    Either way, a store or an atomic outside every argument's storage is not carried out, and raises KernelFault.
    """
    buffers = {
        name: max((int(at) + 1 for _, at in ATTRIBUTE.findall(parameters) if at), default=0)
        for name, parameters in KERNEL.findall(source)
    }
    if max(buffers.values(), default=0) > MAX_BUFFERS:
        raise SyntaxError(f"a kernel has more than Metal's {MAX_BUFFERS} buffers")
    # The tensors lie in this process's heap, so a stray store would corrupt Python itself.
    library = build.kernels(STORE.sub(r"\1stand_in::writable(\2) = ", source), wrapper(source))
    # ctypes never unloads a library, and a process has room for only so many.
    weakref.finalize(library, _ctypes.dlclose, library._handle).atexit = False
    return SimpleNamespace(**{name: Kernel(library, name, count, strict) for name, count in buffers.items()})


def wrapper(source: str) -> str:
    """The C++ that includes `source` as shader.metal, and offers each of its kernels to the scheduler."""
    lines = [
        f"#define STAND_IN_STORAGE_{number} {'STAND_IN_SHARED' if SHARED_VARIABLE.search(line) else ''}"
        for number, line in enumerate(source.split("\n"), 1)
        if "threadgroup" in line
    ]
    lines += ["#include <metal_stdlib>", '#include "shader.metal"']
    for name, parameters in KERNEL.findall(source):
        arguments = ", ".join(
            f"stand_in::Buffer{{buffers[{index}]}}" if index else f"stand_in::{attribute}()"
            for attribute, index in ATTRIBUTE.findall(parameters)
        )
        lines += [
            f"static void stand_in_run_{name}(const stand_in::Scheduler *scheduler, void **buffers) {{",
            "  stand_in::scheduler = scheduler;",
            f"  ::{name}({arguments});",
            "}",
            f'__attribute__((visibility("default"))) stand_in::Kernel stand_in_kernel_{name} = {{',
            f"  stand_in_run_{name}, stand_in_memory, stand_in_memory_end}};",
        ]
    return "\n".join(lines) + "\n"


def _thread_order() -> tuple[int, int]:
    value = os.environ.get("TRITON_MPS_THREAD_ORDER", "")
    name, _, seed = (value.strip().lower() or ORDERS[0]).partition(":")
    if name not in ORDERS or not (seed or "0").isdecimal():
        raise MPSError(f"TRITON_MPS_THREAD_ORDER is {value!r}", f"set it to {', '.join(ORDERS)} or shuffle:SEED")
    return ORDERS.index(name), int(seed or "0")


def _three(extent: Extent) -> list[int]:
    return [*([extent] if isinstance(extent, int) else extent), 1, 1][:3]


def _bind(argument: Any) -> Any:
    """An address, or a ctypes array. PyTorch passes floats as 32 bits and ints as 64, whatever the kernel declares."""
    if hasattr(argument, "untyped_storage"):  # as PyTorch binds a tensor, even one with no elements
        return argument.untyped_storage().data_ptr() + argument.storage_offset() * argument.element_size()
    if hasattr(argument, "data_ptr"):
        return argument.data_ptr()
    values = argument if isinstance(argument, list | tuple) else [argument]
    if values and isinstance(values[0], int | float):
        return ((ctypes.c_int64 if isinstance(values[0], int) else ctypes.c_float) * len(values))(*values)
    if hasattr(argument, "ctypes"):
        return argument.ctypes.data
    raise TypeError(f"cannot pass a {type(argument).__name__} to a kernel")
