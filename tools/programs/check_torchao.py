"""torchao: its Triton kernels for integers, for block-sparse matrices and for routing tokens to experts."""

import pytest
import torch
from torchao.kernel import blockwise_quantization, bsr_dense_addmm, intmm_triton
from torchao.prototype.hqq.mixed_mm import pack_2xint4, triton_mixed_mm
from torchao.prototype.moe_training.ep.kernels import generate_permute_indices
from torchao.prototype.quantized_training.int8_mm import scaled_int8_mm

from tools.programs.agreement import agree, assert_near, random


def bytes_of(*shape):
    return torch.randint(-128, 128, shape, dtype=torch.int8)


def test_an_integer_product_through_an_operator_for_cuda_alone(monkeypatch):
    # torchao times these with CUDA's events, by itself. All of them would take the stand-in hours.
    monkeypatch.setattr(intmm_triton, "int8_mm_kernel_configs", intmm_triton.int8_mm_kernel_configs[:2])
    a, b = bytes_of(40, 64), bytes_of(64, 48)
    assert torch.equal(torch.ops.torchao.int_matmul(a.cuda(), b.cuda()).cpu(), a.int() @ b.int())


def test_a_scaled_integer_product():
    def reference(a, b, rows, columns):
        return a.float() @ b.float() * rows[:, None] * columns

    agree(scaled_int8_mm, reference, bytes_of(40, 64), bytes_of(64, 48), random(40), random(48), gradients=False)


def test_a_product_with_four_bit_weights():
    def ours(a, codes, scales, zeros):
        # Its autotuner may pick blocks with which it reads the wrong scales, on any GPU. These are one group deep.
        blocks = {"BLOCK_M": 32, "BLOCK_N": 32, "BLOCK_K": 64}
        return triton_mixed_mm(a, pack_2xint4(codes), scales, zeros, 64, kernel_type="debug", **blocks)

    def reference(a, codes, scales, zeros):
        return a @ ((codes - zeros.repeat_interleave(64, 0)) * scales.repeat_interleave(64, 0))

    codes, (scales, zeros) = torch.randint(16, (128, 64), dtype=torch.uint8), random(2, 2, 64, dtype=torch.float16)
    agree(ours, reference, random(32, 128, dtype=torch.float16), codes, scales, zeros, gradients=False)


def test_quantizing_to_fp8_by_blocks_and_back():
    weight = random(256, 128)
    codes, scales = blockwise_quantization.fp8_blockwise_weight_quant(weight.cuda())
    expected_scales = weight.view(2, -1).abs().amax(1, keepdim=True) / 448
    assert_near(scales, expected_scales, 1e-6)
    spread = scales.cpu().repeat_interleave(128, 0)
    expected = (weight / spread).to(torch.float8_e4m3fn)
    assert torch.equal(codes.view(torch.uint8).cpu(), expected.view(torch.uint8))
    assert_near(blockwise_quantization.fp8_blockwise_weight_dequant(codes, scales), expected.float() * spread, 1e-6)


def test_routing_tokens_to_experts():
    counts = torch.randint(9, (8,), dtype=torch.int32)
    results = (
        generate_permute_indices(counts.cuda(), 4, 2, 128, 16),
        generate_permute_indices(counts, 4, 2, 128, 16, True),
    )
    torch.testing.assert_close(*results, check_device=False)


def test_a_block_sparse_product():
    matrix, dense = random(32, 32) * torch.block_diag(*torch.ones(2, 16, 16)), random(32, 32)
    try:
        sparse = matrix.to_sparse_bsr(16).cuda()
    except NotImplementedError:
        pytest.skip("this PyTorch cannot put a block-sparse tensor on mps")
    assert_near(bsr_dense_addmm(torch.zeros(32, 32, device="cuda"), sparse, dense.cuda()), matrix @ dense, 1e-4)
