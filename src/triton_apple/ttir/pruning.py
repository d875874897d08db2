"""Removes what no effect depends on. The front end emits an overflow check beside most integer arithmetic."""

from collections.abc import Sequence

from triton_apple.ttir.ir import CONTROL, TERMINATORS, Block, Op, Value, deciders, has_effect, merges

Node = Op | Value
Needs = dict[Node, list[Node]]


def dependencies(body: Block) -> Needs:
    """What each operation and value needs directly: operands, the operation around it, a variable's sources."""
    needs: Needs = {}

    def visit(block: Block, around: list[Node]) -> None:
        for op in block.ops:
            if op.name in CONTROL:
                needs[op] = [*around, *deciders(op)]
            else:
                needs[op] = [*around, *op.operands, *(value for inner in op.blocks for value in inner.yielded)]
            needs.update({value: [op] for value in op.results})
            for inner in op.blocks:
                needs.update({value: [op] for value in inner.arguments})
                visit(inner, [op])
            for merge in merges(op):
                needs.update({target: [op, *merge.sources] for target in merge.targets})

    visit(body, [])
    return needs


def reachable(starts: Sequence[Node], needs: Needs) -> set[Node]:
    found, pending = set(starts), list(starts)
    while pending:
        for each in needs.get(pending.pop(), ()):
            if each not in found:
                found.add(each)
                pending.append(each)
    return found


def prune(body: Block) -> None:
    _sweep(body, reachable([op for op in body.walk() if has_effect(op) or _may_wait(op)], dependencies(body)))


def _may_wait(op: Op) -> bool:
    """A loop that only reads may be there to wait for another program."""
    return op.name == "scf.while" and any(each.name == "tt.load" for block in op.blocks for each in block.walk())


def _sweep(block: Block, live: set[Node]) -> None:
    block.ops = [op for op in block.ops if op in live or op.name in TERMINATORS]
    for op in block.ops:
        if op.name in CONTROL:
            _drop_variables(op, [not live.isdisjoint(merge.targets) for merge in merges(op)])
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
        carried = (op.operands, op.body.arguments) if op.name == "scf.for" else ()
        for values in (*carried, op.results, *(block.yielded for block in op.blocks)):
            keep(values, kept)
