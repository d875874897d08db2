"""Has `tl.sum` of a 16-bit float add in float32, and round once at the end rather than after every element.

A product that only the sum uses is not rounded either, as in a fused multiply-add.
"""

from collections import Counter

from triton_apple.ir.builder import Builder
from triton_apple.ir.combiners import sole_operation
from triton_apple.ir.nodes import Block, Op, Type, Value
from triton_apple.ir.operations import NEVER_FUSED

MOST_CHOICES = 2  # `tl.where` within `tl.where`, between a product and its sum


def widen_sums(kernel: Op) -> None:
    _rewrite(kernel.body, Counter(value for op in kernel.body.walk() for value in op.operands))


def _rewrite(block: Block, uses: Counter[Value]) -> None:
    old, block.ops = block.ops, []
    for op in old:
        for inner in op.blocks:
            _rewrite(inner, uses)
        if _is_narrow_sum(op):
            build = Builder.in_place_of(op, block.ops)
            wide = _widened(op.operands[0], build, uses)
            total = build.add("tt.reduce", [wide], Type("f32", op.result.type.shape), **op.attributes)
            for value in (*op.body.arguments, *op.body.yielded):
                value.type = Type("f32")
            # The old operation becomes the rounding, so its users need no change.
            total.blocks, op.blocks = op.blocks, []
            op.name, op.operands, op.attributes = "arith.truncf", total.results[:], {}
        block.ops.append(op)


def _widened(value: Value, build: Builder, uses: Counter[Value], depth: int = MOST_CHOICES) -> Value:
    op = value.op
    if op and uses[value] == 1 and op.name == "arith.select" and depth:
        condition, *choices = op.operands
        return build.select(condition, *(_widened(each, build, uses, depth - 1) for each in choices))
    if op and uses[value] == 1 and op.name == "arith.mulf" and NEVER_FUSED not in op.attributes:
        return build.binary("arith.mulf", *(build.convert("arith.extf", each, "f32") for each in op.operands))
    return build.convert("arith.extf", value, "f32")


def _is_narrow_sum(op: Op) -> bool:
    if op.name != "tt.reduce" or op.result.type.element not in ("f16", "bf16"):
        return False
    combiner = sole_operation(op.body)
    return combiner is not None and combiner.name == "arith.addf" and NEVER_FUSED not in combiner.attributes
