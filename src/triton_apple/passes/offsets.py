"""Carries one scalar round a loop, in place of a tile of pointers or indices that all advance by the same amount.

    for ...:                            moved = 0
        x = tl.load(pointers)           for ...:
        pointers += step        ->          x = tl.load(pointers + moved)
                                            moved += step

Each thread then updates one number in a step, and not one for each element that it loads.
"""

from triton_apple.ir.builder import Builder
from triton_apple.ir.nodes import POINTER, Block, Op, Type, Value
from triton_apple.ir.operations import VIEWS


def carry_scalars(kernel: Op) -> None:
    _rewrite(kernel.body)


def _rewrite(block: Block) -> None:
    old, block.ops = block.ops, []
    for op in old:
        # Inner loops come first, since what one leaves behind may be the step of the loop around it.
        for inner in op.blocks:
            _rewrite(inner)
        after: list[Op] = []
        if op.name == "scf.for":
            for index, (variable, yielded) in enumerate(zip(op.body.arguments[1:], op.body.yielded, strict=True)):
                if variable.type.size > 1 and (steps := _steps(variable, yielded)):
                    _carry_scalar(op, index, steps, block.ops, after)
        block.ops += [op, *after]


def _steps(variable: Value, yielded: Value) -> list[Value]:
    """The scalars and constants that one trip adds to every element, if it does nothing else to the variable."""
    steps = []
    while yielded is not variable:
        op = yielded.op
        if op is None or op.name not in ("tt.addptr", "arith.addi"):
            return []
        yielded, added = op.operands
        if op.name == "arith.addi" and _uniform(added) is None:
            yielded, added = added, yielded
        if (step := _uniform(added)) is None:
            return []
        steps.append(step)
    return steps


def _uniform(tile: Value) -> Value | None:
    """The scalar or the constant that every element is."""
    while tile.op and tile.op.name in VIEWS and tile.type.shape:
        tile = tile.op.operand("source")
    return tile if not tile.type.shape or tile.constant is not None else None


def _carry_scalar(loop: Op, index: int, steps: list[Value], before: list[Op], after: list[Op]) -> None:
    body, at = loop.body, loop.definition.positions["initial"] + index
    initial, inside, result = loop.operands[at], body.arguments[1 + index], loop.results[index]
    # A pointer takes each step as a signed 64-bit number, while an integer wraps in its own type.
    kind = Type("i64" if initial.type.element == POINTER else initial.type.element)
    loop.operands[at] = Builder(before, loop.location).constant(0, kind)
    body.arguments[1 + index] = moved = Value(kind, name=inside.name)
    loop.results[index] = Value(kind, loop, result.name)

    opening: list[Op] = []
    _define(inside, initial, moved, Builder(opening, loop.location, inside.name))
    _define(result, initial, loop.results[index], Builder(after, loop.location, result.name))
    closing = Builder([], loop.location, inside.name)
    for step in steps:
        scalar = step if step.constant is None else closing.constant(step.constant, Type(step.type.element))
        moved = closing.binary("arith.addi", moved, closing.convert("arith.extsi", scalar, kind.element))
    body.yielded[index] = moved
    body.ops = [*opening, *body.ops[:-1], *closing.ops, body.terminator]


def _define(tile: Value, initial: Value, moved: Value, build: Builder) -> None:
    """Makes `tile`, which the loop used to define, the result of a sum. Its users then need no change."""
    build.binary("tt.addptr" if tile.type.element == POINTER else "arith.addi", initial, moved)
    tile.op = build.ops[-1]
    tile.op.results = [tile]
