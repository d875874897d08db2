"""A softmax that reads each row once, launched with as many programs as the GPU can hold at a time."""

import torch
import triton
import triton.language as tl
from triton.runtime import driver

DEVICE = driver.active.get_active_torch_device()
LIMITS = driver.active.utils.get_device_properties(DEVICE.index)
WARPS = 8


@triton.jit
def softmax_kernel(out, x, row_stride, rows, columns, BLOCK: tl.constexpr, STAGES: tl.constexpr):
    column = tl.arange(0, BLOCK)
    inside = column < columns
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=STAGES):
        values = tl.load(x + row * row_stride + column, mask=inside, other=-float("inf"))
        weights = tl.exp(values - tl.max(values))
        tl.store(out + row * columns + column, weights / tl.sum(weights), mask=inside)


def softmax(x: torch.Tensor) -> torch.Tensor:
    rows, columns = x.shape
    out = x.new_empty(rows, columns)
    stages = 4 if LIMITS["max_shared_mem"] > 200_000 else 2
    arguments = out, x, x.stride(0), rows, columns, triton.next_power_of_2(columns), stages

    # Compile without launching, to learn what one program needs. Metal reports no registers, so on a Mac the count is
    # an estimate. It changes the number of programs, and never the result.
    kernel = softmax_kernel.warmup(*arguments, num_warps=WARPS, grid=(1,))
    kernel._init_handles()
    by_registers = LIMITS["max_num_regs"] // (kernel.n_regs * LIMITS["warpSize"] * WARPS)
    by_shared_memory = LIMITS["max_shared_mem"] // kernel.metadata.shared
    programs = LIMITS["multiprocessor_count"] * min(by_registers, by_shared_memory)

    kernel[min(programs, rows), 1, 1](*arguments)
    return out


@triton.testing.perf_report(
    triton.testing.Benchmark(
        x_names=["columns"],
        x_vals=[640, 1024],
        line_arg="function",
        line_vals=[softmax, torch.nn.Softmax(dim=1)],
        line_names=["Triton", "PyTorch"],
        ylabel="GB/s",
        plot_name="softmax",
        args={"rows": 64},
    )
)
def bandwidth(rows, columns, function):
    x = torch.randn(rows, columns, device=DEVICE)
    device_module = getattr(torch, DEVICE.type)
    device_module.set_stream(device_module.Stream())
    return 2 * x.nbytes / triton.testing.do_bench(lambda: function(x)) / 1e6


if __name__ == "__main__":
    torch.manual_seed(0)
    scores = torch.randn(523, 781, device=DEVICE)
    torch.testing.assert_close(softmax(scores), torch.softmax(scores, dim=1))
    print("The softmax matches PyTorch's.")
    bandwidth.run(print_data=True)
