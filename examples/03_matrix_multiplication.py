"""Multiplies matrices tile by tile, with a fused activation, and lets the autotuner choose the tiles."""

import torch
import triton
import triton.language as tl

DEVICE = triton.runtime.driver.active.get_active_torch_device()
TILES = [(64, 64, 32), (128, 64, 32), (32, 32, 64)]


def candidates() -> list[triton.Config]:
    # Programs commonly take every GPU that is not NVIDIA's for AMD's. A Mac ignores AMD's hints.
    is_cuda = triton.runtime.driver.active.get_current_target().backend == "cuda"
    hints = {} if is_cuda else {"waves_per_eu": 2, "matrix_instr_nonkdim": 16, "kpack": 2}
    return [triton.Config({"TILE_M": m, "TILE_N": n, "TILE_K": k, **hints}, num_stages=2) for m, n, k in TILES]


@triton.autotune(candidates(), key=["M", "N", "K"])
@triton.jit
def matmul_kernel(
    a, b, out, M, N, K, a_strides, b_strides,
    ACTIVATION: tl.constexpr, TILE_M: tl.constexpr, TILE_N: tl.constexpr, TILE_K: tl.constexpr,
):  # fmt: skip
    # Neighbouring programs take tiles from a band of 8 rows of tiles, so that they read much the same data.
    tiles_m, tiles_n = tl.cdiv(M, TILE_M), tl.cdiv(N, TILE_N)
    tile_m, tile_n = tl.swizzle2d(tl.program_id(0) // tiles_n, tl.program_id(0) % tiles_n, tiles_m, tiles_n, 8)
    tl.assume(tile_m >= 0)
    rows = tile_m * TILE_M + tl.arange(0, TILE_M)[:, None]
    columns = tile_n * TILE_N + tl.arange(0, TILE_N)[None, :]

    total = tl.zeros((TILE_M, TILE_N), tl.float32)
    for start in range(0, K, TILE_K):
        k = start + tl.arange(0, TILE_K)
        # A row or column past the edge wraps round, which saves a mask. Its result is never stored.
        left = tl.load(a + rows % M * a_strides[0] + k[None, :] * a_strides[1], mask=k[None, :] < K, other=0.0)
        right = tl.load(b + k[:, None] * b_strides[0] + columns % N * b_strides[1], mask=k[:, None] < K, other=0.0)
        total = tl.dot(left, right, total)
    if ACTIVATION == "leaky_relu":
        total = tl.maximum(total, 0.01 * total)
    tl.store(out + rows * N + columns, total.to(out.dtype.element_ty), mask=(rows < M) & (columns < N))


def matmul(a: torch.Tensor, b: torch.Tensor, activation: str = "") -> torch.Tensor:
    (m, k), n = a.shape, b.shape[1]
    out = a.new_empty(m, n)

    def grid(meta):
        return (triton.cdiv(m, meta["TILE_M"]) * triton.cdiv(n, meta["TILE_N"]),)

    matmul_kernel[grid](a, b, out, m, n, k, a.stride(), b.stride(), activation)
    return out


@triton.testing.perf_report(
    triton.testing.Benchmark(
        x_names=["size"],
        x_vals=[128],
        line_arg="function",
        line_vals=[matmul, torch.matmul],
        line_names=["Triton", "PyTorch"],
        ylabel="TFLOPS",
        plot_name="matmul",
        args={},
    )
)
def throughput(size, function):
    a, b = torch.randn(2, size, size, device=DEVICE, dtype=torch.float16)
    return 2 * size**3 / triton.testing.do_bench(lambda: function(a, b)) / 1e9


if __name__ == "__main__":
    torch.manual_seed(0)
    x = torch.randn(144, 80, device=DEVICE, dtype=torch.float16)
    y = torch.randn(80, 112, device=DEVICE, dtype=torch.float16)
    exact = x.float() @ y.float()
    torch.testing.assert_close(matmul(x, y), exact.half(), atol=1e-3, rtol=1e-3)
    activated = torch.nn.functional.leaky_relu(exact).half()
    torch.testing.assert_close(matmul(x, y, "leaky_relu"), activated, atol=1e-3, rtol=1e-3)
    print(f"The product matches PyTorch's. The autotuner chose {matmul_kernel.best_config}.")
    throughput.run(print_data=True)
