"""One module for each library. It has CASES, and may have `prepare()`, which runs before the library is imported.

Rows are few. Widths, and so tile sizes, are those of real models.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass

import torch

F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16


@dataclass(frozen=True)
class Inputs:
    """Random tensors in one case's float type."""

    dtype: torch.dtype

    def __call__(self, *shape, dtype=None):
        return self.fixed(*shape, dtype=dtype).requires_grad_()

    def fixed(self, *shape, dtype=None):
        return torch.randn(shape).to(dtype or self.dtype)

    def unit(self, *shape):
        return torch.nn.functional.normalize(self(*shape), dim=-1)

    @staticmethod
    def ids(below, *shape):
        return torch.randint(below, shape)


@dataclass(frozen=True)
class Case:
    name: str
    forward: Callable[[Inputs], object]
    dtypes: tuple[torch.dtype, ...]

    def run(self, dtype):
        """Forward, and backward where there is a gradient."""
        torch.manual_seed(0)
        result = self.forward(Inputs(dtype))
        results = result if isinstance(result, tuple | list) else [result]
        if roots := [each for each in results if torch.is_tensor(each) and each.requires_grad]:
            torch.autograd.backward(roots, [torch.randn_like(each) for each in roots])


def call(path, *arguments, **named):
    """Calls `module:name`, which may be an autograd function."""
    module, name = path.split(":")
    function = getattr(importlib.import_module(module), name)
    return getattr(function, "apply", function)(*arguments, **named)
