"""The operations that work element by element, each as a template: see elements.Operand.

Integers wrap, so they are added as unsigned. Nothing here is undefined for any input, since masked-off elements are
computed too.
"""

from collections.abc import Sequence

from triton_apple.codegen import division, math_library
from triton_apple.codegen.elements import ELEMENTS, Operand, bits_of, from_bits, literal, msl
from triton_apple.codegen.policy import Policy
from triton_apple.ttir.builder import INTEGER_TESTS
from triton_apple.ttir.ir import POINTER, Op, Value

TEMPLATES = {
    "arith.addi": "{0:u} + {1:u}",
    "arith.subi": "{0:u} - {1:u}",
    "arith.muli": "{0:u} * {1:u}",
    "arith.andi": "{0} & {1}",
    "arith.ori": "{0} | {1}",
    "arith.xori": "{0} ^ {1}",
    "arith.shli": "{1:u} < {0:bits} ? {0:u} << {1:u} : 0",
    "arith.shrui": "{1:u} < {0:bits} ? {0:u} >> {1:u} : 0",
    "arith.shrsi": "{0:s} >> ({1:u} < {0:bits} ? {1:u} : {0:bits} - 1)",
    "arith.maxsi": "{0:s} > {1:s} ? {0} : {1}",
    "arith.minsi": "{0:s} < {1:s} ? {0} : {1}",
    "arith.maxui": "{0:u} > {1:u} ? {0} : {1}",
    "arith.minui": "{0:u} < {1:u} ? {0} : {1}",
    "math.absi": "{0:s} < 0 ? 0 - {0:u} : {0:u}",
    "tt.mulhiui": "mulhi({0:u}, {1:u})",
    "arith.addf": "{0:f} + {1:f}",
    "arith.subf": "{0:f} - {1:f}",
    "arith.mulf": "{0:f} * {1:f}",
    "arith.divf": "{0:f} / {1:f}",
    "arith.remf": "precise::fmod({0:f}, {1:f})",
    "arith.negf": "-{0:f}",
    "arith.maxnumf": "fmax({0:f}, {1:f})",
    "arith.minnumf": "fmin({0:f}, {1:f})",
    "arith.maximumf": "tt_maximum({0:f}, {1:f})",
    "arith.minimumf": "tt_minimum({0:f}, {1:f})",
    "tt.approx_divf": "{0:f} / {1:f}",
    "tt.precise_divf": "precise::divide({0:f}, {1:f})",
    "tt.precise_sqrt": "precise::sqrt({0:f})",
    "tt.clampf": "fmin(fmax({0:f}, {1:f}), {2:f})",
    "math.absf": "tt_abs({0:f})",
    **{
        f"math.{name}": math_library.FUNCTIONS[name].template
        for name in ("ceil", "cos", "erf", "exp", "exp2", "floor", "fma", "log", "log2", "rsqrt", "sin", "sqrt", "tanh")
    },
    "arith.extsi": "{0:s}",
    "arith.extui": "{0:u}",
    "arith.trunci": "{0}",
    "arith.sitofp": "(float){0:s}",
    "arith.uitofp": "(float){0:u}",
    "arith.fptosi": "{0:f}",
    "arith.fptoui": "{0:f}",
    "arith.extf": "{0:f}",
    "arith.truncf": "{0:f}",
    "tt.fp_to_fp": "{0:f}",
    "tt.ptr_to_int": "{0}",
    "tt.int_to_ptr": "{0}",
}
SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
ORDERED_TESTS = (
    "false",
    "{0:f} == {1:f}",
    "{0:f} > {1:f}",
    "{0:f} >= {1:f}",
    "{0:f} < {1:f}",
    "{0:f} <= {1:f}",
    "{0:f} < {1:f} || {0:f} > {1:f}",
    "!isnan({0:f}) && !isnan({1:f})",
)
FLOAT_TESTS = (*ORDERED_TESTS, *(f"!({ORDERED_TESTS[i]})" for i in (6, 5, 4, 3, 2, 1, 7, 0)))  # in MLIR's order
TOWARD_ZERO = 0
OTHERS = (
    *division.OPERATORS,
    "arith.cmpi",
    "arith.cmpf",
    "arith.select",
    "arith.bitcast",
    "tt.bitcast",
    "tt.addptr",
    "tt.extern_elementwise",
)
ELEMENTWISE = frozenset({*TEMPLATES, *OTHERS})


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
            test = INTEGER_TESTS[op.attributes["predicate"]]
            view = test[:-2]
            return f"{operands[0]:{view}} {SIGNS[test[-2:]]} {operands[1]:{view}}"
        case "arith.cmpf":
            return FLOAT_TESTS[int(op.attributes["predicate"])].format(*operands)
        case "tt.addptr":
            size = ELEMENTS[op.result.type.pointee].bytes
            return f"(long)({operands[0]:u} + (ulong)(long){operands[1]:s} * {size})"
    exact = _template(op, policy).format(*operands)
    if op.result.type.is_float:
        held = ELEMENTS[element]
        return (held.toward_zero if op.attributes.get("rounding") == TOWARD_ZERO else held.from_float).format(exact)
    if op.name in ("arith.fptosi", "arith.fptoui"):
        exact = f"tt_to_{'u' * (op.name == 'arith.fptoui')}{'long' if element == 'i64' else 'int'}({exact})"
    return f"(bool)(({exact}) & 1)" if element == "i1" else f"({msl(element)})({exact})"


def _template(op: Op, policy: Policy) -> str:
    if op.name == "arith.divf" and policy.simplifies_arithmetic and _is_repeated(op.operands[1]):
        return "tt_divide_by_shared({0:f}, {1:f})"
    if op.name == "tt.extern_elementwise":
        return math_library.function_for(op).template
    if (
        op.name == "math.exp" and policy.simplifies_arithmetic
    ):  # as Triton has it on NVIDIA's GPUs; libdevice's exp is the precise one
        return "precise::exp2({0:f} * 1.44269504f)"
    if op.name == "tt.mulhiui" and op.result.type.element == "i64":
        return "tt_mulhi_long({0:u}, {1:u})"
    if op.name == "tt.clampf" and op.attributes.get("propagateNan"):
        return "tt_minimum(tt_maximum({0:f}, {1:f}), {2:f})"
    if op.name in division.OPERATORS:
        return division.template(op)
    return TEMPLATES[op.name]


def _is_repeated(value: Value) -> bool:
    return value.op is not None and value.op.name in ("tt.splat", "tt.broadcast", "arith.constant")


def constant(op: Op) -> str:
    return literal(op.attributes.get("value", 0), op.result.type.element)  # poison has no value
