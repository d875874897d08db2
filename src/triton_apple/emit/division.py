"""Integer division and remainder, spelled so as to avoid the cases that Apple's compiler is known to get wrong.

Masked-off elements are computed too, so no input may be undefined: dividing by zero gives 0, and overflow wraps.
"""

from triton_apple.ir.nodes import Op, Value
from triton_apple.ir.operations import VIEWS

OPERATORS = {"arith.divsi": "/", "arith.remsi": "%", "arith.divui": "/", "arith.remui": "%"}
# Apple's compiler miscompiles (x / 65536) % n where n is a constant and no power of two: pytorch#175481.
RISKY_DIVISOR = 65536
KEEP_THE_QUOTIENT = frozenset({*VIEWS, "arith.extsi", "arith.extui", "arith.trunci"})


def template(op: Op) -> str:
    operator, (dividend, divisor) = OPERATORS[op.name], op.operands
    known = divisor.constant if isinstance(divisor.constant, int) and divisor.constant > 0 else None
    is_shift = known is not None and known & (known - 1) == 0
    is_wide = op.result.type.element == "i64"

    if op.name.endswith("ui"):
        # Dividing 32 unsigned bits has gone wrong where the compiler knew the dividend: see Dawn's
        # metal_fix_u32_div_mod. It may know more than we do, so it is never told.
        hidden = "{0:u}" if is_shift else "(ulong)tt_opaque_long({0})" if is_wide else "tt_opaque_uint({0:u})"
        return f"{{1:u}} == 0 ? 0 : {hidden} {operator} {{1:u}}"

    left = "{0:s}"
    if not is_shift and _already_divided_by(dividend) >= RISKY_DIVISOR:
        left = "tt_opaque_long({0:s})" if is_wide else "tt_opaque({0:s})"
    if known:
        return f"{left} {operator} {{1:s}}"
    if operator == "/":
        return f"{{1:s}} == 0 ? 0 : {{1:s}} == -1 ? 0 - {{0:u}} : {left} / {{1:s}}"
    return f"{{1:s}} == 0 || {{1:s}} == -1 ? 0 : {left} % {{1:s}}"


def _already_divided_by(value: Value) -> int:
    """The product of the constants in the chain of divisions and right shifts that gave `value`."""
    product = 1
    while (op := value.op) is not None and op.operands:
        constant = op.operands[-1].constant
        if op.name in ("arith.divsi", "arith.divui") and isinstance(constant, int):
            product *= max(abs(constant), 1)
        elif op.name in ("arith.shrsi", "arith.shrui") and isinstance(constant, int):
            product <<= constant % 64
        elif op.name not in KEEP_THE_QUOTIENT and not (op.name == "arith.andi" and constant is not None):
            break
        value = op.operands[0]
    return product
