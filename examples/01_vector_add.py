"""Adds two vectors: a kernel, its grid, a mask, and a benchmark."""

import torch
import triton
import triton.language as tl

# This is `mps` on a Mac, `cuda` beside an NVIDIA GPU, and `cpu` with TRITON_MPS_DEVICE=cpu.
DEVICE = triton.runtime.driver.active.get_active_torch_device()


@triton.jit
def add_kernel(left, right, out, length, BLOCK: tl.constexpr):
    # Each program takes one block. The last block may reach past the end, and the mask keeps it from doing harm.
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = index < length
    tl.store(out + index, tl.load(left + index, mask=inside) + tl.load(right + index, mask=inside), mask=inside)


def add(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    assert left.device == right.device == DEVICE
    out = torch.empty_like(left)
    add_kernel[lambda meta: (triton.cdiv(out.numel(), meta["BLOCK"]),)](left, right, out, out.numel(), BLOCK=1024)
    return out


@triton.testing.perf_report(
    triton.testing.Benchmark(
        x_names=["length"],
        x_vals=[2**12, 2**16],
        x_log=True,
        line_arg="function",
        line_vals=[add, torch.add],
        line_names=["Triton", "PyTorch"],
        styles=[("blue", "-"), ("green", "-")],
        ylabel="GB/s",
        plot_name="vector-add",
        args={},
    )
)
def bandwidth(length, function):
    left, right = torch.rand(2, length, device=DEVICE)
    median, slowest, quickest = triton.testing.do_bench(lambda: function(left, right), quantiles=[0.5, 0.8, 0.2])
    return tuple(3 * left.nbytes / milliseconds / 1e6 for milliseconds in (median, slowest, quickest))


if __name__ == "__main__":
    torch.manual_seed(0)
    x, y = torch.rand(2, 50_001, device=DEVICE)
    torch.testing.assert_close(add(x, y), x + y)
    print("The sum matches PyTorch's.")
    bandwidth.run(print_data=True)
