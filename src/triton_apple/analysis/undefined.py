"""Finds the masked loads with no `other` whose undefined elements might reach memory.

It clears only the commonest harmless case, in which the same mask keeps those elements from going anywhere:

    x = tl.load(p, mask)
    tl.store(q, 2 * x, mask)            or            tl.where(mask, 2 * x, 0.0)

Whether the others do harm is found out by running the kernel: see checking/undefined.py.
"""

from collections import defaultdict

from triton_apple.ir.nodes import Op, Value
from triton_apple.ir.operations import ELEMENTWISE, WRITES


def suspects(kernel: Op) -> set[Op]:
    ops = list(kernel.body.walk())
    users: defaultdict[Value, list[Op]] = defaultdict(list)
    for op in ops:
        for value in op.operands:
            users[value].append(op)
    loads = (op for op in ops if op.name == "tt.load" and op.optional("mask") and not op.optional("other"))
    return {load for load in loads if _escapes(load.result, load.operand("mask"), users)}


def _escapes(loaded: Value, mask: Value, users: dict[Value, list[Op]]) -> bool:
    seen, pending = {loaded}, [loaded]
    while pending:
        value = pending.pop()
        for user in users[value]:
            if user.name in WRITES and user.optional("mask") is mask:
                continue
            if (
                user.name == "arith.select"
                and user.operand("condition") is mask
                and user.operand("if_false") is not value
            ):
                continue
            if user.name not in ELEMENTWISE:
                return True
            if user.result not in seen:
                seen.add(user.result)
                pending.append(user.result)
    return False
