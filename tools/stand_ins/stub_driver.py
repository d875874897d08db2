"""A stand-in for NVIDIA's driver: enough of libcuda.so.1 for Triton to launch a kernel, which then does not run.

The process that loads it configures it through the environment:

| Variable                   | Default | Meaning                                           |
|----------------------------|---------|---------------------------------------------------|
| STUB_CUDA_DRIVER_VERSION   | 13000   | what cuDriverGetVersion reports                   |
| STUB_CUDA_CAPABILITY       | 90      | the compute capability of every device            |
| STUB_CUDA_DEVICES          | 1       | how many devices there are                        |
| STUB_CUDA_INIT_ERROR       | 0       | what cuInit returns                               |
| STUB_CUDA_LOAD_ERROR       | 0       | what cuModuleLoadData returns                     |
| STUB_CUDA_FAILS_AFTER_FORK | 0       | with 1, only the first process to call cuInit can |
"""

import subprocess
from pathlib import Path

SONAME = "libcuda.so.1"


def build(folder: Path, *link: str | Path) -> Path:
    """Compile the stub into `folder`, and return the library's path. `link` are further arguments for the linker."""
    folder.mkdir(parents=True, exist_ok=True)
    library = folder / SONAME
    source = Path(__file__).with_suffix(".c")
    subprocess.run(["cc", "-shared", "-fPIC", f"-Wl,-soname,{SONAME}", "-o", library, source, *link], check=True)
    return library
