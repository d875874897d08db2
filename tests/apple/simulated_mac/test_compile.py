"""`torch.compile` with Inductor puts a user's kernel in its graph, between PyTorch's own operations."""

import pytest
import torch
import triton
import triton.language as tl
from torch.library import triton_op, wrap_triton
from triton.tools.tensor_descriptor import TensorDescriptor

from tests.apple.simulated_mac.kernels import grid_over, scale, tuned

TUNED = tuned(scale, 32, 64)
TUNED_IN_PLACE = tuned(scale, 32, 64, restore_value=["x"])
GUESSED = triton.heuristics({"BLOCK": lambda arguments: 64})(scale)


def plain(x):
    scale[grid_over(x.numel())](x, out := torch.empty_like(x), 2.5, x.numel(), BLOCK=64)
    return out


def autotuned(x):
    TUNED[grid_over(x.numel())](x, out := torch.empty_like(x), 2.5, x.numel())
    return out


def in_place(x):
    TUNED_IN_PLACE[grid_over(x.numel())](x, x, 2.5, x.numel())
    return x


def with_heuristics(x):
    GUESSED[grid_over(x.numel())](x, out := torch.empty_like(x), 2.5, x.numel())
    return out


@triton.jit
def scale_tile(source, out):
    at = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    tl.store(out + at, source.load([0, 0]) * 2.5)


def with_a_descriptor(x):
    scale_tile[(1,)](TensorDescriptor.from_tensor(x, [16, 16]), out := torch.empty_like(x))
    return out


@triton.jit
def scale_and_store(target, values):
    tl.store(target, 2.5 * values)


@triton.jit
def write_indirectly(x, out, rows, WAY: tl.constexpr):
    """PyTorch reads a kernel's IR to learn what it writes, and drops a kernel that seems to write nothing."""
    column = tl.arange(0, 16)
    target, row = out + column, 0
    while row < rows:
        values = tl.load(x + row * 16 + column)
        if WAY == "carried pointer":
            tl.store(target, 2.5 * values)
        elif WAY == "call":
            scale_and_store(out + row * 16 + column, values)
        elif WAY == "atomic":
            tl.atomic_add(target, 2.5 * values)
        elif WAY == "branch":
            if row % 2 == 0:  # noqa: SIM108
                chosen = target
            else:
                chosen = out + row * 16 + column
            tl.store(chosen, 2.5 * values)
        else:
            tl.make_tensor_descriptor(out, [16, 16], [16, 1], [1, 16]).store([row, 0], 2.5 * values[None, :])
        target += 16
        row += 1


@triton_op("checks::scale", mutates_args=())
def operator(x: torch.Tensor) -> torch.Tensor:
    wrap_triton(TUNED)[grid_over(x.numel())](x, out := torch.empty_like(x), 2.5, x.numel())
    return out


operator.register_autograd(lambda context, gradient: operator(gradient))


def model(layer):
    return lambda x: (layer(x @ x + 1) * 2) @ x


def matrix(size=16):
    return torch.arange(size * size, device="mps").reshape(size, size).float() % 3


@pytest.fixture(autouse=True)
def afresh():
    torch.compiler.reset()


@pytest.mark.parametrize("layer", [plain, autotuned, in_place, with_heuristics, with_a_descriptor, operator])
def test_a_kernel_is_captured(layer):
    compiled = torch.compile(model(layer), fullgraph=True)
    assert torch.equal(compiled(matrix()), model(lambda x: 2.5 * x)(matrix()))


@pytest.mark.parametrize("way", ["carried pointer", "call", "atomic", "branch", "descriptor"])
def test_pytorch_finds_what_a_kernel_writes(way):
    def layer(x):
        write_indirectly[(1,)](x, out := torch.zeros_like(x), 16, way)
        return out

    assert torch.equal(torch.compile(model(layer), fullgraph=True)(matrix()), model(lambda x: 2.5 * x)(matrix()))


def test_sizes_may_change():
    compiled = torch.compile(plain, fullgraph=True, dynamic=True)
    for size in (5, 16):
        assert torch.equal(compiled(matrix(size)), 2.5 * matrix(size))


def test_gradients_pass_through_an_operator():
    x = matrix().requires_grad_()
    torch.compile(lambda x: operator(x * x), fullgraph=True)(x).backward(torch.ones_like(x))
    assert torch.equal(x.grad, 5 * matrix())


def test_pytorch_is_not_led_to_write_triton_itself():
    torch.compile(plain, fullgraph=True)(matrix())
    assert not torch._inductor.scheduler.has_triton() and not torch.utils._triton.has_triton()
