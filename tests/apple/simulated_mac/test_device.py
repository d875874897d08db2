"""The simulated device is as strict as a Mac's, and computes what the CPU does."""

import copy
import io

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from simulated_mps import metal
from torch import nn

from triton_apple.errors import MisplacedTensorError
from triton_apple.runtime.devices import AppleGPU

MODELS = {
    "perceptron": (
        lambda: nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.LayerNorm(8), nn.RMSNorm(8), nn.Tanh()),
        (4, 8),
    ),
    "convolutions": (lambda: nn.Sequential(nn.Conv2d(2, 4, 3), nn.GroupNorm(2, 4), nn.MaxPool2d(2)), (2, 2, 8, 8)),
    "transformer": (lambda: nn.TransformerEncoderLayer(8, 2, 16, dropout=0), (3, 2, 8)),
}


def ones(*shape):
    return torch.ones(*shape, device="mps")


@pytest.mark.parametrize("name", MODELS)
def test_a_model_learns_as_on_the_cpu(name):
    make, shape = MODELS[name]
    torch.manual_seed(0)
    first, x, target = make(), torch.rand(shape), torch.rand(())

    def loss_after_two_steps(device):
        model = copy.deepcopy(first).to(device)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for _ in range(3):
            loss = (model(x.to(device)) - target).square().mean()
            loss.backward()
            optimizer.step()
        return loss.item()

    assert loss_after_two_steps("mps") == pytest.approx(loss_after_two_steps("cpu"), rel=1e-4)


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: ones(2).double(), TypeError, "float64"),
        (lambda: torch.zeros(2, dtype=torch.float64).to("mps"), TypeError, "float64"),
        (lambda: ones(2) + torch.ones(2), RuntimeError, "same device"),
        (lambda: ones(2, 2) @ torch.ones(2, 2), RuntimeError, "same device"),
        (lambda: ones(2).numpy(), TypeError, "numpy"),
        (lambda: ones(2).to(torch.float8_e5m2), TypeError, "does not have support"),
        (lambda: torch.rand(2, device="mps", generator=torch.Generator()), RuntimeError, "generator"),
    ],
)
def test_it_refuses_what_a_mac_refuses(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()


def test_a_tensor_is_saved_and_loaded():
    torch.save(torch.arange(4, device="mps")[1:], file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()))
    assert loaded.is_mps and loaded.tolist() == [1, 2, 3]


@triton.jit
def copy_four(unused, source, target):
    tl.store(target + tl.arange(0, 4), tl.load(source + tl.arange(0, 4)))


def test_the_real_driver_binds_a_view_as_its_storage_and_offset():
    assert type(triton.runtime.driver.active.device) is AppleGPU
    cache, new = torch.zeros(8, device="mps"), torch.arange(6.0, device="mps")
    copy_four[(1,)](cache[:0], new[2:], cache[1:])  # the empty view's data_ptr() is 0
    assert cache.tolist() == [0, 2, 3, 4, 5, 0, 0, 0]


@triton.jit
def shift(source, target, by, factor, is_wanted):
    at = tl.arange(0, 256)
    tl.store(target + at, tl.load(source + (at + by) % 256) * factor, is_wanted)


def test_a_launch_like_the_last_is_still_checked():
    """From its second launch on, a kernel takes a shortcut past the conversion of its arguments."""
    x, out = torch.arange(256.0, device="mps"), torch.zeros(256, device="mps")
    for by, factor, is_wanted in ((2, 1.0, True), (3, 0.5, True), (5, 2.0, False), (3, np.float64(0.5), True)):
        shift[(1,)](x, out, by, factor, is_wanted)
    assert torch.equal(out, x.roll(-3) / 2)
    with pytest.raises(MisplacedTensorError, match="argument target of shift"):
        shift[(1,)](x, out.cpu(), 2, 1.0, True)
    shift[(1,)](triton.reinterpret(x.view(torch.int32), tl.float32), out, 2, 1.0, True)
    shift[(1,)](x, x, 2, 1.0, True)
    assert torch.equal(x, out) and b"tt_overlap = true" in metal.compiled[-1]
