"""Refuses what Metal cannot do, or cannot be trusted to do, before any code is written."""

from collections.abc import Iterator

from triton_apple.analysis.points_to import PointsTo
from triton_apple.analysis.synchronization import WIDE_ATOMIC, is_wide_atomic
from triton_apple.ir.nodes import POINTER, Op, Type
from triton_apple.ir.operations import ACCESSES, CONTROL_FLOW
from triton_apple.shader import STORAGE, Unsupported

TABLE = "this pointer was made from a number, and on a Mac `data_ptr()` is no address"
NO_TABLE = (
    "put the tensors in one, and pass offsets into it: see 'Tables of pointers' in triton-forge's docs/mac.md, "
    "and examples/08_grouped_gemm.py"
)
NO_RULE = {
    "tt.elementwise_inline_asm": (
        "this inline assembly is for another GPU, and is not one of the single instructions that have a translation",
        "write it with the functions of triton.language",
    ),
    "tt.atomic_poll": ("Metal has no clock for a timeout", "leave out timeout_ns"),
}

Reason = tuple[str, str]


def check(kernel: Op, points_to: PointsTo, in_order: bool) -> None:
    ops = list(kernel.body.walk())
    for op in ops:
        for what, fix in _reasons(op, points_to, in_order):
            raise Unsupported(f"{op.name}: {what}", fix, op.location)
    for i, argument in enumerate(kernel.body.arguments):
        for what, fix in _of_type(argument.type):
            raise Unsupported(f"argument {i}: {what}", fix, kernel.location)


def _of_type(kind: Type) -> Iterator[Reason]:
    element = kind.pointee if kind.target else kind.element
    if element == POINTER and kind.target:
        yield TABLE, NO_TABLE
    elif element not in STORAGE:
        yield f"Metal cannot hold the type {element} here", "pass tensors of numbers, each as its own argument"


def _reasons(op: Op, points_to: PointsTo, in_order: bool) -> Iterator[Reason]:
    if op.definition.layout is None:
        yield NO_RULE.get(op.name, ("this operation has no translation to Metal", "write the kernel without it"))
    for value in (*op.operands, *op.results):
        yield from _of_type(value.type)
    if op.name in ACCESSES and points_to.may_stray(op.operand("pointer")):
        yield TABLE, NO_TABLE
    if is_wide_atomic(op) and not in_order:
        yield WIDE_ATOMIC, "use a 32-bit type, or let the programs run in order: leave in_order unset"
    if op.blocks and op.name not in CONTROL_FLOW:
        if any(each.name in ACCESSES or each.name == "ttg.barrier" or _has_tiles(each) for each in op.body.walk()):
            yield "the function that it applies uses memory or tensors", "load the values first, and pass them in"
        if op.attributes.get("pack", 1) != 1:
            yield "packing several elements into one call is not supported", "use pack=1"


def _has_tiles(op: Op) -> bool:
    return any(value.type.size > 1 for value in (*op.operands, *op.results))
