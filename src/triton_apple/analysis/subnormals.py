"""Finds the floats that are made from bits and may be subnormal, which an Apple GPU would read as zero.

A dequantiser moves a narrow code into a float32's low bits, and lets a multiplication correct the exponent:

    value = (code << 22).to(tl.float32, bitcast=True) * 2.0**126

Products and quotients of such a float are written so as to keep it. Any other arithmetic on one gets a warning if the
bits that are known show that it is meant to be scaled. A subnormal that is loaded or computed is not found.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from triton_apple.ir.control_flow import carried_values
from triton_apple.ir.dependencies import reachable
from triton_apple.ir.nodes import Op, Value, element_bits
from triton_apple.ir.operations import ACCESSES, CONTROL_FLOW, TERMINATORS, VIEWS

FRACTION_BITS = {"f32": 23, "bf16": 7}  # of the types that are flushed. Both have 8 bits of exponent
BITCASTS = ("tt.bitcast", "arith.bitcast")
SCALINGS = ("arith.mulf", "arith.divf", "tt.precise_divf", "math.fma")
MOVES = frozenset({*VIEWS, "arith.select", "tt.gather", "arith.extf", "arith.truncf"})
READS_BITS = frozenset({*BITCASTS, *MOVES, *ACCESSES, *CONTROL_FLOW, *TERMINATORS, "tt.print"})
WARNING = (
    "this float was made from bits and may be subnormal, which an Apple GPU reads as zero. "
    "Multiply it by its scale before any other arithmetic"
)


class KnownBits(NamedTuple):
    possible: int  # those that may be 1
    certain: int  # those that must be


@dataclass
class Subnormals:
    kept_by: set[Op] = field(default_factory=set)  # the operations that must not flush their operands
    warnings: list[str] = field(default_factory=list)


def analyse(kernel: Op) -> Subnormals:
    ops, found = list(kernel.body.walk()), Subnormals()
    if not any(_makes_a_float(op) for op in ops):
        return found
    known: dict[Value, KnownBits] = {}
    suspects, unscaled = set(), set()
    for op in (op for op in ops if len(op.results) == 1 and not op.blocks):
        operands = [known.get(each) or _unknown(each) for each in op.operands]
        if _makes_a_float(op):
            fraction, (bits,) = FRACTION_BITS[op.result.type.element], operands
            exponent, highest_exponent_bit = 0xFF << fraction, 0x80 << fraction
            if not bits.certain & exponent and bits.possible % (1 << fraction):
                suspects.add(op.result)
                if not bits.possible & highest_exponent_bit:
                    unscaled.add(op.result)
        elif not op.result.type.is_float:
            known[op.result] = _known_bits(op, operands)

    suspects, unscaled = _wherever_they_move(suspects, ops), _wherever_they_move(unscaled, ops)
    for op in ops:
        if op.name in (*SCALINGS, "arith.truncf") and not suspects.isdisjoint(op.operands):
            found.kept_by.add(op)
        elif op.name not in READS_BITS and not unscaled.isdisjoint(op.operands):
            found.warnings.append(f"{op.location}: {WARNING}")
    return found


def _makes_a_float(op: Op) -> bool:
    return op.name in BITCASTS and op.result.type.element in FRACTION_BITS


def _unknown(value: Value) -> KnownBits:
    return KnownBits((1 << element_bits(value.type.element)) - 1, 0)


def _known_bits(op: Op, operands: list[KnownBits]) -> KnownBits:
    width = _unknown(op.result).possible
    count = op.operands[-1].constant if op.operands else None
    match op.name, operands:
        case "arith.constant", []:
            possible = certain = op.attributes["value"]
        case "arith.andi", [left, right]:
            possible, certain = left.possible & right.possible, left.certain & right.certain
        case "arith.ori", [left, right]:
            possible, certain = left.possible | right.possible, left.certain | right.certain
        case "arith.select", [_, if_true, if_false]:
            possible, certain = if_true.possible | if_false.possible, if_true.certain & if_false.certain
        case "arith.shli", [source, _] if isinstance(count, int) and 0 <= count < 64:
            possible, certain = source.possible << count, source.certain << count
        case "arith.shrui", [source, _] if isinstance(count, int) and 0 <= count < 64:
            possible, certain = source.possible >> count, source.certain >> count
        case name, [source] if name in VIEWS or name in ("arith.extui", "arith.trunci", *BITCASTS):
            possible, certain = source
        case _:
            possible, certain = width, 0
    return KnownBits(possible & width, certain & width)


def _wherever_they_move(values: set[Value], ops: list[Op]) -> set[Value]:
    moves = [(op.operands, op.results) for op in ops if op.name in MOVES and op.result.type.element in FRACTION_BITS]
    moves += [(carried.sources, carried.targets) for op in ops for carried in carried_values(op)]
    moves_to: dict[Value, list[Value]] = {}
    for sources, targets in moves:
        for source in sources:
            moves_to.setdefault(source, []).extend(targets)
    return reachable(list(values), moves_to)
