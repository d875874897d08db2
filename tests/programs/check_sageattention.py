"""SageAttention 1: attention whose queries and keys are rounded to eight bits."""

import itertools

import pytest
import torch
from sageattention import sageattn, sageattn_varlen
from torch.nn.functional import scaled_dot_product_attention as attention

from programs.agreement import agree, random

ROUNDED = {"gradients": False, "tolerance": 3e-2}


@pytest.mark.parametrize(("width", "is_causal"), [(64, False), (64, True), (96, True)])
def test_attention(width, is_causal):
    inputs = random(3, 1, 2, 150, width, dtype=torch.float16)
    agree(lambda *x: sageattn(*x, is_causal=is_causal), lambda *x: attention(*x, is_causal=is_causal), *inputs, **ROUNDED)


def test_attention_over_sequences_of_several_lengths():
    edges = [0, 40, 180]

    def ours(q, k, v):
        starts = torch.tensor(edges, dtype=torch.int32, device="cuda")
        return sageattn_varlen(q, k, v, starts, starts, 140, 140)

    def reference(*inputs):
        parts = [attention(*(x[a:b].transpose(0, 1) for x in inputs)) for a, b in itertools.pairwise(edges)]
        return torch.cat(parts, 1).transpose(0, 1)

    agree(ours, reference, *random(3, 180, 2, 64, dtype=torch.float16), **ROUNDED)
