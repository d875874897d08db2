"""Causal attention that never stores its matrix of scores (Dao, FlashAttention-2), forward and backward.

The forward pass reads through tensor descriptors, and carries hints for NVIDIA's GPUs that a Mac ignores.
"""

import math

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

DEVICE = triton.runtime.driver.active.get_active_torch_device()
BACKWARD_BLOCK = 32


def fit_the_descriptors(arguments):
    """A descriptor's block must be that of the candidate which is about to run."""
    for name, rows in {"q": "QUERIES", "k": "KEYS", "v": "KEYS", "out": "QUERIES"}.items():
        arguments[name].block_shape = [arguments[rows], arguments["WIDTH"]]


def those_that_fit(configs, arguments, **options):
    return [config for config in configs if arguments["length"] % config.kwargs["QUERIES"] == 0]


CANDIDATES = [
    triton.Config({"QUERIES": queries, "KEYS": keys}, num_stages=2, maxnreg=168, pre_hook=fit_the_descriptors)
    for queries, keys in ((32, 32), (64, 32), (128, 64))
]


@triton.autotune(CANDIDATES, key=["length", "WIDTH"], prune_configs_by={"early_config_prune": those_that_fit})
@triton.jit
def forward_kernel(
    q, k, v, out, log_sums, scale, length, WIDTH: tl.constexpr, QUERIES: tl.constexpr, KEYS: tl.constexpr
):
    head_start, first = tl.program_id(1) * length, tl.program_id(0) * QUERIES
    position = first + tl.arange(0, QUERIES)
    queries = q.load([head_start + first, 0])

    # The softmax is taken as the keys go by: whenever a row's largest score grows, what it has gathered is scaled down.
    largest = tl.full((QUERIES,), -float("inf"), tl.float32)
    total, gathered = tl.zeros((QUERIES,), tl.float32), tl.zeros((QUERIES, WIDTH), tl.float32)
    for start in tl.range(0, first + QUERIES, KEYS, warp_specialize=False):
        scores = tl.dot(queries, k.load([head_start + start, 0]).T) * scale
        scores = tl.where(position[:, None] >= start + tl.arange(0, KEYS)[None, :], scores, -float("inf"))
        new_largest = tl.maximum(largest, tl.max(scores, 1))
        weights, shrink = tl.exp(scores - new_largest[:, None]), tl.exp(largest - new_largest)
        total = total * shrink + tl.sum(weights, 1)
        gathered = tl.dot(weights.to(queries.dtype), v.load([head_start + start, 0]), gathered * shrink[:, None])
        largest = new_largest
    out.store([head_start + first, 0], (gathered / total[:, None]).to(queries.dtype))
    tl.store(log_sums + head_start + position, largest + tl.log(total))


@triton.jit
def backward_kernel(
    q, k, v, out_grad, log_sums, row_dots, q_grad, k_grad, v_grad, scale, length,
    WIDTH: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Each program owns a block of keys, and works out again the weights that every later query gave them."""
    head_start, first = tl.program_id(1) * length, tl.program_id(0) * BLOCK
    key_position, feature = first + tl.arange(0, BLOCK), tl.arange(0, WIDTH)[None, :]
    own = (head_start + key_position[:, None]) * WIDTH + feature
    keys, values = tl.load(k + own), tl.load(v + own)
    for_keys, for_values = tl.zeros((BLOCK, WIDTH), tl.float32), tl.zeros((BLOCK, WIDTH), tl.float32)
    for start in range(first, length, BLOCK):
        position = start + tl.arange(0, BLOCK)[:, None]
        row = head_start + position
        queries, given = tl.load(q + row * WIDTH + feature), tl.load(out_grad + row * WIDTH + feature)
        weights = tl.exp(tl.dot(queries, keys.T) * scale - tl.load(log_sums + row))
        weights = tl.where(position >= key_position[None, :], weights, 0.0)
        for_scores = (weights * (tl.dot(given, values.T) - tl.load(row_dots + row)) * scale).to(keys.dtype)
        for_values = tl.dot(weights.to(keys.dtype).T, given, for_values)
        for_keys = tl.dot(for_scores.T, queries, for_keys)
        tl.atomic_add(q_grad + row * WIDTH + feature, tl.dot(for_scores, keys), sem="relaxed")
    tl.store(k_grad + own, for_keys)
    tl.store(v_grad + own, for_values)


class Attention(torch.autograd.Function):
    """Of contiguous tensors with the shape (heads, length, width), where the length is a multiple of 32."""

    @staticmethod
    def forward(context, q, k, v):
        heads, length, width = q.shape
        out, log_sums = torch.empty_like(q), torch.empty(heads, length, device=q.device)
        descriptors = [TensorDescriptor.from_tensor(each.view(-1, width), [1, 1]) for each in (q, k, v, out)]
        triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device=q.device))
        launch = forward_kernel[lambda meta: (length // meta["QUERIES"], heads)]
        launch(*descriptors, log_sums, 1 / math.sqrt(width), length, width)
        context.save_for_backward(q, k, v, out, log_sums)
        return out

    @staticmethod
    def backward(context, out_grad):
        q, k, v, out, log_sums = context.saved_tensors
        heads, length, width = q.shape
        row_dots = (out.float() * out_grad).sum(-1)
        gradients = torch.zeros_like(q, dtype=torch.float32), torch.empty_like(k), torch.empty_like(v)
        tensors = q, k, v, out_grad.contiguous(), log_sums, row_dots, *gradients
        launch = backward_kernel[length // BACKWARD_BLOCK, heads]
        launch(*tensors, 1 / math.sqrt(width), length, width, BACKWARD_BLOCK)
        return tuple(gradient.to(q.dtype) for gradient in gradients)


def unfused(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=True).half()


if __name__ == "__main__":
    torch.manual_seed(0)
    *inputs, gradient = (torch.randn(2, 192, 64, device=DEVICE, dtype=torch.float16).requires_grad_() for _ in range(4))
    results = [
        (out := layer(*inputs), *torch.autograd.grad(out, inputs, gradient)) for layer in (Attention.apply, unfused)
    ]
    torch.testing.assert_close(*results, atol=5e-3, rtol=5e-3)
    print("The attention, and each of its three gradients, matches PyTorch's.")
