"""Makes new operations, for the passes that rewrite one operation as several."""

from collections.abc import Sequence
from typing import Any

from triton_apple.ir.enums import INTEGER_TESTS
from triton_apple.ir.nodes import Block, Op, Type, Value


class Builder:
    """Appends to `ops`. What it makes gets the location and the variable's name of what it stands for."""

    def __init__(self, ops: list[Op], location: str, name: str = "") -> None:
        self.ops, self.location, self.name = ops, location, name

    @classmethod
    def in_place_of(cls, op: Op, ops: list[Op]) -> "Builder":
        return cls(ops, op.location, op.result.name if op.results else "")

    def add(self, name: str, operands: Sequence[Value], *types: Type, **attributes: Any) -> Op:
        self.ops.append(Op(name, list(operands), attributes, self.location).giving(*types, name=self.name))
        return self.ops[-1]

    def constant(self, value: float, kind: Type) -> Value:
        return self.add("arith.constant", [], kind, value=value).result

    def convert(self, name: str, value: Value, element: str) -> Value:
        if value.type.element == element:
            return value
        return self.add(name, [value], Type(element, value.type.shape)).result

    def binary(self, name: str, left: Value, right: Value | int) -> Value:
        return self.add(name, [left, self._like(right, left)], left.type).result

    def compare(self, test: str, left: Value, right: Value | int) -> Value:
        operands, kind = [left, self._like(right, left)], Type("i1", left.type.shape)
        return self.add("arith.cmpi", operands, kind, predicate=INTEGER_TESTS.index(test)).result

    def select(self, condition: Value, yes: Value, no: Value) -> Value:
        return self.add("arith.select", [condition, yes, no], yes.type).result

    def count(self, extent: int) -> Value:
        return self.add("tt.make_range", [], Type("i32", (extent,)), start=0, end=extent).result

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        return self.add("tt.reshape", [value], value.type.shaped(shape)).result

    def broadcast(self, value: Value, shape: Sequence[int]) -> Value:
        return self.add("tt.broadcast" if value.type.shape else "tt.splat", [value], value.type.shaped(shape)).result

    def along(self, vector: Value, axis: int, shape: Sequence[int]) -> Value:
        """A tensor of `shape` that runs through `vector` on one axis, and repeats it on the others."""
        upright = [extent if i == axis else 1 for i, extent in enumerate(shape)]
        return self.broadcast(self.reshape(vector, upright), shape)

    def transpose(self, matrix: Value) -> Value:
        """Swaps the last two axes."""
        rank = len(matrix.type.shape)
        order = (*range(rank - 2), rank - 1, rank - 2)
        return self.add(
            "tt.trans", [matrix], matrix.type.shaped([matrix.type.shape[i] for i in order]), order=order
        ).result

    def any_of(self, flags: Value) -> Value:
        if not flags.type.shape:
            return flags
        either = Block([Value(Type("i1")), Value(Type("i1"))])
        inside = Builder(either.ops, self.location)
        inside.add("tt.reduce.return", [inside.binary("arith.ori", *either.arguments)])
        reduction = self.add("tt.reduce", [self.reshape(flags, [flags.type.size])], Type("i1"), axis=0)
        reduction.blocks = [either]
        return reduction.result

    def _like(self, operand: Value | int, other: Value) -> Value:
        if isinstance(operand, int):
            return self.constant(operand, other.type)
        return operand if operand.type.shape == other.type.shape else self.broadcast(operand, other.type.shape)
