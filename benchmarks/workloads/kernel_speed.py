"""Microseconds that two of the smoke kernels take on the GPU, once their results are checked."""

import torch
import triton

from triton_smoke.kernels import programs

SIZE = 4096
a, b = (torch.randn(SIZE, SIZE, device="cuda", dtype=torch.float16) for _ in range(2))
x, out = a.float(), torch.empty(SIZE, SIZE, device="cuda")


def matmul() -> None:
    programs.matmul[(SIZE // 128, SIZE // 128)](a, b, out, SIZE, SIZE, SIZE, 128, 128, 64, num_warps=8)


def softmax() -> None:
    programs.softmax[(SIZE,)](x, out, SIZE, SIZE)


for launch, expected, tolerance in ((matmul, x @ b.float(), 1e-2), (softmax, x.softmax(1), 1e-5)):
    launch()
    torch.testing.assert_close(out, expected, atol=tolerance, rtol=tolerance)
    print(launch.__name__, triton.testing.do_bench(launch, return_mode="median") * 1e3)
