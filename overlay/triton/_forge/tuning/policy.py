"""Whether, and how far, tuning departs from upstream's serial loop."""

import functools
import inspect
import os
import sys
from typing import Any

from triton._forge.tuning import resources

# Both names are those of triton-lang/triton#11847.
WORKERS = "TRITON_AUTOTUNING_COMPILE_WORKERS"
OVERLAP = "TRITON_AUTOTUNING_OVERLAP_BENCH"
SWITCH = {"1": True, "true": True, "on": True, "yes": True, "0": False, "false": False, "off": False, "no": False}

# A worker loads Triton's own backends alone, since another package's may import anything.
TARGETS = ("cuda", "hip")
# What these print or write belongs to the program's own output, in its order.
DEBUG_VARIABLES = (
    *("AMDGCN_ENABLE_DUMP", "LLVM_ENABLE_TIMING", "LLVM_IR_ENABLE_DUMP", "MLIR_ENABLE_DIAGNOSTICS"),
    *("MLIR_ENABLE_DUMP", "MLIR_ENABLE_REMARK", "MLIR_ENABLE_TIMING", "NVPTX_ENABLE_DUMP", "TRITON_DUMP_MIR"),
    *("TRITON_DUMP_PTXAS_LOG", "TRITON_ENABLE_LLVM_DEBUG", "TRITON_LLVM_DEBUG_ONLY", "TRITON_REPRODUCER_PATH"),
    "USE_IR_LOC",
)


def is_serial() -> bool:
    return _chosen_workers() == 1


def workers() -> int:
    return _chosen_workers() or resources.available().workers


def overlaps() -> bool:
    text = os.environ.get(OVERLAP, "").strip().lower() or "1"
    if text not in SWITCH:
        raise ValueError(f"{OVERLAP} is {text!r}. Set it to 1 or 0.")
    return SWITCH[text]


def compiler_is_observed() -> bool:
    """Whether the program watches or steers compilations by a setting that a worker could not honour."""
    from triton import knobs

    return any(
        (
            knobs.cache.manager_class,
            knobs.runtime.add_stages_inspection_hook,
            knobs.compilation.dump_ir,
            knobs.compilation.override,
            knobs.compilation.instrumentation_mode,
            getattr(sys.modules.get("triton._instrumentation"), "_callbacks", None),
            *(os.environ.get(name, "") not in ("", "0") for name in DEBUG_VARIABLES),
        )
    )


def compiler_is_patched(function: Any, backend: Any) -> bool:
    """Whether the program has replaced a function of the compiler, the backend or the cache with one of its own."""
    from triton.compiler import compiler
    from triton.runtime import cache

    classes = (type(backend), cache.FileCacheManager)
    holders = (*classes, compiler, cache, sys.modules[type(backend).__module__])
    found = [type(function).run, function.compile, *(value for each in holders for value in vars(each).values())]
    return "run" in vars(function) or any(map(_is_foreign, found))


def _is_foreign(value: Any) -> bool:
    value = value.func if isinstance(value, functools.partial) else getattr(value, "__func__", value)
    if not inspect.isfunction(value):
        return type(value).__module__ == "unittest.mock"
    # Its `__module__` may be copied from the function that it wraps.
    package = value.__globals__.get("__name__", "").partition(".")[0]
    return package != "triton" and package not in sys.stdlib_module_names


def _chosen_workers() -> int:
    text = os.environ.get(WORKERS, "").strip() or "0"
    if not text.isdecimal():
        raise ValueError(
            f"{WORKERS} is {text!r}. Set it to a number of processes, 1 for none, or 0 to let Triton choose."
        )
    return int(text)
