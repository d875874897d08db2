"""Loads libtriton so that it calls its own LLVM, even when the process already exports another."""

import ctypes
import importlib
import os
import sys

from triton._forge import record

VARIABLE = "TRITON_DEEPBIND"
# Any library that exports an LLVM, or only its support code, has some of these.
LLVM_SYMBOLS = (
    "LLVMContextCreate",
    "_ZN4llvm11raw_ostream5writeEPKcm",
    "_ZN4llvm2cl6Option11addArgumentEv",
    "_ZN4llvm23EnableABIBreakingChecksE",
    "_ZN4llvm24DisableABIBreakingChecksE",
)
# Not malloc itself: an executable that is not position-independent and takes its address, as Debian's Python does,
# exports a stub of its own under that name.
ALLOCATOR_SYMBOL = "malloc_usable_size"

is_deeply_bound = False  # whether libtriton was loaded with RTLD_DEEPBIND


def _address(library: ctypes.CDLL, symbol: str) -> int | None:
    return ctypes.cast(getattr(library, symbol, 0), ctypes.c_void_p).value


def _needs_deep_binding() -> bool:
    if not hasattr(os, "RTLD_DEEPBIND") or record.recorded("core") == "portable":
        return False
    if chosen := os.environ.get(VARIABLE):
        if chosen not in ("0", "1"):
            raise ImportError(f"{VARIABLE} is {chosen!r}. Set it to 0 or 1, or unset it.")
        return chosen == "1"
    process = ctypes.CDLL(None)
    if not any(_address(process, symbol) for symbol in LLVM_SYMBOLS):
        return False
    try:
        ctypes.CDLL("libtriton.so", mode=os.RTLD_NOLOAD)  # authors of plugins load libtriton itself globally
        return False
    except OSError:
        pass
    # Deep binding would pass over the replacement too, and give its blocks to the C library's free().
    if _address(process, ALLOCATOR_SYMBOL) != _address(ctypes.CDLL("libc.so.6"), ALLOCATOR_SYMBOL):
        raise ImportError(
            "Triton cannot be loaded after another LLVM, such as TensorFlow's, in a process whose malloc is replaced "
            f"(jemalloc, tcmalloc). Import triton first, or do not preload the allocator. {VARIABLE}=0 tries anyway."
        )
    return True


def load_libtriton() -> None:
    """Does nothing where an ordinary import will do."""
    global is_deeply_bound
    is_deeply_bound = _needs_deep_binding()
    if not is_deeply_bound:
        return
    flags = sys.getdlopenflags()
    sys.setdlopenflags(flags | os.RTLD_DEEPBIND)
    try:
        importlib.import_module("triton._C.libtriton")
    finally:
        sys.setdlopenflags(flags)
