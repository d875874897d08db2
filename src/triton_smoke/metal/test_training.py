"""Trains a small transformer block twice from the same start: with liger's kernels, and with plain PyTorch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pytest
import triton

from triton_smoke.metal import launching

torch = pytest.importorskip("torch", reason="training needs PyTorch, which is not installed")

BATCH, LENGTH, HEADS, HEAD, HIDDEN, VOCABULARY = 2, 16, 4, 16, 160, 200
WIDTH = HEADS * HEAD
STEPS, RATE, EPSILON = 5, 0.5, 1e-6
SHAPES = {
    "embedding": (VOCABULARY, WIDTH),
    "attention_in": (3 * WIDTH, WIDTH),
    "attention_out": (WIDTH, WIDTH),
    "gate": (HIDDEN, WIDTH),
    "up": (HIDDEN, WIDTH),
    "down": (WIDTH, HIDDEN),
    "head": (VOCABULARY, WIDTH),
}
NORMS = ("before_attention", "before_mlp", "final", "final_bias")

Tensor = Any  # PyTorch may be missing


class Operations(NamedTuple):
    rms_norm: Callable[[Tensor, Tensor], Tensor]
    layer_norm: Callable[[Tensor, Tensor, Tensor], Tensor]
    rotary: Callable[[Tensor, Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]
    softmax: Callable[[Tensor], Tensor]
    swiglu: Callable[[Tensor, Tensor], Tensor]
    cross_entropy: Callable[[Tensor, Tensor], Tensor]


def pytorchs() -> Operations:
    def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        first, second = x.chunk(2, -1)
        return x * cos + torch.cat((-second, first), -1) * sin

    functional = torch.nn.functional
    return Operations(
        rms_norm=lambda x, gain: functional.rms_norm(x, (WIDTH,), gain, EPSILON),
        layer_norm=lambda x, gain, bias: functional.layer_norm(x, (WIDTH,), gain, bias, EPSILON),
        rotary=lambda q, k, cos, sin: (rotate(q, cos, sin), rotate(k, cos, sin)),
        softmax=lambda x: x.softmax(-1),
        swiglu=lambda gate, up: functional.silu(gate) * up,
        cross_entropy=functional.cross_entropy,
    )


def ligers() -> Operations:
    from liger_kernel.ops import cross_entropy, layer_norm, rms_norm, rope, softmax, swiglu

    return Operations(
        rms_norm=lambda x, gain: rms_norm.LigerRMSNormFunction.apply(x, gain, EPSILON),
        layer_norm=lambda x, gain, bias: layer_norm.LigerLayerNormFunction.apply(x, gain, bias, EPSILON),
        rotary=rope.LigerRopeFunction.apply,
        softmax=softmax.LigerSoftmaxFunction.apply,
        swiglu=swiglu.LigerSiLUMulFunction.apply,
        cross_entropy=lambda logits, labels: cross_entropy.LigerCrossEntropyFunction.apply(logits, labels, None)[0],
    )


def loss_of(weights: dict[str, Tensor], tokens: Tensor, do: Operations) -> Tensor:
    angle = torch.outer(torch.arange(LENGTH), 0.5 ** torch.arange(HEAD // 2)).repeat(1, 1, 2)
    future = torch.full((LENGTH, LENGTH), -1e9).triu(1)
    cos, sin, future = (each.to(tokens.device) for each in (angle.cos(), angle.sin(), future))

    x = weights["embedding"][tokens[:, :-1]]
    projected = do.rms_norm(x, weights["before_attention"]) @ weights["attention_in"].T
    q, k, v = (part.transpose(1, 2).contiguous() for part in projected.view(BATCH, LENGTH, 3, HEADS, HEAD).unbind(2))
    q, k = do.rotary(q, k, cos, sin)
    attended = do.softmax(q @ k.transpose(2, 3) / HEAD**0.5 + future) @ v
    x = x + attended.transpose(1, 2).reshape(x.shape) @ weights["attention_out"].T
    normal = do.rms_norm(x, weights["before_mlp"])
    x = x + do.swiglu(normal @ weights["gate"].T, normal @ weights["up"].T) @ weights["down"].T
    logits = do.layer_norm(x, weights["final"], weights["final_bias"]) @ weights["head"].T
    return do.cross_entropy(logits.view(-1, VOCABULARY), tokens[:, 1:].reshape(-1))


def train(do: Operations, device: Any) -> tuple[list[float], dict[str, Tensor]]:
    generator = torch.Generator().manual_seed(0)
    start = {name: torch.randn(shape, generator=generator) / shape[1] ** 0.5 for name, shape in SHAPES.items()}
    start |= {name: torch.rand(WIDTH, generator=generator) + 0.5 for name in NORMS}
    weights = {name: weight.to(device).requires_grad_() for name, weight in start.items()}
    tokens = torch.randint(VOCABULARY, (BATCH, LENGTH + 1), generator=generator).to(device)
    losses = []
    for _ in range(STEPS):
        loss = loss_of(weights, tokens, do)
        losses.append(loss.item())
        gradients = torch.autograd.grad(loss, list(weights.values()))
        with torch.no_grad():
            for weight, gradient in zip(weights.values(), gradients, strict=True):
                weight -= RATE * gradient
    return losses, {name: weight.detach().cpu() for name, weight in weights.items()}


def test_ligers_kernels_train_as_pytorch_does(sources: list[str], capsys: pytest.CaptureFixture[str]) -> None:
    device = triton.runtime.driver.active.get_active_torch_device()
    expected_losses, expected_weights = train(pytorchs(), "cpu")  # some virtual GPUs get PyTorch's own code wrong
    with launching.skipping_what_a_virtual_gpu_lacks(sources):
        losses, weights = train(ligers(), device)
        with capsys.disabled():
            for name, row in (("liger", losses), ("PyTorch", expected_losses)):
                print(f"loss with {name + ':':8}", *(f"{loss:.5f}" for loss in row))
        assert losses == pytest.approx(expected_losses, rel=1e-4)
        torch.testing.assert_close(weights, expected_weights, rtol=1e-3, atol=1e-3)
    assert losses[-1] < 0.8 * losses[0]
    assert len(set(sources)) >= 2 * len(Operations._fields) - 1, "each operation has kernels of its own, both ways"
