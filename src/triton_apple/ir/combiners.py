"""What can be told of the function that a reduction applies."""

import itertools
import operator
from collections.abc import Sequence

from triton_apple.ir.enums import FLOAT_TESTS, INTEGER_TESTS
from triton_apple.ir.nodes import Block, Op, Value

MOST_TILES = 3  # of a reduction whose function is tried on every order of its arguments
COMPARISONS = {"arith.cmpi": INTEGER_TESTS, "arith.cmpf": FLOAT_TESTS}
LOGIC = {"arith.andi": operator.and_, "arith.ori": operator.or_}


def sole_operation(function: Block) -> Op | None:
    """The operation that is the whole of a function, if it has only one."""
    if len(function.ops) != 2:
        return None
    only = function.ops[0]
    return only if set(only.operands) == set(function.arguments) and function.yielded == only.results else None


def chooses_symmetrically(function: Block) -> bool:
    """Whether it only compares and chooses, and chooses alike if its two sides are swapped, as `tl.argmax` does.

    Such a function sees only whether each value is less than, equal to or greater than its counterpart. So trying
    zeros and ones proves it for all numbers. Among NaNs such a choice already depends on how a reduction is grouped.
    """
    count = len(function.arguments) // 2
    if count > MOST_TILES or not _only_compares_counterparts(function):
        return False
    sides = itertools.combinations(itertools.product((0, 1), repeat=count), 2)
    return all(_applied(function, (*a, *b)) == _applied(function, (*b, *a)) for a, b in sides)


def _only_compares_counterparts(function: Block) -> bool:
    count = len(function.arguments) // 2
    counterparts = [{*pair} for pair in zip(function.arguments[:count], function.arguments[count:], strict=True)]
    truths: set[Value] = set()
    signedness: dict[frozenset[Value], bool] = {}
    for op in function.ops[:-1]:
        if op.name in COMPARISONS and {*op.operands} in counterparts and hasattr(operator, _test(op)[-2:]):
            # Signed and unsigned comparisons of one pair may disagree, which zeros and ones would not show.
            is_signed = _test(op)[0] == "s"
            if (
                _test(op)[-2:] not in ("eq", "ne")
                and signedness.setdefault(frozenset(op.operands), is_signed) != is_signed
            ):
                return False
            truths.add(op.result)
        elif op.name in LOGIC and truths.issuperset(op.operands):
            truths.add(op.result)
        elif not (op.name == "arith.select" and op.operands[0] in truths and {*op.operands[1:]} in counterparts):
            return False
    return all(
        each in pair or (each.op is not None and each.op.name == "arith.select" and {*each.op.operands[1:]} == pair)
        for each, pair in zip(function.yielded, counterparts, strict=True)
    )


def _test(comparison: Op) -> str:
    """Such as "slt" or "oeq". The last two letters name a function of Python's `operator`, but for tests of NaN."""
    return str(COMPARISONS[comparison.name][comparison.attributes["predicate"]])


def _applied(function: Block, arguments: Sequence[int]) -> list[int]:
    values = dict(zip(function.arguments, arguments, strict=True))
    for op in function.ops[:-1]:
        given = [values[each] for each in op.operands]
        if op.name == "arith.select":
            values[op.result] = given[1] if given[0] else given[2]
        else:
            values[op.result] = (LOGIC.get(op.name) or getattr(operator, _test(op)[-2:]))(*given)
    return [values[each] for each in function.yielded]
