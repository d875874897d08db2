"""SageAttention 1: attention whose queries and keys are rounded to eight bits."""

import itertools

import pytest
import torch
from sageattention import sageattn, sageattn_varlen
from torch.nn.functional import scaled_dot_product_attention as attention

from tools.programs.agreement import agree, random

ROUNDED = {"gradients": False, "tolerance": 3e-2}


# Unless it is causal, the library gives weight to the padding of its last 64 keys, on any GPU. So that length has none.
@pytest.mark.parametrize(("length", "width", "is_causal"), [(192, 64, False), (150, 64, True), (150, 96, True)])
def test_attention(length, width, is_causal):
    inputs = random(3, 1, 2, length, width, dtype=torch.float16)
    agree(
        lambda *x: sageattn(*x, is_causal=is_causal), lambda *x: attention(*x, is_causal=is_causal), *inputs, **ROUNDED
    )


def test_attention_over_sequences_of_several_lengths():
    edges = [0, 64, 192]

    def ours(q, k, v):
        starts = torch.tensor(edges, dtype=torch.int32, device="cuda")
        return sageattn_varlen(q, k, v, starts, starts, 128, 128)

    def reference(*inputs):
        parts = [attention(*(x[a:b].transpose(0, 1) for x in inputs)) for a, b in itertools.pairwise(edges)]
        return torch.cat(parts, 1).transpose(0, 1)

    agree(ours, reference, *random(3, 192, 2, 64, dtype=torch.float16), **ROUNDED)
