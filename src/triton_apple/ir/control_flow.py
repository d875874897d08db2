"""How values enter and leave loops and branches, and how a function's blocks follow each other."""

from typing import NamedTuple

from triton_apple.ir.nodes import Block, Op, Value


class CarriedValue(NamedTuple):
    """A variable of a loop or a branch: the values that are assigned to it, and the values that read it.

    In `for ...: total += x`, the sources are the total before the loop and the sum at the end of its body. The targets
    are the body's argument and the loop's result.
    """

    sources: list[Value]
    targets: list[Value]


def carried_values(op: Op) -> list[CarriedValue]:
    if op.name == "scf.for":
        _counter, *arguments = op.body.arguments
        rows = zip(op.variadic("initial"), op.body.yielded, arguments, op.results, strict=True)
        return [CarriedValue([first, later], [inside, after]) for first, later, inside, after in rows]
    if op.name == "scf.if":
        then_block, else_block = op.blocks
        branches = zip(then_block.yielded, else_block.yielded, op.results, strict=True)
        return [CarriedValue([then, otherwise], [after]) for then, otherwise, after in branches]
    if op.name == "scf.while":
        test, body = op.blocks
        into_test = zip(op.operands, body.yielded, test.arguments, strict=True)
        out_of_test = zip(test.terminator.variadic("values"), body.arguments, op.results, strict=True)
        return [
            *(CarriedValue([first, later], [inside]) for first, later, inside in into_test),
            *(CarriedValue([passed], [inside, after]) for passed, inside, after in out_of_test),
        ]
    return []


def control_operands(op: Op) -> list[Value]:
    """The values that decide how often the blocks of a loop or a branch run."""
    if op.name == "scf.for":
        return [op.operand(name) for name in ("lower", "upper", "step")]
    return [(op.body.terminator if op.name == "scf.while" else op).operand("condition")]


def reachable_blocks(entry: Block) -> list[Block]:
    """The blocks of a region. Each comes once, and the entry first."""
    blocks, seen = [entry], {entry}
    for block in blocks:  # which grows as it is read
        for successor in block.terminator.successors:
            if successor not in seen:
                seen.add(successor)
                blocks.append(successor)
    return blocks
