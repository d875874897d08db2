"""What three well-known libraries need beyond PyTorch's part of the pretence. Their kernels are Triton, and run."""

import importlib.abc
import os
import platform
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from triton_apple.cuda_compatibility.pretence import note
from triton_apple.errors import MPSError
from triton_apple.import_hooks import after_import

# mamba-ssm cannot be imported without this, though only Mamba-1 uses it. No other extension gets a placeholder, since
# most libraries take a failed import as their cue to use PyTorch or Triton instead.
COMPILED_FOR_CUDA = "selective_scan_cuda"
# flash-attn's own switch for its Triton kernels, which are not particular to AMD.
FLASH_ATTENTION_IN_TRITON = "FLASH_ATTENTION_TRITON_AMD_ENABLE"
# It leaves out its kernels on macOS, on the assumption that there is no Triton.
AVOIDS_MACS = "cut_cross_entropy."


def install() -> None:
    sys.meta_path.append(_Placeholder())
    if os.environ.setdefault(FLASH_ATTENTION_IN_TRITON, "TRUE") == "TRUE":
        after_import("flash_attn", lambda module: note(f"flash-attn (with {FLASH_ATTENTION_IN_TRITON})"))
    real_system = platform.system

    def system() -> str:
        if not sys._getframe(1).f_globals.get("__name__", "").startswith(AVOIDS_MACS):
            return real_system()
        note("platform.system")
        return "Linux"

    platform.system = system


class _Placeholder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == COMPILED_FOR_CUDA else None

    def exec_module(self, module: ModuleType) -> None:
        note(f"the import of {COMPILED_FOR_CUDA}")
        vars(module).update(fwd=_refuse, bwd=_refuse)


def _refuse(*arguments: Any) -> None:
    what = f"{COMPILED_FOR_CUDA} is compiled for NVIDIA's GPUs, and cannot run on a Mac"
    raise MPSError(what, "use Mamba-2 or Mamba-3, whose kernels are Triton, or call selective_scan_ref")
