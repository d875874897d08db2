"""Simplifies tests of whether a tile of indices equals a scalar, such as `start + tl.arange(0, N) == label`.

Every loss function has one, and PyTorch's labels are int64. A GPU's arithmetic has 32 bits, so the scalar is narrowed,
and `start` is taken from it. That leaves a bare range, which the emitter compares with no register for each index.
"""

from triton_apple.ir.builder import Builder
from triton_apple.ir.enums import INTEGER_TESTS
from triton_apple.ir.nodes import Block, Op, Value

# For each test: how it is joined with the same test of whether the scalar fits in 32 bits.
JOINED_BY = {"eq": "arith.andi", "ne": "arith.ori"}


def simplify_comparisons(kernel: Op) -> None:
    _rewrite(kernel.body)


def _rewrite(block: Block) -> None:
    old, block.ops = block.ops, []
    for op in old:
        for inner in op.blocks:
            _rewrite(inner)
        test = INTEGER_TESTS[op.attributes["predicate"]] if op.name == "arith.cmpi" else ""
        if test in JOINED_BY and (found := _tile_and_scalar(op)):
            _simplify(op, test, *found, Builder.in_place_of(op, block.ops))
        block.ops.append(op)


def _tile_and_scalar(op: Op) -> tuple[Value, Value] | None:
    for tile, other in (op.operands, op.operands[::-1]):
        if other.op and other.op.name == "tt.splat":
            return tile, other.op.operand("source")
    return None


def _simplify(op: Op, test: str, tile: Value, scalar: Value, build: Builder) -> None:
    fits = None
    if tile.op and tile.op.name == "arith.extsi" and tile.op.operand("source").type.element == "i32":
        tile, wide, scalar = tile.op.operand("source"), scalar, build.convert("arith.trunci", scalar, "i32")
        fits = build.compare(test, build.convert("arith.extsi", scalar, "i64"), wide)
    if tile.op and tile.op.name == "arith.addi" and (terms := _tile_and_scalar(tile.op)):
        tile, scalar = terms[0], build.binary("arith.subi", scalar, terms[1])  # both wrap alike
    if fits:
        op.operands = [build.compare(test, tile, scalar), build.broadcast(fits, tile.type.shape)]
        op.name, op.attributes = JOINED_BY[test], {}
    else:
        op.operands = [tile, build.broadcast(scalar, tile.type.shape)]
