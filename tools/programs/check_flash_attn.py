"""flash-attn: its Triton operations, and attention through its Triton kernels."""

import itertools

import flash_attn
import pytest
import torch
from flash_attn.layers.rotary import apply_rotary_emb
from flash_attn.losses.cross_entropy import CrossEntropyLoss
from flash_attn.ops.triton import layer_norm
from torch.nn import functional

from tools.programs.agreement import agree, random

HALF = torch.float16


def attention(q, k, v, is_causal):
    """Of tensors with the shape (batch, position, head, feature)."""
    by_head = (each.transpose(1, 2) for each in (q, k, v))
    return functional.scaled_dot_product_attention(*by_head, is_causal=is_causal, enable_gqa=True).transpose(1, 2)


@pytest.mark.parametrize(("is_causal", "dtype"), [(True, HALF), (False, torch.bfloat16)])
def test_attention(is_causal, dtype):
    q, (k, v) = random(1, 72, 4, 32, dtype=dtype), random(2, 1, 72, 2, 32, dtype=dtype)
    agree(lambda *x: flash_attn.flash_attn_func(*x, causal=is_causal), lambda *x: attention(*x, is_causal), q, k, v)


def test_attention_over_sequences_of_several_lengths():
    edges = [0, 20, 90]

    def ours(q, k, v):
        starts = torch.tensor(edges, dtype=torch.int32, device="cuda")
        return flash_attn.flash_attn_varlen_func(q, k, v, starts, starts, 70, 70, causal=True)

    def reference(*inputs):
        return torch.cat([attention(*(x[None, a:b] for x in inputs), True)[0] for a, b in itertools.pairwise(edges)])

    agree(ours, reference, *random(3, 90, 2, 32, dtype=HALF))


def test_decoding_from_a_cache():
    q, (k, v) = random(1, 1, 2, 32, dtype=HALF), random(2, 1, 64, 2, 32, dtype=HALF)

    def reference(q, k, v):
        return attention(q, k[:, :40], v[:, :40], False)

    agree(lambda *x: flash_attn.flash_attn_with_kvcache(*x, cache_seqlens=40), reference, q, k, v, gradients=False)


@pytest.mark.parametrize("interleaved", [False, True])
def test_rotary_embedding(interleaved):
    angle = random(20, 16)

    def reference(x):
        first, second = (x[..., 0::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)
        cos, sin = angle.cos()[:, None], angle.sin()[:, None]
        halves = [first * cos - second * sin, first * sin + second * cos]
        return torch.stack(halves, -1).flatten(-2) if interleaved else torch.cat(halves, -1)

    tables = angle.cos().cuda(), angle.sin().cuda()
    agree(lambda x: apply_rotary_emb(x, *tables, interleaved), reference, random(2, 20, 3, 32))


def test_cross_entropy():
    labels = torch.tensor([3, -100, 999, 0, 512])
    losses = (kind(label_smoothing=0.1) for kind in (CrossEntropyLoss, torch.nn.CrossEntropyLoss))
    agree(*losses, random(5, 1000), labels)


@pytest.mark.parametrize("is_rms", [False, True])
def test_normalizing_after_a_residual(is_rms):
    def reference(x, residual, weight, bias):
        norm = functional.rms_norm if is_rms else functional.layer_norm
        return norm(x + residual, weight.shape, weight, eps=1e-6) + bias, x + residual

    def ours(x, residual, weight, bias):
        return layer_norm.layer_norm_fn(x, weight, bias, residual, prenorm=True, is_rms_norm=is_rms)

    agree(ours, reference, random(6, 96), random(6, 96), random(96), random(96))


def test_normalizing_before_a_linear_layer():
    def reference(x, weight, bias, matrix, offset):
        return functional.linear(functional.layer_norm(x, weight.shape, weight, bias, 1e-6), matrix, offset)

    agree(layer_norm.layer_norm_linear_fn, reference, random(6, 96), random(96), random(96), random(8, 96), random(8))
