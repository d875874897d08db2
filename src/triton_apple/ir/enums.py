"""What the numbers in TTIR's attributes stand for."""

# The `predicate` of arith.cmpi and of arith.cmpf. A float test that starts with "o" fails for NaN, and a "u" holds.
INTEGER_TESTS = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
FLOAT_TESTS = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
)
# The `atomic_rmw_op` of tt.atomic_rmw, and the `kind` of tt.descriptor_reduce.
ATOMIC_KINDS = dict(enumerate(("and", "or", "xor", "add", "fadd", "max", "min", "umax", "umin", "xchg"), start=1))
REDUCE_KINDS = {1: "add", 2: "min", 3: "max", 6: "and", 7: "or", 8: "xor"}
RELAXED = 1  # as an atomic's `sem`
TOWARD_ZERO = 0  # as the `rounding` of tt.fp_to_fp
PADS_WITH_NAN = 2  # as a descriptor's `padding`
E2M1 = 4  # among the formats of tt.dot_scaled


def atomic_number(kind: str) -> int:
    return next(number for number, name in ATOMIC_KINDS.items() if name == kind)
