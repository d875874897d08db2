"""Multiplies matrices in the microscaling formats: 4- or 8-bit floats, of which each run of 32 shares a scale.

The host code is written for CUDA alone, so on a Mac start it with `triton-mps run 10_block_scaled_matmul.py`.
An Apple GPU has no instruction for these formats, so `tl.dot_scaled` widens the numbers first.
"""

import torch
import triton
import triton.language as tl
from triton.tools.mxfp import MXFP4Tensor, MXScaleTensor
from triton.tools.tensor_descriptor import TensorDescriptor

RUN = tl.constexpr(32)
TILE, DEPTH = 32, 64
PER_BYTE = {"e2m1": 2, "e4m3": 1}


@triton.jit
def scaled_kernel(
    a, a_scales, b, b_scales, out, K,
    A_FORMAT: tl.constexpr, B_FORMAT: tl.constexpr, TILE: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    scale_at = tl.arange(0, TILE)[:, None] * (K // RUN) + tl.arange(0, DEPTH // RUN)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for step in range(K // DEPTH):
        left, right = a.load([row, step * a.block_shape[1]]), b.load([column, step * b.block_shape[1]])
        left_scale = tl.load(a_scales + (row * K + step * DEPTH) // RUN + scale_at)
        right_scale = tl.load(b_scales + (column * K + step * DEPTH) // RUN + scale_at)
        total = tl.dot_scaled(left, left_scale, A_FORMAT, right.T, right_scale, B_FORMAT, total)
    out.store([row, column], total)


def random_matrix(rows: int, columns: int, kind: str) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Its bytes, its scales, and the numbers that they stand for."""
    elements = MXFP4Tensor(size=(rows, columns), device="cuda").random()
    values = elements.to(torch.float32)
    if kind == "e2m1":
        packed = elements.to_packed_tensor(dim=1)
    else:
        # Not every PyTorch can make an 8-bit float on `mps`, but each can hold its bytes.
        packed = values.cpu().to(torch.float8_e4m3fn).view(torch.uint8).cuda()
    scales = MXScaleTensor(size=(rows, columns // RUN.value), device="cuda").random(low=1 / 8, high=2.0)
    return packed, scales.data, values * scales.to(torch.float32).repeat_interleave(RUN.value, dim=1)


def check(m: int, n: int, k: int, a_format: str, b_format: str) -> None:
    (a, a_scales, a_values), (b, b_scales, b_values) = random_matrix(m, k, a_format), random_matrix(n, k, b_format)
    out = torch.empty(m, n, device="cuda")
    left = TensorDescriptor.from_tensor(a, [TILE, DEPTH // PER_BYTE[a_format]])
    right = TensorDescriptor.from_tensor(b, [TILE, DEPTH // PER_BYTE[b_format]])
    result = TensorDescriptor.from_tensor(out, [TILE, TILE])
    scaled_kernel[m // TILE, n // TILE](left, a_scales, right, b_scales, result, k, a_format, b_format, TILE, DEPTH)
    torch.testing.assert_close(out, a_values @ b_values.T)


if __name__ == "__main__":
    assert torch.cuda.is_available() and torch.cuda.get_device_capability() >= (8, 0)
    torch.manual_seed(0)
    for formats in (("e2m1", "e2m1"), ("e4m3", "e4m3"), ("e4m3", "e2m1")):
        check(64, 96, 128, *formats)
        print(f"The product of {' and '.join(formats)} matches PyTorch's.")
