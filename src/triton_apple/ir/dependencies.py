"""The graph of what each operation and value depends on."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from triton_apple.ir.control_flow import carried_values, control_operands
from triton_apple.ir.nodes import Block, Op, Value
from triton_apple.ir.operations import CONTROL_FLOW

Node = Op | Value
Needs = dict[Node, list[Node]]
T = TypeVar("T")


def dependencies(body: Block) -> Needs:
    """What each operation and value needs directly: operands, the operation around it, a variable's sources."""
    needs: Needs = {}

    def visit(block: Block, around: list[Node]) -> None:
        for op in block.ops:
            if op.name in CONTROL_FLOW:
                needs[op] = [*around, *control_operands(op)]
            else:
                needs[op] = [*around, *op.operands, *(value for inner in op.blocks for value in inner.yielded)]
            needs.update({value: [op] for value in op.results})
            for inner in op.blocks:
                needs.update({value: [op] for value in inner.arguments})
                visit(inner, [op])
            for carried in carried_values(op):
                needs.update({target: [op, *carried.sources] for target in carried.targets})

    visit(body, [])
    return needs


def reachable(starts: Sequence[T], needs: Mapping[T, Sequence[T]]) -> set[T]:
    found, pending = set(starts), list(starts)
    while pending:
        for each in needs.get(pending.pop(), ()):
            if each not in found:
                found.add(each)
                pending.append(each)
    return found
