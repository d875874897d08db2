"""Points-to analysis: which of the kernel's buffers each pointer points into.

No variable holds a Metal pointer. A pointer is a distance in bytes from the start of a buffer that is known while
compiling, so it moves between threads like any integer. Only a kernel that turns pointers into integers, or chooses
between buffers as it runs, counts from address zero instead.

On a Mac, `data_ptr()` is no address, so a pointer that the kernel makes from a number leads nowhere. To find every such
pointer, each value has a set of possible origins: buffers, by the index of their parameter, and the three below.
"""

from collections.abc import Iterator
from itertools import product, starmap

from triton_apple.ir.control_flow import carried_values
from triton_apple.ir.nodes import POINTER, Op, Value
from triton_apple.ir.operations import ACCESSES, CONTROL_FLOW, VIEWS, WRITES

NUMBER = -1  # an integer that does not depend on where any buffer lies
STRAY = -2  # it depends on that, but is no address in one buffer; or it is a number that was made a pointer
NULL = -3  # a pointer made from the constant 0, which a kernel may hold as long as it masks it off
PAGE_BYTES = 16384  # the largest alignment that a kernel would test

Origins = frozenset[int]
NOWHERE: Origins = frozenset()  # of a value that is never read, or has not been reached yet
ONLY_A_NUMBER: Origins = frozenset([NUMBER])
# The result is one of the operands.
CHOICES = frozenset({*VIEWS, "tt.bitcast", "tt.ptr_to_int", "arith.minsi", "arith.maxsi", "arith.minui", "arith.maxui"})


class PointsTo:
    def __init__(self, kernel: Op) -> None:
        ops = list(kernel.body.walk())
        self._origins: dict[Value, Origins] = {
            value: frozenset([i]) if value.type.element == POINTER else ONLY_A_NUMBER
            for i, value in enumerate(kernel.body.arguments)
        }
        has_changed = True
        while has_changed:
            changes = [self._widen(value, origins) for op in ops for value, origins in self._defined_by(op)]
            has_changed = any(changes)
        self.written = frozenset(i for op in ops if op.name in WRITES for i in self.of(op.operand("pointer")))
        mixes = any(len(self.of(value)) > 1 for value in self._origins)
        shown = (value for op in ops if op.name in ("tt.ptr_to_int", "tt.print") for value in op.operands)
        # Whether pointers count from address zero, rather than from the start of their buffer.
        self.is_absolute = mixes or any(value.type.element == POINTER for value in shown)

    def of(self, pointer: Value) -> frozenset[int]:
        return self._origins_of(pointer) - {NUMBER, STRAY, NULL}

    def may_stray(self, pointer: Value) -> bool:
        """Whether it may point into none of the kernel's buffers."""
        return STRAY in self._origins_of(pointer) or not self.of(pointer)

    def _origins_of(self, *values: Value) -> Origins:
        return NOWHERE.union(*(self._origins.get(value, NOWHERE) for value in values))

    def _widen(self, value: Value, origins: Origins) -> bool:
        before = self._origins.get(value, NOWHERE)
        self._origins[value] = before | origins
        return not origins <= before

    def _defined_by(self, op: Op) -> Iterator[tuple[Value, Origins]]:
        if op.name in CONTROL_FLOW:
            if op.name == "scf.for":
                yield op.body.arguments[0], self._origins_of(op.operand("lower"))
            for carried in carried_values(op):
                yield from ((target, self._origins_of(*carried.sources)) for target in carried.targets)
        elif op.blocks:  # a combine function gets the operands, and its own results again
            for i, value in enumerate(op.body.arguments):
                at = i % len(op.operands)
                again = op.body.yielded[at : at + 1] if op.name != "tt.map_elementwise" else []
                yield value, self._origins_of(op.operands[at], *again)
            for i, (value, yielded) in enumerate(zip(op.results, op.body.yielded, strict=False)):
                uncombined = op.operands[i : i + 1] if op.name != "tt.map_elementwise" else []
                yield value, self._origins_of(yielded, *uncombined)
        else:
            yield from ((value, self._result(op, value)) for value in op.results)

    def _result(self, op: Op, result: Value) -> Origins:
        if op.name == "ub.poison":
            return NOWHERE
        if op.name in ACCESSES or not op.operands or result.type.is_float or result.type.element == "i1":
            return frozenset([STRAY]) if result.type.element == POINTER else ONLY_A_NUMBER
        first, last = self._origins_of(op.operands[0]), self._origins_of(op.operands[-1])
        if op.name in CHOICES:
            return self._origins_of(*op.operands)
        constant = op.operands[-1].constant
        match op.name:
            case "arith.select":
                return self._origins_of(op.operand("if_true"), op.operand("if_false"))
            case "tt.gather":
                return first
            case "tt.int_to_ptr":
                return frozenset([NULL] if constant == 0 else (STRAY if each == NUMBER else each for each in first))
            case "tt.addptr":
                is_table_entry = NULL in first and op.operand("offset").type.element == "i64"
                return first | {STRAY} if last - ONLY_A_NUMBER or is_table_entry else first
            case "arith.addi":
                return frozenset(starmap(_sum, product(first, last)))
            case "arith.subi":
                return frozenset(starmap(_difference, product(first, last)))
            # An address may be aligned, and its alignment tested.
            case "arith.andi" if constant is not None and constant < 0:
                return first
            case "arith.muli" if (quotient := op.operand("left").op) and _divides_by(quotient, constant):
                return self._origins_of(quotient.operand("left"))
            case "arith.andi" | "arith.remsi" | "arith.remui" if constant is not None and constant <= PAGE_BYTES:
                return ONLY_A_NUMBER
        return frozenset(NUMBER if each == NUMBER else STRAY for each in self._origins_of(*op.operands))


def _sum(left: int, right: int) -> int:
    """An address plus a number stays in its buffer."""
    if right == NUMBER:
        return left
    return right if left == NUMBER else STRAY


def _difference(left: int, right: int) -> int:
    """The distance between two addresses in one buffer does not depend on where that lies."""
    if right == NUMBER:
        return left
    return NUMBER if left == right != STRAY else STRAY


def _divides_by(op: Op, constant: float | None) -> bool:
    return (
        op.name in ("arith.divsi", "arith.divui") and constant is not None and op.operand("right").constant == constant
    )
