"""Stands for PyTorch under a Triton older than 3.8, which asks it for the GPU. Importing it costs next to nothing."""

import os
from types import SimpleNamespace

version = SimpleNamespace(hip=None)
cuda = SimpleNamespace(
    is_available=lambda: True,
    current_device=lambda: 0,
    set_device=lambda device: None,
    get_device_capability=lambda device: divmod(int(os.environ.get("STUB_CUDA_CAPABILITY", "90")), 10),
    current_stream=lambda device: SimpleNamespace(cuda_stream=0),
)


class Tensor:
    pass
