"""An `mps` device for a PyTorch on Linux, so that tests take the paths that programs take on a Mac.

Tensors really are on `mps`: they refuse float64 and mixed devices, and lack the operators that a Mac lacks. The CPU
does their arithmetic, and triton-apple's CPU stand-in runs Metal source. Unlike on a Mac, work is done at once, so a
missing `synchronize` cannot show.

PyTorch calls `install` at the end of its own import, through the entry point in the dist-info beside this package.
"""

import json
import os
from pathlib import Path

CORES = 19


def install():
    import torch

    from simulated_mps import extension, metal, operators

    mac = json.loads(Path(os.environ["STAND_IN_MAC"], "mac.json").read_text())
    extension.library().forget_cuda()
    extension.library().set_macos(*map(int, mac["macos"].split(".")[:2]))
    if not torch._C._mps_is_available():
        raise RuntimeError("PyTorch looked for MPS before the simulated device was loaded, and keeps that answer")
    operators.register()
    # The bindings that only a Mac's build of PyTorch has.
    torch._C._has_mps = True
    torch._C._mps_get_name = lambda: f"stand-in for {mac['chip']}"
    torch._C._mps_get_core_count = lambda: CORES
    torch._C._mps_compileShader = metal.compile_shader
    torch._C._mps_loadMetalllib = metal.load_metallib
    # torch.load makes its storages through a constructor that knows MPS only on a Mac.
    torch.UntypedStorage.mps = lambda storage: torch.ByteTensor(storage).to("mps").untyped_storage()
