"""Constant folding and common subexpression elimination.

It folds only what would hide a unit stride or a constant from the analyses. Apple's compiler folds the rest.
"""

from collections import ChainMap
from collections.abc import Hashable, MutableMapping

from triton_apple.ir.control_flow import carried_values
from triton_apple.ir.nodes import Block, Op, Value, has_effect
from triton_apple.ir.operations import ACCESSES, VIEWS

NEUTRAL = {"arith.addi": 0, "arith.muli": 1, "arith.ori": 0}
SAME_IF_SAME_TYPE = frozenset({"arith.bitcast", "tt.bitcast", "tt.reshape", "tt.broadcast"})


def fold_and_share(kernel: Op) -> None:
    _simplify(kernel.body, ChainMap(), {})


def _simplify(block: Block, seen: ChainMap[Hashable, Value], replaced: dict[Value, Value]) -> None:
    """`seen` holds the operations of this block so far, and those of the blocks around it."""
    old, block.ops = block.ops, []
    for op in old:
        op.operands = [replaced.get(each, each) for each in op.operands]
        if op.blocks:
            # Once before the blocks, so that they see the result, and once after, as they may have simplified a yield.
            _forward_unchanged(op, replaced)
            for inner in op.blocks:
                _simplify(inner, seen.new_child(), replaced)
            _forward_unchanged(op, replaced)
        elif len(op.results) == 1 and op.name not in ACCESSES and not has_effect(op):
            same = _folded(op) or _first_of_its_kind(op, seen)
            if same is not op.result:
                replaced[op.result] = same
                continue
        block.ops.append(op)


def _forward_unchanged(op: Op, replaced: dict[Value, Value]) -> None:
    """A variable that only ever holds one value is that value. Block pointers carry their strides through loops."""
    if op.name == "scf.while":  # whose variables pass through two blocks
        return
    for carried in carried_values(op):
        sources = {replaced.get(each, each) for each in carried.sources if each not in carried.targets}
        if len(sources) == 1:
            replaced.update(dict.fromkeys(carried.targets, sources.pop()))


def _first_of_its_kind(op: Op, seen: MutableMapping[Hashable, Value]) -> Value:
    # repr tells 0.0 from -0.0, and a float from its bits.
    return seen.setdefault((op.name, *op.operands, op.result.type, repr(op.attributes)), op.result)


def _folded(op: Op) -> Value | None:
    """An operand that equals the result, if there is one. An operation with a known result becomes a constant."""
    if op.name in NEUTRAL:
        for kept, other in (op.operands, op.operands[::-1]):
            if other.constant == NEUTRAL[op.name]:
                return kept
    if len(op.operands) != 1:
        return None
    (source,) = op.operands
    if op.name in SAME_IF_SAME_TYPE and source.type == op.result.type:
        return source
    widens = op.name == "arith.extsi" and source.type.element != "i1"
    leaves_fp64 = (
        source.type.element == "f64" and op.result.type.element == "f32" and isinstance(source.constant, float)
    )
    if source.constant is not None and (op.name in VIEWS or widens or leaves_fp64):
        op.name, op.operands, op.attributes = "arith.constant", [], {"value": source.constant}
    return None
