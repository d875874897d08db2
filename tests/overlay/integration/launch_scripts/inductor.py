"""Has Inductor write Triton code for a function, compiles that code for sm_90, and prints a summary as JSON.

There is no GPU, so the tensors are on the CPU and Inductor is told to write Triton for them.
"""

import json
import runpy
import textwrap
from pathlib import Path

import triton
from triton.backends.nvidia.driver import CudaDriver

triton.runtime.driver.set_active(CudaDriver())  # before PyTorch is imported, which would be asked for the GPU

import torch  # noqa: E402
from torch._inductor import config, utils  # noqa: E402
from torch._inductor.runtime import triton_compat  # noqa: E402

config.cpu_backend = "triton"
config.compile_threads = 1
config.cpp.vec_isa_ok = False  # or it would compile C++ to find out
function = torch.compile(lambda x, y: torch.softmax(x.sin() + y, dim=1))
code = next(text for text in utils.get_code(function, torch.rand(8, 64), torch.rand(8, 64)) if "def call(" in text)

source = Path("/tmp/generated.py")
# The kernel is a string in the wrapper, or in PyTorch 2.16 a function at its top.
source.write_text(textwrap.dedent(code.split("'''")[1]) if "'''" in code else code.partition("async_compile.wait(")[0])
tuner = next(value for name, value in runpy.run_path(str(source)).items() if name.startswith("triton_per_fused"))
constants = {**tuner.triton_meta["constants"], **tuner.configs[0].kwargs}
kernel = triton.compile(triton_compat.ASTSource(tuner.fn, tuner.triton_meta["signature"], constants))
kernel[1, 1, 1](4096, 4096, 4096, 8, 64, *tuner.configs[0].kwargs.values())
summary = {"torch": torch.__version__, "key": triton_compat.triton_key(), "code": code, "ptx": kernel.asm["ptx"]}
print(json.dumps(summary))
