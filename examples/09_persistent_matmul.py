"""A matrix product with one program for each core of the GPU, which works through many tiles, under the profiler.

The host code is written for CUDA alone, so on a Mac start it with `triton-mps run 09_persistent_matmul.py`.
Proton, the profiler, cannot see an Apple GPU: there it warns, and records nothing.
"""

import argparse

import torch
import triton
import triton.language as tl
import triton.profiler as proton
import triton.profiler.viewer as proton_viewer


def describe_launch(grid, kernel, arguments):
    """Tells the profiler how much work a launch does."""
    m, n, k = arguments["M"], arguments["N"], arguments["K"]
    return {"name": f"{kernel.name} [{m} x {n} x {k}]", "flops16": 2.0 * m * n * k}


@triton.jit(launch_metadata=describe_launch)
def persistent_kernel(a, b, out, M, N, K, CORES: tl.constexpr, TILE: tl.constexpr):
    # A descriptor does the masking: it reads zeros past the edges, and writes nothing there.
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [TILE, TILE])
    right = tl.make_tensor_descriptor(b, [N, K], [K, 1], [TILE, TILE])
    result = tl.make_tensor_descriptor(out, [M, N], [N, 1], [TILE, TILE])
    across = tl.cdiv(N, TILE)
    for tile in tl.range(tl.program_id(0), tl.cdiv(M, TILE) * across, CORES, flatten=True):
        row, column = tile // across * TILE, tile % across * TILE
        total = tl.zeros((TILE, TILE), tl.float32)
        for k in range(0, K, TILE):
            total = tl.dot(left.load([row, k]), right.load([column, k]).T, total)
        result.store([row, column], total.to(tl.float16))


def linear(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """`a @ b.T`, where the rows of both and of the result are multiples of 16 bytes long."""
    assert a.is_cuda and b.is_cuda
    (m, k), n = a.shape, b.shape[0]
    out = torch.empty(m, n, device="cuda", dtype=a.dtype)
    cores = torch.cuda.get_device_properties("cuda").multi_processor_count
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
    persistent_kernel[(cores,)](a, b, out, m, n, k, cores, TILE=32)
    return out


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-K", type=int, default=72, help="the length of each sum, a multiple of 8")
    depth = parser.parse_args().K

    torch.manual_seed(0)
    x = torch.randn(200, depth, device="cuda", dtype=torch.float16)
    weight = torch.randn(168, depth, dtype=torch.float16).cuda()
    torch.testing.assert_close(linear(x, weight), (x.float() @ weight.float().T).half(), atol=1e-3, rtol=1e-3)
    print(f"On {torch.cuda.get_device_name()}, the product matches PyTorch's.")

    proton.start("matmul", hook="triton")
    proton.deactivate()
    linear(x, weight)  # a first run is not typical, so it is left out
    proton.activate()
    linear(x, weight)
    with proton.scope("PyTorch", {"flops16": 2.0 * x.numel() * len(weight)}):
        x @ weight.T
    proton.finalize()
    proton_viewer.print_tree(*proton_viewer.parse(["time/ms"], "matmul.hatchet"))
