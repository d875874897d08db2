"""bitsandbytes' Triton backend. On a Mac the library prefers a backend of its own, so this one is called by name."""

import pytest
import torch
from bitsandbytes import functional as bnb
from bitsandbytes.backends.triton import ops

from tools.programs.agreement import assert_near, random

BLOCK = 64
LEARNING = {"beta1": 0.9, "beta2": 0.999, "beta3": 0.0, "alpha": 0.0, "eps": 1e-8, "lr": 0.1, "weight_decay": 0.01}


def rounded(x, levels, block=BLOCK):
    """Each block is scaled by its largest magnitude, and each value goes to the nearest of the levels."""
    blocks = x.view(-1, block)
    largest = blocks.abs().amax(1, keepdim=True)
    return (levels[((blocks / largest)[..., None] - levels).abs().argmin(-1)] * largest).view(x.shape)


def test_eight_bits_and_back():
    x, levels = random(16, 256), bnb.create_dynamic_map()
    codes, scales = ops.quantize_blockwise(x.cuda(), levels.cuda(), 256)
    assert_near(ops.dequantize_blockwise(codes, scales, levels.cuda(), 256, x.dtype), rounded(x, levels, 256), 1e-6)


@pytest.mark.parametrize("kind", ["nf4", "fp4"])
def test_four_bits_and_back_and_a_product(kind):
    weight, x, levels = random(32, 128), random(1, 128), bnb.get_4bit_type(kind, device="cpu")
    codes, scales = ops.quantize_4bit(weight.cuda(), BLOCK, kind, torch.uint8)
    expected = rounded(weight, levels)
    assert_near(ops.dequantize_4bit(codes, scales, BLOCK, kind, weight.shape, weight.dtype), expected, 1e-5)
    assert_near(ops.gemv_4bit(x.cuda(), codes, weight.shape, scales, levels.cuda(), BLOCK), x @ expected.T, 1e-5)


def moved_by_adam(start, gradients):
    weight = start.clone()
    optimizer = torch.optim.AdamW([weight], lr=LEARNING["lr"], weight_decay=LEARNING["weight_decay"])
    for weight.grad in gradients:
        optimizer.step()
    return weight - start


def test_adam():
    start, gradients = random(1024), random(3, 1024)
    weight, states = start.to("cuda", copy=True), torch.zeros(2, 1024, device="cuda")
    for step, gradient in enumerate(gradients.cuda(), 1):
        ops.optimizer_update_32bit(
            "adam", gradient, weight, *states, None, 0.0, 0.0, step=step, gnorm_scale=1.0, **LEARNING
        )
    assert_near(weight.cpu() - start, moved_by_adam(start, gradients), 1e-4)


def test_adam_with_its_state_in_eight_bits():
    # Gradients of one size, since eight bits cannot hold the square of a small one beside that of a large one.
    start, gradients = random(1024), random(3, 1024).sign() * (1 + torch.rand(3, 1024))
    weight, states = start.to("cuda", copy=True), torch.zeros(2, 1024, dtype=torch.uint8, device="cuda")
    maps = {"qmap1": bnb.create_dynamic_map().cuda(), "qmap2": bnb.create_dynamic_map(signed=False).cuda()}
    scales = dict(zip(("absmax1", "absmax2"), torch.zeros(2, 4, device="cuda"), strict=True))
    for step, gradient in enumerate(gradients.cuda(), 1):
        ops.optimizer_update_8bit_blockwise("adam", gradient, weight, *states, step=step, **maps, **scales, **LEARNING)
    assert_near(weight.cpu() - start, moved_by_adam(start, gradients), 2e-2)
