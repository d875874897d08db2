"""Prints what the core on the path does at run time. Both cores must print the same.

python -m tools.oracle.observations TOPIC...
"""

import collections
import enum
import itertools
import json
import os
import sys
import warnings

import numpy as np
import triton
import triton.language as tl
from triton._C import libtriton
from triton.backends.compiler import BaseBackend
from triton.tools.tensor_descriptor import TensorDescriptor

from tools.oracle import callees

Pair = collections.namedtuple("Pair", "left right")
Size = enum.IntEnum("Size", {"ONE": 1, "LARGE": 32})


class Buffer:
    """As much of a tensor as a launch looks at."""

    shape = (64, 64)

    def __init__(self, dtype, address):
        self.dtype, self.address = dtype, address

    def data_ptr(self):
        return self.address

    def __repr__(self):
        return f"Buffer({self.dtype}, {self.address})"


class OwnRules(BaseBackend):
    supports_native_tensor_specialization = False

    @staticmethod
    def get_tensor_specialization(arg, **flags):
        return f"own {arg.data_ptr()} {flags}"


def outcome(function, *arguments):
    try:
        return repr(function(*arguments))
    except Exception as error:
        return type(error).__name__


def specialization():
    edges = [sign * 2**bits + step for bits in (0, 4, 31, 32, 63, 64) for sign in (1, -1) for step in (-1, 0, 1)]
    buffers = [Buffer(dtype, address) for dtype in (tl.float16, tl.int1, "torch.uint8", "odd") for address in (0, 8)]
    others = [True, False, 1.0, None, "text", [1], np.int32(1), np.float64(1), *Size, tl.constexpr(3), callees.add]
    nested = [(), (1, 16, None), (buffers[0], (3, 2.0)), Pair(1, buffers[1]), ("text",)]
    descriptor = TensorDescriptor(buffers[0], [64, 64], [64, 1], [16, 32])
    return {
        f"{backend.__name__} {argument} {flags}": outcome(libtriton.native_specialize_impl, backend, argument, *flags)
        for backend in (BaseBackend, OwnRules)
        for argument in (*edges, *buffers, *others, *nested, descriptor)
        for flags in itertools.product((False, True), repeat=3)
    }


def descriptors():
    signature = ("i32", "tensordesc<fp16[8]>", ("i32", ("i32",), "tensordesc<i8[4]>"), ("i32",))
    arguments, paths = (1, "a", (2, (3,), "b"), (4,)), {1: {}, 2: {2: {}}}
    return {
        str(metadata): outcome(
            libtriton.make_tensordesc_args, arguments, signature, paths, metadata, ("launch",), lambda *given: [*given]
        )
        for metadata in ([], ["first", "second"])
    }


def variables():
    seen = {}
    for value in (None, "", "0", "1", "On", "y", "YES", "false", "2", "ieee"):
        os.environ.pop("TRITON_F32_DEFAULT", None)
        os.environ.update({} if value is None else {"TRITON_F32_DEFAULT": value})
        seen[str(value)] = [
            libtriton.getenv("TRITON_F32_DEFAULT"),
            libtriton.getenv("TRITON_F32_DEFAULT", "default"),
            libtriton.getenv_bool("TRITON_F32_DEFAULT", None),
            libtriton.get_cache_invalidating_env_vars().get("TRITON_F32_DEFAULT"),
        ]
    return seen


def interpreter():
    from triton._C.libtriton import interpreter as core

    random, seen = np.random.default_rng(0), {}
    relaxed = core.MEM_SEMANTIC.RELAXED
    for dtype in map(np.dtype, ("i4", "i8", "u4", "u8", "f2", "f4", "f8")):
        memory, values, expected = (random.uniform(0, 4, size).astype(dtype) for size in (16, (4, 8), (4, 8)))
        mask = random.random((4, 8)) < 0.7
        pointers = (memory.ctypes.data + random.integers(0, 16, (4, 8)) * dtype.itemsize).astype(np.uint64)
        wild = np.where(mask, pointers, np.uint64(8))  # a lane that is masked off may point anywhere
        steps = {
            "load": (core.load, wild.T, mask.T, values.T, dtype),
            "load nothing": (core.load, wild, mask & False, values, dtype),
            "cas": (core.atomic_cas, pointers, expected, values, relaxed),
            "store": (core.store, wild.T, values.T, mask.T),
        }
        for name, kind in sorted(core.RMW_OP.__members__.items()):
            if name != "XCHG" or dtype.kind != "f":  # the native core swaps only integers, and a float is no harm
                steps[name] = (lambda *given: core.atomic_rmw(*given)[given[3]], kind, wild, values, mask, relaxed)
        for name, step in steps.items():
            seen[f"{name} {dtype}"] = [outcome(*step), memory.tolist()]
    for name, dtype in (("fma_fp32", "f4"), ("fma_fp64", "f8")) if triton.__version__ >= "3.9" else ():
        x, y = random.standard_normal((2, 3, 8)).astype(dtype)
        result = getattr(core, name)(x, y, -(x * y))
        assert result.any()  # the product's rounding error, which only a fused operation sees
        seen[name] = [str(result.dtype), result.tolist()]
    return seen


@triton.jit
def attend(scores, out, totals, n, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    for row in range(tl.program_id(0), 4, 2):
        weights = tl.softmax(tl.load(scores + row * n + columns, columns < n, -float("inf")))
        if row > 0:
            tl.store(out + row * n + columns, weights, columns < n)
        tl.atomic_add(totals + columns, weights, columns < n)


def pytorch_analysis():
    """Which arguments a user's kernel reads and writes, as torch.compile finds out by walking its TTIR."""
    import torch
    from torch._higher_order_ops import triton_kernel_wrap as analysis
    from triton.backends.compiler import GPUTarget
    from triton.compiler import compiler

    from tools.oracle.front_end import Backend

    compiler.make_backend = lambda target: Backend()
    triton.runtime.driver.set_active(type("Driver", (), {"get_current_target": lambda: GPUTarget("oracle", 0, 32)}))
    arguments = {"scores": torch.ones(4, 6), "out": torch.ones(4, 6), "totals": torch.ones(6), "n": 6, "BLOCK": 8}
    module, names = analysis.generate_ttir(attend, arguments, {})
    return {"names": names, "functions": repr(analysis.ttir_to_functions(module))}


def interpreted_kernel():
    """Needs TRITON_INTERPRET=1."""
    import torch

    scores, out, totals = torch.arange(24.0).reshape(4, 6).sin(), torch.zeros(4, 6), torch.zeros(6)
    attend[(2,)](scores, out, totals, 6, 8)
    torch.testing.assert_close(totals, scores.softmax(1).sum(0))
    return {"out": out.tolist(), "totals": totals.tolist()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps({topic: globals()[topic]() for topic in sys.argv[1:]}))
