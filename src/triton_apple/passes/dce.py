"""Dead code elimination. The front end leaves much, such as an overflow check beside most integer arithmetic."""

from triton_apple.ir.control_flow import carried_values
from triton_apple.ir.dependencies import Node, dependencies, reachable
from triton_apple.ir.nodes import Block, Op, Value, has_effect
from triton_apple.ir.operations import CONTROL_FLOW, TERMINATORS


def remove_dead_code(kernel: Op) -> None:
    roots = [op for op in kernel.body.walk() if has_effect(op) or _may_wait(op)]
    _sweep(kernel.body, reachable(roots, dependencies(kernel.body)))


def _may_wait(op: Op) -> bool:
    """A loop that only reads may be there to wait for another program."""
    return op.name == "scf.while" and any(each.name == "tt.load" for block in op.blocks for each in block.walk())


def _sweep(block: Block, live: set[Node]) -> None:
    block.ops = [op for op in block.ops if op in live or op.name in TERMINATORS]
    for op in block.ops:
        if op.name in CONTROL_FLOW:
            _drop_variables(op, [not live.isdisjoint(carried.targets) for carried in carried_values(op)])
        for inner in op.blocks:
            _sweep(inner, live)


def _drop_variables(op: Op, kept: list[bool]) -> None:
    def keep(values: list[Value], flags: list[bool]) -> None:
        """The variables are the last of `values`."""
        fixed = len(values) - len(flags)
        values[fixed:] = [value for value, flag in zip(values[fixed:], flags, strict=True) if flag]

    if op.name == "scf.while":
        (test, body), count = op.blocks, len(op.operands)
        for values in (op.operands, test.arguments, body.yielded):
            keep(values, kept[:count])
        for values in (test.yielded, body.arguments, op.results):
            keep(values, kept[count:])
    else:
        entering = (op.operands, op.body.arguments) if op.name == "scf.for" else ()
        for values in (*entering, op.results, *(block.yielded for block in op.blocks)):
            keep(values, kept)
