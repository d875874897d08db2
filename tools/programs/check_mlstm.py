"""mlstm_kernels, the kernels of xLSTM. The references are the library's own, in plain PyTorch."""

import pytest
import torch
from mlstm_kernels.torch import get_mlstm_kernel, get_mlstm_step_kernel

from tools.programs.agreement import agree, random

HEADS, LENGTH, WIDTH = 2, 128, 32


@pytest.mark.parametrize(
    ("name", "reference", "options"),
    [
        ("chunkwise--triton_xl_chunk", "parallel--native_stablef_custbw", {"chunk_size": 64}),
        ("chunkwise--triton_limit_chunk", "parallel--native_stablef_custbw", {"chunk_size": 64}),
        ("chunkwise--triton_xl_chunk_siging", "parallel--native_siging_custbw", {"chunk_size": 64}),
        ("parallel--triton_limit_headdim", "parallel--native_stablef_custbw", {}),
    ],
)
def test_a_sequence(name, reference, options):
    inputs = *random(3, 1, HEADS, LENGTH, WIDTH), random(1, HEADS, LENGTH) - 3, random(1, HEADS, LENGTH) + 3
    agree(lambda *x: get_mlstm_kernel(name)(*x, **options), get_mlstm_kernel(reference), *inputs, tolerance=4e-3)


def test_one_step():
    def step(name):
        return lambda *x: get_mlstm_step_kernel(name)(**dict(zip("qkvifcnm", x, strict=True)))

    state = random(1, HEADS, WIDTH, WIDTH), random(1, HEADS, WIDTH), torch.zeros(1, HEADS, 1)
    agree(step("triton"), step("native"), *random(3, 1, HEADS, WIDTH), *random(2, 1, HEADS, 1), *state, gradients=False)
