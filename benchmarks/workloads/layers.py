"""One training step of a layer of a public library, as a function that returns the output and the gradients."""

from collections.abc import Callable
from typing import Any

import torch

Step = Callable[[], list[Any]]


def gated_delta_rule(device: str) -> Step:
    from fla.ops.gated_delta_rule import chunk_gated_delta_rule

    shape = batch, length, heads, _ = 2, 2048, 16, 128
    q, k, v = (torch.randn(shape, device=device, dtype=torch.bfloat16) for _ in range(3))
    decay = torch.nn.functional.logsigmoid(torch.randn(batch, length, heads, device=device))
    beta = torch.rand(batch, length, heads, device=device, dtype=torch.bfloat16)
    return _training(
        lambda *inputs: chunk_gated_delta_rule(*inputs, use_qk_l2norm_in_kernel=True)[0], [q, k, v, decay, beta], v
    )


def gated_linear_attention(device: str) -> Step:
    from fla.ops.gla import chunk_gla

    q, k, v, gate = (torch.randn(2, 2048, 16, 128, device=device, dtype=torch.bfloat16) for _ in range(4))
    return _training(lambda *inputs: chunk_gla(*inputs)[0], [q, k, v, torch.nn.functional.logsigmoid(gate) / 16], v)


def mixture_of_experts(device: str) -> Step:
    from liger_kernel.ops.fused_moe import LigerFusedMoEFunction

    tokens, width, inner, experts, chosen = 4096, 1024, 512, 32, 8
    x = torch.randn(tokens, width, device=device, dtype=torch.bfloat16)
    up = torch.randn(experts, 2 * inner, width, device=device, dtype=torch.bfloat16) / width**0.5
    down = torch.randn(experts, width, inner, device=device, dtype=torch.bfloat16) / inner**0.5
    scores, indices = torch.rand(tokens, experts, device=device).topk(chosen)
    routes = indices.int()
    return _training(
        lambda x, up, down, weights: LigerFusedMoEFunction.apply(x, up, down, routes, weights),
        [x, up, down, scores.softmax(-1).bfloat16()],
        x,
    )


def _training(forward: Callable[..., Any], inputs: list[Any], like_output: Any) -> Step:
    gradient = torch.randn_like(like_output)
    for tensor in inputs:
        tensor.requires_grad_()

    def step() -> list[Any]:
        output = forward(*inputs)
        return [output, *torch.autograd.grad(output, inputs, gradient)]

    return step


LAYERS = {"fla": gated_delta_rule, "liger": mixture_of_experts, "gla": gated_linear_attention}
