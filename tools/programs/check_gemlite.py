"""GemLite: linear layers with weights of a few bits. It has a different kernel for each size of batch."""

import gemlite
import pytest
import torch
from gemlite.helper import A16W4_MXFP, A8W8_INT8_dynamic

from tools.programs.agreement import assert_near, random

INPUTS, OUTPUTS, GROUP = 1024, 256, 128


@pytest.fixture(autouse=True, scope="module")
def untuned():
    """The library's own switch. Its candidates would take the stand-in hours."""
    gemlite.set_autotune(False)


@pytest.mark.parametrize(("bits", "batch"), [(4, 1), (4, 8), (4, 80), (2, 8)])
def test_packed_weights(bits, batch):
    codes = torch.randint(2**bits, (OUTPUTS * INPUTS // GROUP, GROUP), dtype=torch.uint8)
    scales, zeros = (0.01 + 0.02 * torch.rand(len(codes), 1)).half(), (2**bits * torch.rand(len(codes), 1)).half()
    layer = gemlite.GemLiteLinear(bits, GROUP, INPUTS, OUTPUTS, gemlite.DType.FP16, gemlite.DType.FP16)
    layer.pack(codes.cuda(), scales.cuda(), zeros.cuda(), None)
    x, weight = random(batch, INPUTS, dtype=torch.float16), (codes - zeros.float()) * scales.float()
    assert_near(layer(x.cuda()), x.float() @ weight.view(OUTPUTS, INPUTS).T, 4e-3)


# The tolerance is what rounding the weights to so few bits costs.
@pytest.mark.parametrize(("scheme", "tolerance"), [(A8W8_INT8_dynamic, 2e-2), (A16W4_MXFP, 0.15)])
def test_a_converted_layer(scheme, tolerance):
    linear, x = torch.nn.Linear(INPUTS, OUTPUTS), random(16, INPUTS, dtype=torch.float16)
    expected = linear(x.float())
    # As with TORCH_COMPILE_DISABLE=1. In a compiled graph, nothing can make PyTorch convert to float8 on mps.
    with torch.compiler.set_stance("force_eager"):
        layer = scheme(device="cuda:0", dtype=torch.float16).from_linear(linear.half().cuda())
    assert_near(layer(x.cuda()), expected, tolerance)
