"""Memory to launch with: a GPU's through PyTorch, or an address that the stub driver never reads."""

import sys
from typing import Any

ON_GPU = "--gpu" in sys.argv
LENGTH = 1024

if ON_GPU:
    import torch


class StubMemory:
    dtype = "float32"

    def data_ptr(self) -> int:
        return 4096


def vector(value: float) -> Any:
    return torch.full((LENGTH,), value, device="cuda") if ON_GPU else StubMemory()


def synchronize() -> None:
    if ON_GPU:
        torch.cuda.synchronize()
