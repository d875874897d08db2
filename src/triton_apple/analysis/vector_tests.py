"""Finds a test, of scalars alone, under which the load of a dot's factor may read four elements at once.

Triton says of an argument only whether 16 divides it, so nothing is known while compiling of a size such as 1000:

    columns = (pid * 64 + tl.arange(0, 64)) % n
    b = tl.load(start + k[:, None] * stride + columns[None, :])

Each run of four is one aligned vector if 4 divides `stride` and `n`, `n` is not 0, and `pid * 64` is not negative. The
kernel tests just that, and otherwise loads the elements one by one. Only a dot's loads are worth the second form:
scalar loads make a matmul a quarter slower, and were not seen to slow down a kernel that waits for memory.
"""

from collections.abc import Iterator
from typing import NamedTuple

from triton_apple.analysis.axis_info import RUN, AxisAnalysis
from triton_apple.ir.dependencies import reachable
from triton_apple.ir.nodes import Block, Op, Value, element_bits
from triton_apple.ir.operations import ELEMENTWISE, VIEWS

MOST_OPERATIONS = 100  # that are examined for one load, so that a long unrolled loop takes linear time
WIDENINGS = ("arith.extsi", "arith.extui")


class VectorTest(NamedTuple):
    axis: int
    multiples: list[Value]  # the scalars that four must divide. A pointer counts in elements
    limits: list[tuple[Value, int]]  # the scalars that must lie between 0 and a number
    nonzero: list[Value]


class _Remainder(NamedTuple):
    """When a remainder keeps its dividend's runs: the dividend is not negative, and the divisor is not 0."""

    limits: list[tuple[Value, int]]
    nonzero: list[Value]


def analyse(body: Block, axes: AxisAnalysis) -> dict[Op, VectorTest]:
    """For each load of a factor that needs a test and has one."""
    ops = list(body.walk())
    factors = [op.operand(side) for op in ops if op.name == "tt.dot" for side in ("left", "right")]
    feeding = reachable(factors, {op.result: op.operands for op in ops if _is_transparent(op)}) if factors else set()
    loads = (op for op in ops if op.name == "tt.load" and op.result in feeding)
    needy = (op for op in loads if axes.vector_axis(op.operand("pointer"), op.optional("mask")) is None)
    position = {op: number for number, op in enumerate(ops)}
    return {load: test for load in needy if (test := _test_for(load, axes, position))}


def _is_transparent(op: Op) -> bool:
    return op.name in ELEMENTWISE or op.name in VIEWS


def _test_for(load: Op, axes: AxisAnalysis, position: dict[Op, int]) -> VectorTest | None:
    """Supposes the best of every scalar and remainder, and then drops each supposition that is not needed."""
    pointers, mask = load.operand("pointer"), load.optional("mask")
    ops = sorted(_computation([pointers, mask] if mask else [pointers]), key=position.__getitem__)
    scalars = dict.fromkeys(op.operand("source") for op in ops if op.name == "tt.splat")
    multiples = [each for each in scalars if _may_be_a_multiple(each) and axes.of(each).divisibility < RUN]
    remainders = {op: found for op in ops if op.name in ("arith.remsi", "arith.remui") and (found := _remainder(op))}
    supposed: list[Value | Op] = [*multiples, *remainders]

    def axis_supposing(facts: list[Value | Op]) -> int | None:
        return axes.supposing(facts, ops).vector_axis(pointers, mask)

    if (axis := axis_supposing(supposed)) is None:
        return None
    for fact in list(supposed):
        if axis_supposing(fewer := [each for each in supposed if each is not fact]) == axis:
            supposed = fewer
    kept = [found for op, found in remainders.items() if op in supposed]
    limits, nonzero = [each for found in kept for each in found.limits], [n for found in kept for n in found.nonzero]
    return VectorTest(axis, [each for each in multiples if each in supposed], limits, nonzero)


def _computation(tiles: list[Value]) -> Iterator[Op]:
    """The operations on tiles that lead up to these, nearest first."""
    seen = set(tiles)
    for count, tile in enumerate(tiles):  # which grows as it is read
        if count < MOST_OPERATIONS and tile.op and tile.type.shape and _is_transparent(tile.op):
            yield tile.op
            tiles += [each for each in dict.fromkeys(tile.op.operands) if each not in seen]
            seen.update(tile.op.operands)


def _may_be_a_multiple(scalar: Value) -> bool:
    return not scalar.type.is_float and scalar.type.element != "i1" and scalar.constant is None


def _remainder(op: Op) -> _Remainder | None:
    """Only `(scalar + tl.arange(...)) % scalar` is understood, where either scalar may be a constant."""
    dividend, divisor = (_beneath_views(each) for each in op.operands)
    if divisor.constant == 0 or (divisor.constant is None and divisor.type.shape):
        return None
    nonzero = [divisor] if divisor.constant is None else []
    if op.name == "arith.remui":
        return _Remainder([], nonzero)
    terms = dividend.op.operands if dividend.op and dividend.op.name == "arith.addi" else [dividend]
    room, scalars = (1 << element_bits(dividend.type.element) - 1) - 1, []
    for term in map(_beneath_views, terms):
        if isinstance(term.constant, int) and term.constant >= 0:
            room -= term.constant
        elif term.op and term.op.name == "tt.make_range" and term.op.attributes["start"] >= 0:
            room -= term.op.attributes["end"]
        elif term.constant is None and not term.type.shape:
            scalars.append(term)
        else:
            return None
    # With the limit the sum cannot wrap round to a negative number.
    return _Remainder([(each, room) for each in scalars], nonzero) if len(scalars) < 2 and room >= 0 else None


def _beneath_views(tile: Value) -> Value:
    """Also looks through the widening of a tile, which keeps a number that is not negative, and any that is not 0."""
    while tile.op and tile.type.shape and (tile.op.name in VIEWS or tile.op.name in WIDENINGS):
        tile = tile.op.operand("source")
    return tile
