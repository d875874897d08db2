"""Makes both Metal backends and triton-smoke believe that this Python runs on the Mac that $STAND_IN_MAC describes.

Its GPU is simulated_mps, which PyTorch loads by itself.
"""

import json
import os
import platform
import sys
from pathlib import Path

import apple_pyobjc

from triton_smoke.metal import probe

MAC = json.loads(Path(os.environ["STAND_IN_MAC"], "mac.json").read_text())


def for_metal_code(stand_in, real):
    """PyTorch and Triton must keep loading their Linux libraries, so only these callers are told otherwise."""
    deceived = ("triton_msl.", "triton_smoke.metal.", "triton_apple.", *MAC["libraries"])

    def answer():
        caller = sys._getframe(1)
        if caller.f_globals["__name__"] == "triton_apple.cuda_compatibility.libraries":  # it asks for its own caller
            caller = caller.f_back
        return stand_in if caller.f_globals.get("__name__", "").startswith(deceived) else real

    return answer


platform.system = for_metal_code("Darwin", platform.system())
platform.machine = for_metal_code("arm64", platform.machine())
probe._has_mps = lambda torch: True  # it would read a Mach-O library
if MAC["pyobjc"]:
    apple_pyobjc.install(MAC)
