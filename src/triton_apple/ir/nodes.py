"""Types, values, blocks and operations. An operation keeps TTIR's name, order of operands and attributes."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from triton_apple.ir.operations import OPERATIONS, UNKNOWN, Definition, Effect

POINTER = "ptr"
DESCRIPTOR = "descriptor"
FLOAT64 = "f64"


@cache
def element_bits(element: str) -> int:
    """The number in a name such as i1, bf16 or f8E5M2. Anything else is held as an address is."""
    width = re.search(r"\d+", element)
    return int(width[0]) if width else 64


def element_bytes(element: str) -> int:
    return max(element_bits(element) // 8, 1)


@dataclass(frozen=True)
class Type:
    element: str
    shape: tuple[int, ...] = ()  # each extent is a power of two
    target: Type | None = None  # what a pointer points to, or the block that a descriptor loads

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return self.element.startswith(("f", "bf"))

    @property
    def pointee(self) -> str:
        assert self.target is not None
        return self.target.element

    def shaped(self, shape: Sequence[int]) -> Type:
        return replace(self, shape=tuple(shape))

    def __str__(self) -> str:
        extents = "".join(f"{extent}x" for extent in self.shape)
        return f"{extents}{self.element}<{self.target}>" if self.target else f"{extents}{self.element}"


@dataclass(eq=False)
class Value:
    type: Type
    op: Op | None = field(default=None, repr=False)  # None for a block's argument
    name: str = ""  # of the variable in the kernel's source that it is computed for, if there is one

    @property
    def constant(self) -> int | float | None:
        """What every element is, if that is known. An int in a float's place is its bits."""
        return self.op.attributes["value"] if self.op and self.op.name == "arith.constant" else None


@dataclass(eq=False)
class Block:
    arguments: list[Value] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)

    @property
    def terminator(self) -> Op:
        return self.ops[-1]

    @property
    def yielded(self) -> list[Value]:
        return self.terminator.operands

    def walk(self) -> Iterator[Op]:
        for op in self.ops:
            yield op
            for block in op.blocks:
                yield from block.walk()


@dataclass(eq=False)
class Op:
    name: str
    operands: list[Value] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    location: str = ""  # as file:line
    blocks: list[Block] = field(default_factory=list)  # the entry block of each region
    successors: list[Block] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)

    @property
    def definition(self) -> Definition:
        return OPERATIONS.get(self.name, UNKNOWN)

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def body(self) -> Block:
        return self.blocks[0]

    def operand(self, name: str) -> Value:
        return self.operands[self.definition.positions[name]]

    def optional(self, name: str) -> Value | None:
        position = self.definition.positions[name]
        return self.operands[position] if position < len(self.operands) else None

    def variadic(self, name: str) -> list[Value]:
        return self.operands[self.definition.positions[name] :]

    def giving(self, *types: Type, name: str = "") -> Op:
        self.results = [Value(each, self, name) for each in types]
        return self


def has_effect(op: Op) -> bool:
    """Whether it must run even if nothing uses its results."""
    is_marked = op.attributes.get("isVolatile") or op.attributes.get("pure") is False
    return op.definition.effect not in (Effect.NONE, Effect.READS) or bool(is_marked)
