"""Lets Python that was written for CUDA alone run on the Apple GPU, or on the CPU stand-in.

Only programs and libraries are deceived. PyTorch and Triton go on seeing the truth, since they would otherwise reach
for CUDA itself. Nothing here is in force unless a user asks: see `triton_apple.cli` and `triton_apple.pretend_cuda`.
"""

import functools
import os
import platform

from triton_apple import settings
from triton_apple.errors import MPSError

# Set to 1, it has `import torch` install the pretence. Child processes inherit it, as DataLoader's workers must.
VARIABLE = "TRITON_MPS_PRETEND_CUDA"


def is_asked_for() -> bool:
    return os.environ.get(VARIABLE) == "1"


def check_host() -> None:
    settings.check()
    if settings.uses_triton_msl():
        raise MPSError("code for CUDA can run only with triton-apple as the backend", "unset TRITON_MPS_BACKEND")
    if platform.system() != "Darwin" and not settings.uses_the_cpu():
        fix = "set TRITON_MPS_DEVICE=cpu to use the CPU stand-in"
        raise MPSError("this is not a Mac, so there is no Apple GPU to take CUDA's place", fix)


@functools.cache
def install() -> None:
    from triton_apple.cuda_compatibility import autocast, devices, float8, functions, libraries, operators

    # Each wraps what the earlier ones left, so a device has been translated by the time that float8 sees it.
    for part in (float8, devices, functions, autocast, operators, libraries):
        part.install()
