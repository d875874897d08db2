"""Warns of what works on a Mac and fails on NVIDIA's GPUs. It knows a few cases, and their absence promises nothing."""

import functools
from collections.abc import Iterator

from triton.runtime import _allocation

from triton_apple.checking.findings import Finding
from triton_apple.ir import reader
from triton_apple.ir.control_flow import reachable_blocks
from triton_apple.ir.nodes import Op, element_bits

# The shortest sum that a dot may have, by the bits of its factors: see min_dot_size in Triton's NVIDIA backend.
SHORTEST_DOT = {8: 32, 16: 16, 32: 8, 64: 4}
AMDS_FLOATS = {"f8E4M3FNUZ": "float8e4b8", "f8E5M2FNUZ": "float8e5b16"}


def findings(name: str, ttir: str) -> Iterator[Finding]:
    for op in _ops_of_interest(ttir):
        for what, fix in _objections(op):
            yield Finding("nvidia", name, op.location, what, fix)


@functools.lru_cache(maxsize=256)
def _ops_of_interest(ttir: str) -> list[Op]:
    """From the IR as the front end wrote it, since that is where NVIDIA's backend objects, even to dead code."""
    blocks = (block for function in reader.read_functions(ttir) for block in reachable_blocks(function.body))
    ops = (op for block in blocks for op in block.walk())
    return [op for op in ops if op.name in ("tt.dot", "tt.make_tensor_descriptor") or _amds_floats(op)]


def _amds_floats(op: Op) -> set[str]:
    return {AMDS_FLOATS[each.type.element] for each in op.results if each.type.element in AMDS_FLOATS}


def _objections(op: Op) -> Iterator[tuple[str, str]]:
    if op.name == "tt.dot":
        left = op.operand("left").type
        if (depth := left.shape[-1]) < (shortest := SHORTEST_DOT.get(element_bits(left.element), 0)):
            what = f"this dot sums over {depth} elements, and on NVIDIA's GPUs one of {left.element} needs {shortest}"
            yield what, "pad that axis with zeros, or multiply and use tl.sum"
    for kind in _amds_floats(op):
        yield f"NVIDIA's GPUs lack tl.{kind}", "use tl.float8e4nv or tl.float8e5"
    if op.name == "tt.make_tensor_descriptor" and isinstance(_allocation._allocator.get(), _allocation.NullAllocator):
        what = "from Hopper on, a descriptor that a kernel makes needs memory, and no allocator is set"
        yield what, "call triton.set_allocator before the launch"
