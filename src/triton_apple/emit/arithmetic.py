"""Writes one element of an elementwise operation. Most have a template in the table of operations."""

from collections.abc import Callable, Sequence

from triton_apple.analysis.layout import Layout
from triton_apple.emit import division, float64, math_library
from triton_apple.emit.elements import ELEMENTS, Operand, bits_of, from_bits, integer_range, literal, msl
from triton_apple.emit.source import Tile
from triton_apple.ir import enums
from triton_apple.ir.nodes import FLOAT64, POINTER, Op, Value
from triton_apple.policy import Policy

SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
ORDERED_TESTS = {
    "false": "false",
    "oeq": "{0:f} == {1:f}",
    "ogt": "{0:f} > {1:f}",
    "oge": "{0:f} >= {1:f}",
    "olt": "{0:f} < {1:f}",
    "ole": "{0:f} <= {1:f}",
    "one": "{0:f} < {1:f} || {0:f} > {1:f}",
    "ord": "!isnan({0:f}) && !isnan({1:f})",
}
# Each test that holds for NaN is the negation of an ordered one.
NEGATES = {
    "ueq": "one",
    "ugt": "ole",
    "uge": "olt",
    "ult": "oge",
    "ule": "ogt",
    "une": "oeq",
    "uno": "ord",
    "true": "false",
}
# In place of the usual templates, where an operand may be subnormal: see analysis/subnormals.py.
KEEPING_SUBNORMALS = {
    "arith.mulf": "tt_factor({0:f}, {1:f}) * tt_factor({1:f}, {0:f})",
    "math.fma": "fma(tt_factor({0:f}, {1:f}), tt_factor({1:f}, {0:f}), {2:f})",
    "arith.divf": "tt_side({0:f}, {1:f}) / tt_side({1:f}, {0:f})",
    "tt.precise_divf": "precise::divide(tt_side({0:f}, {1:f}), tt_side({1:f}, {0:f}))",
}
# For a `math.fma` that analysis/fusion.py made from a difference.
NEGATING = {"left": "fma(-{0:f}, {1:f}, {2:f})", "addend": "fma({0:f}, {1:f}, -{2:f})"}


def expression(op: Op, texts: Sequence[str], policy: Policy, keeps_subnormals: bool = False) -> str:
    """One element of the result, from one element of each operand."""
    operands = [Operand(text, value.type.element) for text, value in zip(texts, op.operands, strict=True)]
    element = op.result.type.element
    has_float64 = any(each.type.element == FLOAT64 for each in (op.result, *op.operands))
    match op.name:
        case "arith.select":
            return "{} ? {} : {}".format(*texts)
        case "arith.bitcast" | "tt.bitcast":
            return texts[0] if element == POINTER else from_bits(bits_of(*operands[0]), element)
        case "arith.cmpi":
            test = enums.INTEGER_TESTS[op.attributes["predicate"]]
            signedness, sign = test[:-2], SIGNS[test[-2:]]  # as in "s" and "lt"
            return f"{operands[0]:{signedness}} {sign} {operands[1]:{signedness}}"
        case "arith.cmpf":
            test = enums.FLOAT_TESTS[op.attributes["predicate"]]
            ordered = float64.ORDERED_TESTS if has_float64 else ORDERED_TESTS
            template = f"!({ordered[NEGATES[test]]})" if test in NEGATES else ordered[test]
            return template.format(*operands)
        case "tt.addptr":
            size = ELEMENTS[op.result.type.pointee].bytes
            return f"(long)({operands[0]:u} + (ulong)(long){operands[1]:s} * {size})"
        case "tt.extern_elementwise" if math_library.function_for(op) is math_library.NEXT_AFTER:
            return from_bits(math_library.next_after(op).format(*operands), element)
        case "tt.extern_elementwise" if element == FLOAT64:
            return math_library.function_for(op).template.format(*operands)
        case name if has_float64 and name != "tt.extern_elementwise":
            return float64.expression(op, operands)
        case "arith.truncf" if keeps_subnormals and element == "bf16":
            return f"tt_to_bf16_by_bits({operands[0]:f})"
    careful = KEEPING_SUBNORMALS.get(op.name) if keeps_subnormals else None
    exact = (careful or _template(op, policy)).format(*operands)
    if op.result.type.is_float:
        held = ELEMENTS[element]
        truncates = op.attributes.get("rounding") == enums.TOWARD_ZERO
        return (held.toward_zero if truncates else held.from_float).format(exact)
    if op.name in ("arith.fptosi", "arith.fptoui"):
        exact = _saturated(exact, element, is_signed=op.name == "arith.fptosi")
    return f"(bool)(({exact}) & 1)" if element == "i1" else f"({msl(element)})({exact})"


def range_test(op: Op, layout: Layout, tiles: Sequence[Tile]) -> Callable[[str], str] | None:
    """For `tl.arange(...) == scalar`: the thread's part of each index moves to the scalar, which leaves a constant."""
    if op.name != "arith.cmpi" or (test := enums.INTEGER_TESTS[op.attributes["predicate"]]) not in ("eq", "ne"):
        return None
    indices, bits = op.operand("left").op, range(layout.bits)
    if indices is None or indices.name != "tt.make_range" or indices.attributes["start"] or tiles[1].places:
        return None
    other = f"((uint){tiles[1]['0']} ^ {layout.thread_field(bits)})"
    return lambda register: f"{layout.register_field(register, bits)} {SIGNS[test]} {other}"


def _saturated(value: str, element: str, is_signed: bool) -> str:
    if element in ("i32", "i64"):
        return f"tt_to_{'' if is_signed else 'u'}{msl(element)}({value})"
    lowest, highest = integer_range(element, is_signed)
    return f"tt_to_narrow({value}, {lowest}, {highest})"


def _template(op: Op, policy: Policy) -> str:
    if op.name == "arith.divf" and policy.simplifies_arithmetic and _is_repeated(op.operand("right")):
        return "tt_divide_by_shared({0:f}, {1:f})"
    if op.name == "tt.extern_elementwise":
        return math_library.function_for(op).template
    if op.name == "math.exp" and policy.simplifies_arithmetic:
        # As Triton has it on NVIDIA's GPUs. libdevice's exp is the precise one.
        return "precise::exp2({0:f} * 1.44269504f)"
    if "negated" in op.attributes:
        return NEGATING[op.attributes["negated"]]
    if op.name == "tt.mulhiui" and op.result.type.element == "i64":
        return "tt_mulhi_long({0:u}, {1:u})"
    if op.name == "tt.clampf" and op.attributes.get("propagateNan"):
        return "tt_minimum(tt_maximum({0:f}, {1:f}), {2:f})"
    if op.name in division.OPERATORS:
        return division.template(op)
    return op.definition.msl


def _is_repeated(value: Value) -> bool:
    return value.op is not None and value.op.name in ("tt.splat", "tt.broadcast", "arith.constant")


def constant(op: Op) -> str:
    return literal(op.attributes.get("value", 0), op.result.type.element)  # poison has no value
