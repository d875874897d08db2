"""Turns `total + tl.dot(a, b)` into `tl.dot(a, b, total)`, as upstream's compiler does. That halves the live sums."""

from collections import Counter

from triton_apple.ir.nodes import Block, Op, Value
from triton_apple.ir.operations import NEVER_FUSED

SUMS = ("arith.addf", "arith.addi")


def add_within_dots(kernel: Op) -> None:
    uses = Counter(value for op in kernel.body.walk() for value in op.operands)
    _rewrite(kernel.body, uses)


def _rewrite(block: Block, uses: Counter[Value]) -> None:
    # Only a dot of the same block: one from further out would be moved into a loop.
    from_zero: dict[Value, Op] = {}
    for op in block.ops:
        if op.name == "tt.dot" and op.operand("accumulator").constant == 0 and uses[op.result] == 1:
            from_zero[op.result] = op
        elif op.name in SUMS and NEVER_FUSED not in op.attributes and not from_zero.keys().isdisjoint(op.operands):
            dot = from_zero.get(op.operand("right")) or from_zero[op.operand("left")]
            (total,) = (each for each in op.operands if each is not dot.result)
            # The sum becomes the dot, since only here is its other operand sure to exist. The old dot is then dead.
            op.name, op.attributes, op.location = dot.name, dot.attributes, dot.location
            op.operands = [dot.operand("left"), dot.operand("right"), total]
        for inner in op.blocks:
            _rewrite(inner, uses)
