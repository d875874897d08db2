"""The Apple GPU, through PyTorch, behind the same three functions as the CPU stand-in."""

from typing import Any

import torch
from numpy.typing import NDArray


def upload(array: NDArray[Any]) -> Any:
    return torch.tensor(array, device="mps")


def download(buffer: Any) -> NDArray[Any]:
    array: NDArray[Any] = buffer.cpu().numpy()
    return array


def compile_shader(source: str) -> Any:
    return torch.mps.compile_shader(source)
