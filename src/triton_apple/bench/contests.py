"""Each piece of work, as Triton, PyTorch and MLX do it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import triton
from torch.nn import functional

from triton_apple.bench import kernels

HEADS = 8
EPSILON = 1e-5
# The tiles that others found quickest on an M4 Pro. They are fixed, so that reports can be compared.
MATMUL_TILE = {"ROWS": 64, "COLUMNS": 64, "DEPTH": 32}
ATTENTION_TILE = {"QUERIES": 64, "KEYS": 32}


@dataclass(frozen=True)
class Contest:
    title: str
    dtype: torch.dtype
    shapes: Sequence[tuple[int, ...]]  # of the inputs. The result is shaped as the first
    triton: Callable[..., object]  # takes the inputs, and then the tensor to write
    pytorch: Callable[..., torch.Tensor]
    mlx: Callable[..., Any]  # takes the module mlx.core, and then the inputs
    amount: float  # of work in one call: a time in seconds divides it to give `unit`
    unit: str


def all_contests(size: int) -> Iterator[Contest]:
    narrow = torch.float16, torch.bfloat16
    yield from (_matmul(size, dtype) for dtype in (*narrow, torch.float32))
    # Neither is a multiple of 16, and the second is not one of 4.
    yield from (_matmul(edge, torch.float16) for edge in (size // 4 - 4, size // 4 + 1))
    yield from (_attention(size, head, dtype) for head in (64, 128) for dtype in narrow)
    for dtype in (torch.float32, torch.bfloat16):
        yield from _bound_by_memory(size, dtype)


def _matmul(n: int, dtype: torch.dtype) -> Contest:
    grid = triton.cdiv(n, MATMUL_TILE["COLUMNS"]), triton.cdiv(n, MATMUL_TILE["ROWS"])
    return Contest(
        f"matmul, {n} cubed",
        dtype,
        [(n, n)] * 2,
        lambda a, b, out: kernels.matmul[grid](a, b, out, n, n, n, **MATMUL_TILE),
        torch.matmul,
        lambda mx, a, b: mx.matmul(a, b),
        2 * n**3 / 1e12,
        "TFLOP/s",
    )


def _attention(length: int, head: int, dtype: torch.dtype) -> Contest:
    grid, scale = (length // ATTENTION_TILE["QUERIES"], HEADS), head**-0.5
    return Contest(
        f"attention, {HEADS} heads of {head}, {length} tokens",
        dtype,
        [(1, HEADS, length, head)] * 3,
        lambda *tensors: kernels.attention[grid](*tensors, length, scale, head, **ATTENTION_TILE),
        functional.scaled_dot_product_attention,
        lambda mx, *arrays: mx.fast.scaled_dot_product_attention(*arrays, scale=scale),
        4 * HEADS * length**2 * head / 1e12,
        "TFLOP/s",
    )


def _bound_by_memory(n: int, dtype: torch.dtype) -> Iterator[Contest]:
    gigabytes, warps = n * n * dtype.itemsize / 1e9, max(1, min(8, n // 256))
    yield Contest(
        f"add, {n} by {n}",
        dtype,
        [(n, n)] * 2,
        lambda *tensors: kernels.add[(n * n // 1024,)](*tensors, n * n, 1024),
        torch.add,
        lambda mx, x, y: mx.add(x, y),
        3 * gigabytes,
        "GB/s",
    )
    yield Contest(
        f"softmax, {n} by {n}",
        dtype,
        [(n, n)],
        lambda *tensors: kernels.softmax[(n,)](*tensors, n, num_warps=warps),
        lambda x: x.softmax(-1),
        lambda mx, x: mx.softmax(x, axis=-1, precise=True),
        2 * gigabytes,
        "GB/s",
    )
    yield Contest(
        f"layer norm, {n} by {n}",
        dtype,
        [(n, n), (n,), (n,)],
        lambda *tensors: kernels.layer_norm[(n,)](*tensors, EPSILON, n, num_warps=warps),
        lambda x, gain, bias: functional.layer_norm(x, (n,), gain, bias, EPSILON),
        lambda mx, *arrays: mx.fast.layer_norm(*arrays, EPSILON),
        2 * gigabytes,
        "GB/s",
    )
