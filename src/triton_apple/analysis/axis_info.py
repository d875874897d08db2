"""Axis analysis: the contiguity and divisibility of integers, pointers and masks, in aligned runs of four elements.

It decides which axis neighbouring threads should follow, and whether four elements may be loaded as one vector. Take
`pid * 128 + tl.arange(0, 128)`. Its runs are such as 256, 257, 258, 259: the stride is 1, and 4 divides each run's
first element. Compared with an `n` that 16 divides, all of a run give one answer, so that mask has the stride 0.

Only what Triton specialises a kernel on is trusted. Hints such as `tl.multiple_of` are not, as a false one would give
wrong numbers.
"""

from __future__ import annotations

import copy
import dataclasses
import math
from collections import ChainMap
from collections.abc import Collection, MutableMapping, Sequence
from typing import NamedTuple

from triton_apple.analysis.bits import axis_bits, log2
from triton_apple.ir.control_flow import carried_values
from triton_apple.ir.enums import INTEGER_TESTS
from triton_apple.ir.nodes import Block, Op, Value, element_bytes
from triton_apple.ir.operations import CONTROL_FLOW, ELEMENTWISE

RUN = 4
VECTOR_BYTES = 16


class Axis(NamedTuple):
    # Between neighbours in a run: 0 if constant, 1 if contiguous, and otherwise None.
    # A 1 is certain where `run_divisibility` is RUN, and elsewhere only likely.
    stride: int | None
    run_divisibility: int  # divides the first element of each run


class AxisInfo(NamedTuple):
    """Pointers count in elements. A divisor is a power of two, and RUN at most."""

    divisibility: int  # divides each element
    axes: tuple[Axis, ...]

    @classmethod
    def flat(cls, value: Value, divisibility: int = 1, stride: int | None = None) -> AxisInfo:
        return cls(divisibility, (Axis(stride, divisibility),) * len(value.type.shape))

    def meet(self, other: AxisInfo) -> AxisInfo:
        """What holds of both."""
        pairs = zip(self.axes, other.axes, strict=True)
        axes = (
            Axis(a.stride if a.stride == b.stride else None, min(a.run_divisibility, b.run_divisibility))
            for a, b in pairs
        )
        return AxisInfo(min(self.divisibility, other.divisibility), tuple(axes))


