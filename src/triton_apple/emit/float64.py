"""Writes the elementwise operations that take or give a float64, as calls of the functions in float64.metal."""

from collections.abc import Sequence

from triton_apple.emit.elements import ELEMENTS, Operand, integer_range, literal, msl
from triton_apple.ir import enums
from triton_apple.ir.nodes import FLOAT64, Op
from triton_apple.shader import Unsupported

ORDERED_TESTS = {
    "false": "false",
    "oeq": "tt_f64_equal({0}, {1})",
    "ogt": "tt_f64_less({1}, {0})",
    "oge": "tt_f64_less({1}, {0}) || tt_f64_equal({0}, {1})",
    "olt": "tt_f64_less({0}, {1})",
    "ole": "tt_f64_less({0}, {1}) || tt_f64_equal({0}, {1})",
    "one": "tt_f64_less({0}, {1}) || tt_f64_less({1}, {0})",
    "ord": "!tt_f64_unordered({0}, {1})",
}
FIX = "convert to float32 for this step. In float64 there are + - * / %, sqrt, rounding, comparisons and conversions"


def expression(op: Op, operands: Sequence[Operand]) -> str:
    element = op.result.type.element
    if op.name in ("arith.fptosi", "arith.fptoui"):
        return to_integer(operands[0].text, element, is_signed=op.name == "arith.fptosi")
    if op.name in ("arith.truncf", "tt.fp_to_fp") and element != FLOAT64:
        return _narrowed(operands[0].text, element, op.attributes.get("rounding") == enums.TOWARD_ZERO)
    if op.name == "tt.clampf" and op.attributes.get("propagateNan"):
        return "tt_f64_minimum(tt_f64_maximum({}, {}), {})".format(*operands)
    if not op.definition.float64:
        raise Unsupported(f"{op.name}: Metal has no fp64, and this function is not emulated", FIX, op.location)
    return op.definition.float64.format(*operands)


def to_integer(value: str, element: str, is_signed: bool) -> str:
    if element == "i64" and not is_signed:
        return f"(long)tt_f64_to_ulong({value})"
    lowest, highest = (literal(limit, "i64") for limit in integer_range(element, is_signed))
    return f"({msl(element)})tt_f64_to_long({value}, {lowest}, {highest})"


def _narrowed(value: str, element: str, truncates: bool) -> str:
    held = ELEMENTS[element]
    if truncates:
        return held.toward_zero.format(f"tt_f64_to_float_toward_zero({value})")
    return held.from_float.format(f"tt_f64_to_float{'' if element == 'f32' else '_sticky'}({value})")
