"""Plants one mistake at a time in correct kernels, with seeded sizes, and holds the checker to an independent oracle.

The oracle is the interpreter, with a trace of every address. A mistake is harmful if the kernel then leaves its
tensors, or if one program writes what another touches. Any other mistake has one well-defined result, which may be
wrong, as when a load with swapped strides stays inside its tensor. No checker can know that it was not meant.
"""

import collections
import random
import re

import numpy as np
import pytest
import torch

from tests.apple.checker.found import findings_of, kinds
from tools.judge.sources import define
from triton_apple.interpreter import running
from triton_apple.interpreter.launches import Launch, Tensor

HEAD = """
import triton
import triton.language as tl
@triton.jit
def kernel(x, w, out, m, n, k, x0, x1, w0, w1, out0, out1):
    i = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None]
    j = tl.program_id(1) * 16 + tl.arange(0, 16)[None, :]
"""
# For each: the shapes of x, w and out, and the body.
KERNELS = {
    "scale": ("mn mn mn", """
    left = tl.load(x + i * x0 + j * x1, (i < m) & (j < n), 0.0)
    right = tl.load(w + i * w0 + j * w1, (i < m) & (j < n), 0.0)
    tl.store(out + i * out0 + j * out1, left * right, (i < m) & (j < n))
"""),
    "transpose": ("mn mn nm", """
    tl.store(out + j * out0 + i * out1, tl.load(x + i * x0 + j * x1, (i < m) & (j < n), 0.0), (i < m) & (j < n))
"""),
    "matmul": ("mk kn mn", """
    total = tl.zeros((16, 16), tl.float32)
    for start in range(0, k, 16):
        p = start + tl.arange(0, 16)[None, :]
        q = start + tl.arange(0, 16)[:, None]
        left = tl.load(x + i * x0 + p * x1, (i < m) & (p < k), 0.0)
        total += tl.dot(left, tl.load(w + q * w0 + j * w1, (q < k) & (j < n), 0.0))
    tl.store(out + i * out0 + j * out1, total, (i < m) & (j < n))
"""),
    "column sums": ("mn mn 1n", """
    sums = tl.sum(tl.load(x + i * x0 + j * x1, (i < m) & (j < n), 0.0), 0, keep_dims=True)
    tl.atomic_add(out + j * out1, sums, (j < n))
"""),
}  # fmt: skip
MISTAKES = {
    "a mask dropped": (r"\((\w) < \w\)", r"(\1 >= 0)"),
    "a mask off by one": (r"\((\w) < (\w)\)", r"(\1 <= \2)"),
    "strides swapped": (r"\* (\w+)0 \+ (\w) \* \w+1", r"* \g<1>1 + \2 * \g<1>0"),
    "an atomic made plain": (r"tl.atomic_add\((.*), sums, (.*)\)", r"tl.store(\1, tl.load(\1, \2, 0.0) + sums, \2)"),
}
SIZES_FOR_EACH = 4


def planted(body):
    yield "none", body
    for name, (pattern, replacement) in MISTAKES.items():
        for found in re.finditer(pattern, body):
            yield name, body[: found.start()] + found.expand(replacement) + body[found.end() :]


def harm(kernel, grid, tensors, scalars, monkeypatch):
    """The kinds of finding that there should be."""
    readers, writers, is_plain, strays = collections.defaultdict(set), collections.defaultdict(set), set(), []
    touch = running._Recording._touch

    def trace(builder, pointers, mask, reads, writes):
        touch(builder, pointers, mask, reads, writes)
        base = builder.memory.bytes.ctypes.data
        for address in pointers.data[np.broadcast_to(mask, pointers.data.shape)].tolist():
            if not any(where.start <= address - base < where.stop for where in builder.memory.slices):
                strays.append(address)
                continue
            (writers if writes else readers)[address].add(builder.grid_idx)
            is_plain.update([address] * (reads != writes))

    described = [Tensor(at, "fp32", 0, tuple(each.shape), each.stride()) for at, each in enumerate(tensors)]
    buffers = [each.numpy().reshape(-1).view(np.uint8).copy() for each in tensors]
    with monkeypatch.context() as patch:
        patch.setattr(running._Recording, "_touch", trace)
        try:
            running.interpret(
                kernel, Launch(grid, dict(zip(kernel.arg_names, [*described, *scalars], strict=True)), buffers)
            )
        except IndexError:
            assert strays
    is_shared = any(len(writers[address] | readers[address]) > 1 for address in is_plain.intersection(writers))
    return {"bounds"} if strays else {"race"} if is_shared else set()


@pytest.mark.parametrize("name", KERNELS)
def test_every_harmful_mistake_is_found_and_nothing_else(name, monkeypatch):
    choose, (shapes, body), tally = random.Random(name), KERNELS[name], collections.Counter()
    torch.manual_seed(0)
    for mistake, text in planted(body):
        kernel = define(HEAD.replace("@triton.jit", "@triton.jit(do_not_specialize=range(3, 12))") + text, "kernel")
        for _ in range(SIZES_FOR_EACH):
            size = {"1": 1} | {letter: choose.choice([16, 32, *range(9, 45, 4)]) for letter in "mnk"}
            tensors = [torch.rand([size[letter] for letter in shape]) for shape in shapes.split()]
            scalars = [size["m"], size["n"], size["k"], *(stride for each in tensors for stride in each.stride())]
            grid = (-(-size["m"] // 16), -(-size["n"] // 16))
            expected = harm(kernel, grid, tensors, scalars, monkeypatch)
            found = set(kinds(findings_of(kernel, grid, *tensors, *scalars)))
            assert expected <= found and bool(found) == bool(expected), (mistake, text, size)
            tally[mistake, bool(found)] += 1
    print(name, dict(tally))
    assert not tally["none", True] and tally["a mask dropped", True] and tally["a mask off by one", True]
    assert tally["an atomic made plain" if "atomic" in body else "strides swapped", True]
