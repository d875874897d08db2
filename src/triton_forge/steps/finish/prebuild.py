"""Compiles the C and the bytecode of a package, so that no launch has to."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from triton_forge.steps import programs
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.finish.native import Toolchain
from triton_forge.steps.finish.parts import NVIDIA
from triton_forge.steps.targets import Target

SHIM_SOURCE = f"{NVIDIA}/driver.c"
SHIM = f"{NVIDIA}/lib/cuda_utils.so"
HEAP_SOURCE = "triton/_forge/heap.c"
HEAP = "triton/_forge/lib/libheap.so"


def build_shim(tree: Path, target: Target, toolchain: Toolchain) -> None:
    """The module through which Triton loads and launches kernels, with upstream's own flags."""
    if toolchain.python_include is None:
        raise ForgeError("the driver shim needs the target's Python.h", "pass --python-include")
    with tempfile.TemporaryDirectory() as folder:
        # An empty library of the driver's name records the dependency. Symbols bind lazily, as upstream's do, so
        # an older driver that lacks one still loads.
        driver = Path(folder, "libcuda.so.1")
        toolchain.run("cc", "-shared", "-nostdlib", f"-Wl,-soname,{driver.name}", "-xc", os.devnull, "-o", driver)
        flags: list[str | Path] = [
            *("-Wno-psabi", f"-I{tree / NVIDIA / 'include'}", f"-I{toolchain.python_include}"),
            f"-ffile-prefix-map={toolchain.python_include}=python",
            *("-Wl,-z,lazy,--no-as-needed", driver),
        ]
        _build_library(tree, SHIM_SOURCE, SHIM, flags, target, toolchain)


def build_heap(tree: Path, target: Target, toolchain: Toolchain) -> None:
    """The allocator of the tuner's workers. The overlay of an earlier release has none."""
    if (tree / HEAP_SOURCE).exists():
        # The compiler must not take the functions that this file defines for the C library's.
        _build_library(tree, HEAP_SOURCE, HEAP, ["-fno-builtin"], target, toolchain)


def _build_library(
    tree: Path, source: str, library: str, flags: Sequence[str | Path], target: Target, toolchain: Toolchain
) -> None:
    (tree / library).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        # Conda's gcc has a specs file that writes its own folder into all it links. The built-in specs do not.
        specs = Path(folder, "specs")
        specs.write_text(toolchain.run("cc", "-dumpspecs"))
        toolchain.run(
            "cc",
            f"-specs={specs}",
            *("-O3", "-shared", "-fPIC", tree / source, "-o", tree / library, f"-ffile-prefix-map={tree}=."),
            f"-Wl,-z,noexecstack,-z,max-page-size={target.page_size},--build-id=none",
            *(*flags, "-Wl,--as-needed", "-ldl"),
        )


def compile_bytecode(tree: Path) -> None:
    """Checked by hash, not by time: installers do not keep times, and an edited file must still take effect."""
    programs.run(
        [sys.executable, "-B", "-m", "compileall", "-q", "--invalidation-mode", "checked-hash", "-s", tree, tree],
        "correct the patch that breaks this file",
        env={**os.environ, "PYTHONHASHSEED": "0"},  # sets are written in hash order before Python 3.11
    )
