"""Multiplies a group of matrices of different sizes in one launch, and shows how to do without a table of pointers.

The usual way is to pass a tensor of each matrix's `data_ptr()`. That cannot work on a Mac: there `data_ptr()` is no
address, and a kernel may only use the buffers that are its arguments. So such a kernel is refused.

The rewrite works on every GPU, and has two steps:

1. On the host, put the matrices in one tensor, and make a table of where each one starts in it.
2. In the kernel, replace `tl.load(table + i).to(tl.pointer_type(...))` with `tensor + tl.load(table + i)`.
"""

import itertools

import torch
import triton
import triton.language as tl

DEVICE = triton.runtime.driver.active.get_active_torch_device()
TILE = 32


@triton.jit
def multiply_a_share(a, b, out, sizes, TILE: tl.constexpr):
    """The programs take the tiles of one product in turn. Every size is a multiple of TILE."""
    m, n, k = tl.load(sizes), tl.load(sizes + 1), tl.load(sizes + 2)
    step = tl.arange(0, TILE)
    for tile in range(tl.program_id(0), m // TILE * (n // TILE), tl.num_programs(0)):
        rows, columns = tile // (n // TILE) * TILE + step[:, None], tile % (n // TILE) * TILE + step[None, :]
        total = tl.zeros((TILE, TILE), tl.float32)
        for start in range(0, k, TILE):
            left, right = (
                tl.load(a + rows * k + start + step[None, :]),
                tl.load(b + (start + step[:, None]) * n + columns),
            )
            total = tl.dot(left, right, total)
        tl.store(out + rows * n + columns, total)


@triton.jit
def with_pointers(a_table, b_table, out_table, sizes, count, TILE: tl.constexpr):
    for i in range(count):
        a = tl.load(a_table + i).to(tl.pointer_type(tl.float16))
        b = tl.load(b_table + i).to(tl.pointer_type(tl.float16))
        out = tl.load(out_table + i).to(tl.pointer_type(tl.float16))
        multiply_a_share(a, b, out, sizes + 3 * i, TILE)


@triton.jit
def with_offsets(all_a, all_b, all_out, a_table, b_table, out_table, sizes, count, TILE: tl.constexpr):
    for i in range(count):
        a = all_a + tl.load(a_table + i)
        b = all_b + tl.load(b_table + i)
        out = all_out + tl.load(out_table + i)
        multiply_a_share(a, b, out, sizes + 3 * i, TILE)


def sizes_of(lefts: list[torch.Tensor], rights: list[torch.Tensor]) -> torch.Tensor:
    sizes = [[a.shape[0], b.shape[1], a.shape[1]] for a, b in zip(lefts, rights, strict=True)]
    return torch.tensor(sizes, dtype=torch.int32, device=DEVICE)


def grid() -> tuple[int]:
    return (triton.runtime.driver.active.utils.get_device_properties(DEVICE.index)["multiprocessor_count"],)


def multiply_through_pointers(lefts: list[torch.Tensor], rights: list[torch.Tensor]) -> list[torch.Tensor]:
    outs = [a.new_empty(a.shape[0], b.shape[1]) for a, b in zip(lefts, rights, strict=True)]
    tables = [torch.tensor([each.data_ptr() for each in group], device=DEVICE) for group in (lefts, rights, outs)]
    with_pointers[grid()](*tables, sizes_of(lefts, rights), len(outs), TILE)
    return outs


def multiply_through_offsets(lefts: list[torch.Tensor], rights: list[torch.Tensor]) -> list[torch.Tensor]:
    shapes = [(a.shape[0], b.shape[1]) for a, b in zip(lefts, rights, strict=True)]
    lengths = [a.numel() for a in lefts], [b.numel() for b in rights], [m * n for m, n in shapes]
    # This copies. A program that runs often would keep its matrices as views of one tensor from the start.
    all_a, all_b = (torch.cat([each.flatten() for each in group]) for group in (lefts, rights))
    all_out = all_a.new_empty(sum(lengths[2]))
    tables = [torch.tensor([0, *itertools.accumulate(each)], device=DEVICE) for each in lengths]
    with_offsets[grid()](all_a, all_b, all_out, *tables, sizes_of(lefts, rights), len(shapes), TILE)
    return [out.view(shape) for out, shape in zip(all_out.split(lengths[2]), shapes, strict=True)]


if __name__ == "__main__":
    torch.manual_seed(0)
    problems = [(128, 64, 96), (32, 32, 32), (64, 160, 64)]
    group_a = [torch.randn(m, k, device=DEVICE, dtype=torch.float16) for m, _, k in problems]
    group_b = [torch.randn(k, n, device=DEVICE, dtype=torch.float16) for _, n, k in problems]
    expected = [(a.float() @ b.float()).half() for a, b in zip(group_a, group_b, strict=True)]

    try:
        torch.testing.assert_close(multiply_through_pointers(group_a, group_b), expected, atol=1e-3, rtol=1e-3)
    except triton.TritonError as refusal:
        print(f"A table of pointers is refused:\n{refusal}\n")
    torch.testing.assert_close(multiply_through_offsets(group_a, group_b), expected, atol=1e-3, rtol=1e-3)
    print("With a table of offsets, each product matches PyTorch's.")
