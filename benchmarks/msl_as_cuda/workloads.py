"""The launches that are timed: liger-kernel's own, at the sizes of a language model, and a vector add."""

from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from liger_kernel.ops.cross_entropy import LigerCrossEntropyFunction
from liger_kernel.ops.layer_norm import LigerLayerNormFunction
from liger_kernel.ops.rms_norm import LigerRMSNormFunction
from liger_kernel.ops.rope import LigerRopeFunction
from liger_kernel.ops.softmax import LigerSoftmaxFunction

WIDTH, VOCABULARY, HEAD = 4096, 32000, 128

Random = Callable[..., torch.Tensor]


@triton.jit
def add_kernel(x, y, out, n, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + index, tl.load(x + index, index < n) + tl.load(y + index, index < n), index < n)


def add(random: Random, rows: int) -> None:
    x, y = random(rows * WIDTH), random(rows * WIDTH)
    add_kernel[(x.numel() // 1024,)](x, y, torch.empty_like(x), x.numel(), BLOCK=1024)


def _both_ways(function: Any, *arguments: Any) -> None:
    """Runs an autograd function forward and backward. The gradients are random, or liger would skip a kernel."""
    for each in arguments:
        if isinstance(each, torch.Tensor) and each.is_floating_point():
            each.requires_grad_()
    results = function.apply(*arguments)
    results = [each for each in (results if isinstance(results, tuple) else [results]) if each is not None]
    torch.autograd.backward(results, [torch.randn_like(each) for each in results])


def cross_entropy(random: Random, rows: int) -> None:
    logits = random(max(1, rows // 4), VOCABULARY)
    targets = torch.randint(VOCABULARY, logits.shape[:1], device=logits.device)
    _both_ways(LigerCrossEntropyFunction, logits, targets, None)


def rotary(random: Random, rows: int) -> None:
    q, k = (random(1, rows, heads, HEAD).transpose(1, 2) for heads in (32, 8))
    _both_ways(LigerRopeFunction, q, k, random(1, rows, HEAD), random(1, rows, HEAD))


# Each launches one kernel for its forward pass and, but for the add, one for its backward pass.
WORKLOADS: dict[str, Callable[[Random, int], Any]] = {
    "add": add,
    "softmax": lambda random, rows: _both_ways(LigerSoftmaxFunction, random(rows, WIDTH)),
    "RMS norm": lambda random, rows: _both_ways(LigerRMSNormFunction, random(rows, WIDTH), random(WIDTH), 1e-6),
    "layer norm": lambda random, rows: _both_ways(
        LigerLayerNormFunction, random(rows, WIDTH), random(WIDTH), random(WIDTH), 1e-6
    ),
    "cross entropy": cross_entropy,
    "rotary": rotary,
}
