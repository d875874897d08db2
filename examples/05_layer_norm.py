"""Layer normalization with its backward pass, in which programs share their sums under a lock.

Metal cannot promise that a program which waits for a lock will ever get it. So on a Mac the programs of that kernel run
one after another, and a warning says so. The result is right, but a kernel with no lock would be quicker.
"""

import torch
import triton
import triton.language as tl

DEVICE = triton.runtime.driver.active.get_active_torch_device()
GROUPS = 8  # of rows, each with its own lock and its own partial sums


@triton.jit
def forward_kernel(x, out, weight, bias, means, scales, columns, epsilon, BLOCK: tl.constexpr):
    row, column = tl.program_id(0), tl.arange(0, BLOCK)
    inside = column < columns
    values = tl.load(x + row * columns + column, mask=inside, other=0.0).to(tl.float32)
    mean = tl.sum(values) / columns
    centred = tl.where(inside, values - mean, 0.0)
    scale = 1 / tl.sqrt(tl.sum(centred * centred) / columns + epsilon)
    result = centred * scale * tl.load(weight + column, mask=inside) + tl.load(bias + column, mask=inside)
    tl.store(out + row * columns + column, result, mask=inside)
    tl.store(means + row, mean)
    tl.store(scales + row, scale)


@triton.jit
def backward_kernel(
    x_grad, out_grad, x, weight, means, scales, partial_sums, locks, columns, GROUPS: tl.constexpr, BLOCK: tl.constexpr
):
    row, column = tl.program_id(0), tl.arange(0, BLOCK)
    inside, at = column < columns, row * columns + column
    scale = tl.load(scales + row)
    normalized = tl.where(inside, (tl.load(x + at, mask=inside).to(tl.float32) - tl.load(means + row)) * scale, 0.0)
    given = tl.load(out_grad + at, mask=inside, other=0.0).to(tl.float32)
    weighted = given * tl.load(weight + column, mask=inside, other=0.0)
    correction = (normalized * tl.sum(normalized * weighted) + tl.sum(weighted)) / columns
    tl.store(x_grad + at, (weighted - correction) * scale, mask=inside)

    group = row % GROUPS
    for_weight = partial_sums + 2 * group * columns + column
    for_bias = for_weight + columns
    while tl.atomic_cas(locks + group, 0, 1) == 1:
        pass
    tl.store(for_weight, tl.load(for_weight, mask=inside) + given * normalized, mask=inside)
    tl.store(for_bias, tl.load(for_bias, mask=inside) + given, mask=inside)
    tl.debug_barrier()  # every thread must have stored its part before one of them opens the lock
    tl.atomic_xchg(locks + group, 0)


class LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(context, x, weight, bias, epsilon):
        rows, columns = x.shape
        out, block = torch.empty_like(x), triton.next_power_of_2(columns)
        means, scales = torch.empty(2, rows, device=x.device)
        forward_kernel[(rows,)](x, out, weight, bias, means, scales, columns, epsilon, block, num_warps=4, num_ctas=1)
        context.save_for_backward(x, weight, means, scales)
        return out

    @staticmethod
    def backward(context, out_grad):
        x, weight, means, scales = context.saved_tensors
        rows, columns = x.shape
        x_grad, partial_sums = torch.empty_like(x), torch.zeros(GROUPS, 2, columns, device=x.device)
        locks = torch.zeros(GROUPS, dtype=torch.int32, device=x.device)
        tensors = x_grad, out_grad.contiguous(), x, weight, means, scales, partial_sums, locks
        backward_kernel[(rows,)](*tensors, columns, GROUPS, triton.next_power_of_2(columns))
        weight_grad, bias_grad = partial_sums.sum(0).to(weight.dtype)
        return x_grad, weight_grad, bias_grad, None


def ours(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return LayerNorm.apply(x, weight, bias, 1e-5)


def pytorchs(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.layer_norm(x, weight.shape, weight, bias, 1e-5)


def random_inputs(rows: int, columns: int) -> list[torch.Tensor]:
    return [torch.randn(shape, device=DEVICE, requires_grad=True) for shape in ((rows, columns), columns, columns)]


@triton.testing.perf_report(
    triton.testing.Benchmark(
        x_names=["columns"],
        x_vals=[768],
        line_arg="function",
        line_vals=[ours, pytorchs],
        line_names=["Triton", "PyTorch"],
        ylabel="ms",
        plot_name="layer-norm-backward",
        args={"rows": 32},
    )
)
def backward_time(rows, columns, function):
    inputs = random_inputs(rows, columns)
    out = function(*inputs)
    gradient = torch.randn_like(out)
    return triton.testing.do_bench(lambda: out.backward(gradient, retain_graph=True), grad_to_none=inputs)


if __name__ == "__main__":
    torch.manual_seed(0)
    given, gradient = random_inputs(115, 768), torch.randn(115, 768, device=DEVICE)
    results = [(out := layer(*given), *torch.autograd.grad(out, given, gradient)) for layer in (ours, pytorchs)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    print("The result, and each of its three gradients, matches PyTorch's.")
    backward_time.run(print_data=True)
