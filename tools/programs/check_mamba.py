"""mamba-ssm: the Triton operations of Mamba-2 and Mamba-3. The references are the recurrences, a step at a time."""

import math

import pytest
import torch
from mamba_ssm import Mamba2, selective_scan_fn
from mamba_ssm.ops.triton import k_activations, layer_norm, layernorm_gated, ssd_combined
from mamba_ssm.ops.triton.mamba3.mamba3_siso_combined import mamba3_siso_combined
from mamba_ssm.ops.triton.mamba3.mamba3_siso_step import mamba3_siso_step
from mamba_ssm.ops.triton.selective_state_update import selective_state_update
from torch.nn import functional

from tools.programs.agreement import agree, assert_near, random
from triton_apple.errors import MPSError

BATCH, LENGTH, HEADS, WIDTH, STATE = 1, 80, 2, 32, 16


def scan(x, dt, a, b, c, d, z, dt_bias, state):
    """Mamba-2, with one group. Gives the outputs and the last state."""
    dt, outputs = functional.softplus(dt + dt_bias), []
    for t in range(x.shape[1]):
        step = dt[:, t, :, None, None]
        state = state * torch.exp(step * a[:, None, None]) + step * x[:, t, :, :, None] * b[:, t, :, None, :]
        outputs.append((state * c[:, t, :, None, :]).sum(-1) + d[:, None] * x[:, t])
    return torch.stack(outputs, 1) * functional.silu(z), state


def scan_inputs(length):
    x, z = random(2, BATCH, length, HEADS, WIDTH)
    b, c = random(2, BATCH, length, 1, STATE)
    dt, a = random(BATCH, length, HEADS) - 2, -torch.rand(HEADS) - 0.5
    return x, dt, a, b, c, random(HEADS), z, random(HEADS), random(BATCH, HEADS, WIDTH, STATE)


def test_the_chunked_scan():
    def ours(x, dt, a, b, c, d, z, dt_bias, state):
        return ssd_combined.mamba_chunk_scan_combined(
            x, dt, a, b, c, 32, d, z, dt_bias, state, dt_softplus=True, return_final_states=True
        )

    agree(ours, scan, *scan_inputs(LENGTH))


def test_one_step_of_decoding():
    def ours(x, dt, a, b, c, d, z, dt_bias, state):
        dt, d, dt_bias = (each[..., None].expand(*each.shape, WIDTH) for each in (dt[:, 0], d, dt_bias))
        a = a[:, None, None].expand(HEADS, WIDTH, STATE)
        return selective_state_update(state, x[:, 0], dt, a, b[:, 0], c[:, 0], d, z[:, 0], dt_bias, True)[
            :, None
        ], state

    agree(ours, scan, *scan_inputs(1), gradients=False)


def test_a_mamba_2_layer_gives_the_same_at_once_and_by_steps():
    layer = Mamba2(32, d_state=STATE, headdim=WIDTH, chunk_size=32, use_mem_eff_path=False, device="cuda")
    x = torch.randn(BATCH, 5, 32, device="cuda")
    with torch.no_grad():
        states = layer.allocate_inference_cache(BATCH, 5)
        assert_near(layer(x), torch.cat([layer.step(x[:, [t]], *states)[0] for t in range(5)], 1), 1e-4)


@pytest.mark.parametrize("is_rms", [False, True])
def test_normalizing_after_a_residual(is_rms):
    def reference(x, residual, weight):
        norm = functional.rms_norm if is_rms else functional.layer_norm
        return norm(x + residual, weight.shape, weight, eps=1e-6), x + residual

    def ours(x, residual, weight):
        return layer_norm.layer_norm_fn(x, weight, None, residual, prenorm=True, is_rms_norm=is_rms)

    agree(ours, reference, random(6, 96), random(6, 96), random(96))


def test_normalizing_with_a_gate():
    def reference(x, weight, z):
        return functional.rms_norm((x * functional.silu(z)).view(6, 2, 48), (48,), eps=1e-6).view(6, 96) * weight

    def ours(x, weight, z):
        return layernorm_gated.rmsnorm_fn(x, weight, None, z, group_size=48, norm_before_gate=False)

    agree(ours, reference, random(6, 96), random(96), random(6, 96))


def test_swiglu():
    agree(k_activations.swiglu, lambda x: functional.silu(x[:, :40]) * x[:, 40:], random(6, 80))


def scan_3(q, k, v, a_dt, dt, trapezoid, q_bias, k_bias, angles):
    """Mamba-3: keys and queries are rotated, and each step mixes this input with the last."""

    def rotated(x, angle):
        even, odd = x[..., 0::2], x[..., 1::2]
        return torch.stack(
            [even * angle.cos() - odd * angle.sin(), even * angle.sin() + odd * angle.cos()], -1
        ).flatten(-2)

    angle = (angles.tanh() * math.pi * dt.mT[..., None]).cumsum(1)
    q, k = rotated(q + q_bias, angle), rotated(k + k_bias, angle)
    state, last, outputs = 0, 0, []
    for t in range(v.shape[1]):
        decay, step, share = (each[:, :, t, None, None] for each in (a_dt.exp(), dt, trapezoid.sigmoid()))
        new = v[:, t, :, :, None] * k[:, t, :, None, :]
        state, last = decay * (state + step * (1 - share) * last) + step * share * new, new
        outputs.append((state * q[:, t, :, None, :]).sum(-1))
    return torch.stack(outputs, 1)


def scan_3_inputs(length):
    q, k = random(2, BATCH, length, 1, WIDTH, dtype=torch.bfloat16)
    v, angles = random(BATCH, length, HEADS, WIDTH, dtype=torch.bfloat16), random(BATCH, length, HEADS, WIDTH // 2)
    dt, trapezoid = 0.05 + 0.1 * torch.rand(BATCH, HEADS, length), random(BATCH, HEADS, length)
    return q, k, v, -dt, dt, trapezoid, random(HEADS, WIDTH), random(HEADS, WIDTH), angles


def test_the_scan_of_mamba_3():
    agree(lambda *inputs: mamba3_siso_combined(*inputs, chunk_size=32), scan_3, *scan_3_inputs(LENGTH))


def test_one_step_of_mamba_3():
    def ours(q, k, v, a_dt, dt, trapezoid, q_bias, k_bias, angles):
        shapes = [(WIDTH // 2,), (WIDTH, WIDTH), (WIDTH,), (WIDTH,)]
        states = [torch.zeros(BATCH, HEADS, *shape, device="cuda") for shape in shapes]
        inputs = q[:, 0], k[:, 0], v[:, 0], a_dt[..., 0], dt[..., 0], trapezoid[..., 0], q_bias, k_bias, angles[:, 0]
        return mamba3_siso_step(*inputs, Input_States=states)[0][:, None]

    agree(ours, scan_3, *scan_3_inputs(1), gradients=False)


@pytest.mark.refusal
def test_mamba_1_says_that_it_needs_its_extension():
    x = torch.ones(1, 4, 8, device="cuda")
    with pytest.raises(MPSError, match="compiled for NVIDIA's GPUs"):
        selective_scan_fn(x, x, x[0], x[0], x[0])
