"""Writes one element of an elementwise operation. Most have a template in the table of operations."""

from collections.abc import Sequence

from triton_apple.emit import division, math_library
from triton_apple.emit.elements import ELEMENTS, Operand, bits_of, from_bits, literal, msl
from triton_apple.ir import enums
from triton_apple.ir.nodes import POINTER, Op, Value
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


def expression(op: Op, texts: Sequence[str], policy: Policy) -> str:
    """One element of the result, from one element of each operand."""
    operands = [Operand(text, value.type.element) for text, value in zip(texts, op.operands, strict=True)]
    element = op.result.type.element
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
            template = f"!({ORDERED_TESTS[NEGATES[test]]})" if test in NEGATES else ORDERED_TESTS[test]
            return template.format(*operands)
        case "tt.addptr":
            size = ELEMENTS[op.result.type.pointee].bytes
            return f"(long)({operands[0]:u} + (ulong)(long){operands[1]:s} * {size})"
    exact = _template(op, policy).format(*operands)
    if op.result.type.is_float:
        held = ELEMENTS[element]
        truncates = op.attributes.get("rounding") == enums.TOWARD_ZERO
        return (held.toward_zero if truncates else held.from_float).format(exact)
    if op.name in ("arith.fptosi", "arith.fptoui"):
        exact = f"tt_to_{'u' * (op.name == 'arith.fptoui')}{'long' if element == 'i64' else 'int'}({exact})"
    return f"(bool)(({exact}) & 1)" if element == "i1" else f"({msl(element)})({exact})"


def _template(op: Op, policy: Policy) -> str:
    if op.name == "arith.divf" and policy.simplifies_arithmetic and _is_repeated(op.operand("right")):
        return "tt_divide_by_shared({0:f}, {1:f})"
    if op.name == "tt.extern_elementwise":
        return math_library.function_for(op).template
    if op.name == "math.exp" and policy.simplifies_arithmetic:
        # As Triton has it on NVIDIA's GPUs. libdevice's exp is the precise one.
        return "precise::exp2({0:f} * 1.44269504f)"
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
