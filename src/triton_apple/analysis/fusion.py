"""Finds the products that can be fused with a sum, so that both take one instruction and one rounding.

Metal's safe mode fuses only within a statement, and the emitter writes each operation as a statement of its own. So
`fma` is written out, which also leaves libdevice's `add_rn` and `mul_rn` alone.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from triton_apple.analysis.placement import Placement
from triton_apple.ir.nodes import FLOAT64, Block, Op, Value
from triton_apple.ir.operations import NEVER_FUSED


@dataclass
class Fusion:
    # For a sum or a difference, the `math.fma` to write in its place. Its attribute `negated` names an operand.
    replacements: dict[Op, Op] = field(default_factory=dict)
    products: set[Op] = field(default_factory=set)  # which need not be written


def analyse(body: Block, placement: Placement, excluded: Collection[Op]) -> Fusion:
    """A product that has another use is left alone, so that all its users see the same rounding."""
    uses, found = Counter(value for op in body.walk() for value in op.operands), Fusion()
    for block in _blocks(body):
        products: dict[Value, Op] = {}
        for op in (op for op in block.ops if NEVER_FUSED not in op.attributes):
            if op.name == "arith.mulf" and op.result.type.element != FLOAT64:
                if uses[op.result] == 1 and op not in excluded:
                    products[op.result] = op
            elif op.name in ("arith.addf", "arith.subf"):
                layouts = set(placement.computed_in(op.result))
                usable = (each for each in op.operands if each in products)
                if product := next((each for each in usable if set(placement.computed_in(each)) == layouts), None):
                    found.replacements[op] = _fused(op, products[product])
                    found.products.add(products[product])
    return found


def _blocks(body: Block) -> Iterator[Block]:
    yield body
    yield from (block for op in body.walk() for block in op.blocks)


def _fused(total: Op, product: Op) -> Op:
    comes_first = total.operand("left") is product.result
    addend = total.operand("right" if comes_first else "left")
    attributes = {"negated": "addend" if comes_first else "left"} if total.name == "arith.subf" else {}
    return Op("math.fma", [*product.operands, addend], attributes, total.location, results=total.results)
