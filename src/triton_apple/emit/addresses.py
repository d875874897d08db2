"""Writes an address as the kernel built it up, term by term, rather than from the tile of 64-bit sums.

For `x + row * stride + columns` that is `(device half*)x + row_times_stride + columns[k]`. What all elements share
comes first, so it is added once, and each element keeps only its 32-bit index, which a GPU's load can take as it is.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from triton_apple.analysis.layout import Layout, source_bits
from triton_apple.analysis.placement import Placement
from triton_apple.emit.source import Tile
from triton_apple.ir.nodes import Value
from triton_apple.ir.operations import VIEWS

MOST_STEPS = 12  # back from an access. An unrolled loop may have advanced its pointers a thousand times


@dataclass(frozen=True)
class Pointers(Tile):
    """A tile of pointers that also knows its terms."""

    start: Tile | None = None  # pointers too
    offsets: tuple[Tile, ...] = ()  # in elements


def with_terms(
    value: Value, layout: Layout, placement: Placement, tiles: Mapping[tuple[Value, Layout], Tile]
) -> Pointers:
    def terms(value: Value, layout: Layout, steps: int) -> list[Tile]:
        op = value.op
        # The operands of a tile that was converted to this layout exist only in another.
        is_computed_here = value.type.size > 1 and layout in placement.computed_in(value)
        if not (op and steps and is_computed_here and (op.name in VIEWS or op.name == "tt.addptr")):
            return [tiles[value, layout]]
        given = next(each.operands for each in placement.instances(op) if each.result == layout)
        inner = terms(op.operands[0], given[0], steps - 1)
        if op.name in VIEWS:
            return [each.viewed(layout, source_bits(op), fixed=op.attributes.get("half", 0)) for each in inner]
        return [*inner, tiles[op.operand("offset"), layout]]

    whole, (start, *offsets) = tiles[value, layout], terms(value, layout, MOST_STEPS)
    offsets.sort(key=lambda tile: tile.places is not None)
    return Pointers(whole.name, whole.element, layout, whole.places, whole.offset, start, tuple(offsets))