class AxisAnalysis:
    def __init__(self, kernel: Op) -> None:
        self._known: MutableMapping[Value, AxisInfo] = {}
        for argument, divisibility in zip(kernel.body.arguments, kernel.attributes["divisibility"], strict=True):
            unit = element_bytes(argument.type.pointee) if argument.type.target else 1
            self._known[argument] = AxisInfo(_divisor(max(1, divisibility // unit)), ())
        self._visit(kernel.body)

    def of(self, value: Value) -> AxisInfo:
        return self._known.get(value) or AxisInfo.flat(value)

    def contiguous_axis(self, pointers: Value) -> int:
        """The last one, if none is known to be."""
        axes = self.of(pointers).axes
        found = [axis for axis, along in enumerate(axes) if along.stride == 1 and pointers.type.shape[axis] > 1]
        return found[-1] if found else len(axes) - 1

    def constant_bits(self, value: Value) -> set[int]:
        """The bits of an element's index that its value does not depend on."""
        flat = (axis for axis, along in enumerate(self.of(value).axes) if along.stride == 0)
        return {bit for axis in flat for bit in axis_bits(value.type.shape, axis)[: log2(RUN)]}

    def vector_axis(self, pointers: Value, mask: Value | None) -> int | None:
        """The axis on which each run is one aligned vector, all masked or none."""
        axis = self.contiguous_axis(pointers)
        if axis < 0 or pointers.type.shape[axis] < RUN or element_bytes(pointers.type.pointee) * RUN > VECTOR_BYTES:
            return None
        whole = mask is None or self.of(mask).axes[axis].stride == 0
        return axis if whole and self.of(pointers).axes[axis] == Axis(1, RUN) else None

    def supposing(self, facts: Collection[Value | Op], ops: Sequence[Op]) -> AxisAnalysis:
        """What would be known after `ops`, given some facts: scalars that RUN divides, and remainders of a dividend
        that is not negative by a divisor that is not 0."""
        supposed = copy.copy(self)
        supposed._known = ChainMap({each: AxisInfo(RUN, ()) for each in facts if isinstance(each, Value)}, self._known)
        for op in ops:
            # Such a remainder takes the same multiple of its divisor from all of an aligned run.
            like = dataclasses.replace(op, name="arith.subi") if op in facts else op
            supposed._known[op.result] = _transfer(like, [supposed.of(each) for each in op.operands])
        return supposed

    def _visit(self, block: Block) -> None:
        for op in block.ops:
            if op.name in CONTROL_FLOW:
                self._fixed_point(op)
            elif len(op.results) == 1 and not op.blocks:
                self._known[op.result] = _transfer(op, [self.of(each) for each in op.operands])

    def _fixed_point(self, op: Op) -> None:
        """Starts from what holds on entry, and weakens it until it also holds on coming round again."""
        if op.name == "scf.for":
            self._known[op.body.arguments[0]] = self._meet([op.operand("lower"), op.operand("step")])
        variables = carried_values(op)
        # The variables that have a value on entry. The others are a branch's results, or leave the test of a `while`.
        entered = [] if op.name == "scf.if" else variables[: len(op.operands)]
        for carried in entered:
            self._known.update(dict.fromkeys(carried.targets, self.of(carried.sources[0])))
        while True:
            for block in op.blocks:
                self._visit(block)
                for carried in variables[len(entered) :]:
                    self._known.update(dict.fromkeys(carried.targets, self._meet(carried.sources)))
            weaker = {t: self._meet([t, *carried.sources]) for carried in entered for t in carried.targets}
            if all(self._known[target] == info for target, info in weaker.items()):
                return
            self._known.update(weaker)

    def _meet(self, values: list[Value]) -> AxisInfo:
        info = self.of(values[0])
        for each in values[1:]:
            info = info.meet(self.of(each))
        return info


def _divisor(number: int) -> int:
    """The largest power of two, up to RUN, that divides it."""
    return math.gcd(number, RUN)


def _transfer(op: Op, given: list[AxisInfo]) -> AxisInfo:
    """What is known of the result, from what is known of the operands."""
    result = op.result
    match op.name:
        case "arith.constant":
            return AxisInfo.flat(result, 1 if result.type.is_float else _divisor(op.attributes["value"]), stride=0)
        case "tt.make_range":
            return AxisInfo(1, (Axis(1, _divisor(op.attributes["start"])),))
        case "tt.splat":
            return AxisInfo.flat(result, given[0].divisibility, stride=0)
        case "tt.expand_dims" | "tt.reshape":
            return _reshaped(given[0], op.operand("source").type.shape, result)
        case "tt.broadcast":
            extents = zip(op.operand("source").type.shape, given[0].axes, strict=True)
            return AxisInfo(
                given[0].divisibility,
                tuple(Axis(0, given[0].divisibility) if n == 1 else along for n, along in extents),
            )
        case "tt.trans":
            return AxisInfo(given[0].divisibility, tuple(given[0].axes[axis] for axis in op.attributes["order"]))
        case "arith.extsi" | "arith.extui" if op.operand("source").type.element != "i1":
            return given[0]
        case "tt.bitcast" if result.type.target and _same_size(op.operand("source"), result):
            return given[0]
        case name if name in ELEMENTWISE:
            # For each axis, what is known of each operand. A scalar is constant along them all.
            columns = zip(
                *(each.axes or AxisInfo.flat(result, each.divisibility, 0).axes for each in given), strict=True
            )
            divisibility = _combined_divisor(op, [each.divisibility for each in given])
            axes = (
                Axis(_stride(op, each), _combined_divisor(op, [along.run_divisibility for along in each]))
                for each in columns
            )
            return AxisInfo(divisibility, tuple(axes))
    return AxisInfo.flat(result)


def _same_size(a: Value, b: Value) -> bool:
    return element_bytes(a.type.pointee) == element_bytes(b.type.pointee)


def _reshaped(info: AxisInfo, shape: tuple[int, ...], result: Value) -> AxisInfo:
    """Only adding and removing axes of one element keeps what was known."""
    kept = [(extent, along) for extent, along in zip(shape, info.axes, strict=True) if extent > 1]
    if [extent for extent, _ in kept] != [extent for extent in result.type.shape if extent > 1]:
        return AxisInfo.flat(result, info.divisibility)
    axes = (kept.pop(0)[1] if extent > 1 else Axis(0, info.divisibility) for extent in result.type.shape)
    return AxisInfo(info.divisibility, tuple(axes))


def _combined_divisor(op: Op, divisors: list[int]) -> int:
    if op.name == "arith.muli":
        return _divisor(divisors[0] * divisors[1])
    if op.name in ("arith.addi", "arith.subi", "tt.addptr", "arith.minsi", "arith.maxsi"):
        return min(divisors)
    if op.name == "arith.select":
        _condition, if_true, if_false = divisors
        return min(if_true, if_false)
    return 1


def _stride(op: Op, operands: tuple[Axis, ...]) -> int | None:
    strides = [each.stride for each in operands]
    if set(strides) == {0}:
        return 0
    if op.name in ("arith.addi", "tt.addptr") and strides in ([0, 1], [1, 0]):
        return 1
    if op.name in ("arith.subi", "arith.remsi", "arith.remui") and strides == [1, 0]:
        return 1  # a remainder's run_divisibility is 1, so this is no promise
    if op.name == "arith.cmpi" and all(each.run_divisibility == RUN for each in operands):
        # An aligned run lies wholly on one side of an aligned bound, if the bound itself counts with the upper side.
        test = INTEGER_TESTS[op.attributes["predicate"]][-2:]
        if (test in ("lt", "ge") and strides == [1, 0]) or (test in ("gt", "le") and strides == [0, 1]):
            return 0
    return None
