"""`import triton_apple.pretend_cuda` does for a notebook what `triton-mps run` does for a script.

Import it before the libraries that expect CUDA, since many look for it as they are imported.
"""

import importlib
import os
import sys

from triton_apple import cuda_compatibility

cuda_compatibility.check_host()
importlib.import_module("torch")  # first, as under `triton-mps run` its import installs the pretence
cuda_compatibility.install()
if not cuda_compatibility.is_asked_for():
    os.environ[cuda_compatibility.VARIABLE] = "1"
    print('triton-mps: from here on, "cuda", is_cuda and torch.cuda mean the device of triton-apple', file=sys.stderr)
