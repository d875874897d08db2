"""Copies the kernel with the body of each function in place of its calls."""

import re
from collections.abc import Mapping

from triton_apple.ir.nodes import Block, Op, Value
from triton_apple.shader import Unsupported

# Messages and comments should name the user's line and variable, not those inside `tl.sum`.
TRITONS_OWN = re.compile(r"[/\\]triton[/\\]language[/\\]")


def inlined_kernel(functions: list[Op]) -> Op:
    """Each function must be one block, as structurize.py leaves it."""
    kernel = next(each for each in functions if each.attributes.get("sym_visibility", "public") == "public")
    bodies = {function.attributes["sym_name"]: function.body for function in functions}
    return _Copier(bodies, callers=(), call_site="", variable="").op(kernel)


class _Copier:
    def __init__(self, bodies: Mapping[str, Block], callers: tuple[str, ...], call_site: str, variable: str) -> None:
        """`call_site` is the user's line that led here, and `variable` is the name that it assigns to."""
        self.bodies, self.callers, self.call_site, self.variable = bodies, callers, call_site, variable
        self.copies: dict[Value, Value] = {}

    def op(self, old: Op) -> Op:
        operands, blocks = [self.copies[each] for each in old.operands], [self._block(each) for each in old.blocks]
        new = Op(old.name, operands, old.attributes, self._location(old), blocks)
        new.results = [Value(each.type, new, self._name(old, each)) for each in old.results]
        self.copies.update(zip(old.results, new.results, strict=True))
        return new

    def _location(self, op: Op) -> str:
        return op.location if _is_users(op) else self.call_site

    def _name(self, op: Op, result: Value) -> str:
        return (result.name if _is_users(op) else "") or self.variable

    def _block(self, old: Block) -> Block:
        arguments = [Value(each.type, name=each.name) for each in old.arguments]
        return Block(arguments, self._ops(old, arguments))

    def _ops(self, block: Block, arguments: list[Value]) -> list[Op]:
        self.copies.update(zip(block.arguments, arguments, strict=True))
        ops: list[Op] = []
        for old in block.ops:
            if old.name in ("tt.call", "forward"):
                values = [self.copies[each] for each in old.operands]
                results = self._call(old, values, ops) if old.name == "tt.call" else values
                self.copies.update(zip(old.results, results, strict=True))
            else:
                ops.append(self.op(old))
        return ops

    def _call(self, call: Op, arguments: list[Value], ops: list[Op]) -> list[Value]:
        name, location = call.attributes["callee"], self._location(call)
        if name in self.callers:
            raise Unsupported("a function calls itself, and Metal has no stack for that", "use a loop", location)
        variable = self._name(call, call.result) if call.results else ""
        callee = _Copier(self.bodies, (*self.callers, name), location, variable)
        *body, returned = callee._ops(self.bodies[name], arguments)
        ops += body
        return returned.operands


def _is_users(op: Op) -> bool:
    return bool(op.location) and not TRITONS_OWN.search(op.location)
