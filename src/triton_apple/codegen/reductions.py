"""Reductions and scans: first through each thread's slots, then across lanes, then across SIMD groups.

The earlier element is always the left operand. So a combine function needs no identity and need not commute, and
threads that hold copies of a result hold the same bits.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from triton_apple.codegen import exchange
from triton_apple.codegen.elements import msl
from triton_apple.codegen.layout import LANE_BITS, THREAD, Layout, joined, moved_bits, surviving
from triton_apple.codegen.source import Source, Tile, at

# Writes the statements that combine one element of each tile with another, and gives the results.
Combine = Callable[[Sequence[str]], Sequence[str]]

ACROSS_LANES = {
    ("arith.addf", "f32"): "simd_sum",
    ("arith.maxnumf", "f32"): "simd_max",
    ("arith.minnumf", "f32"): "simd_min",
    ("arith.maxsi", "i32"): "simd_max",
    ("arith.minsi", "i32"): "simd_min",
}


def reduce(source: Source, tiles: list[Tile], axis: range, combine: Combine, combiner: str | None = None) -> list[Tile]:
    """Unless a commutative `combiner` is named, the layout must be in order along the axis."""
    outer = tiles[0].layout.bits - len(axis)
    final = tiles[0].layout.without(axis)

    def remaining() -> range:
        return range(axis.start, axis.start + tiles[0].layout.bits - outer)

    while remaining():
        layout = tiles[0].layout
        holders = [i for i, bit in enumerate(layout.threads) if bit in remaining()]
        builtin = ACROSS_LANES.get((combiner or "", tiles[0].element))
        if any(bit in remaining() for bit in layout.slots):
            tiles = _through_slots(source, tiles, remaining(), combine)
        elif builtin and holders[:LANE_BITS] == list(range(LANE_BITS)) and source.policy.simd_reductions:
            tiles = [_across_all_lanes(source, tiles[0], builtin)]
        elif holders[0] < LANE_BITS or not source.policy.simd_shuffles:
            tiles = _with_partner(source, tiles, holders[0], combine)
        else:
            tiles = [exchange.convert(source, tile, _onto_lanes(layout, remaining())) for tile in tiles]
    return [replace(tile, layout=final) for tile in tiles]


def _store(source: Source, targets: Sequence[str], tiles: Sequence[Tile], values: Sequence[str]) -> None:
    if len(values) > 1:  # one may be another's target
        values = [source.let(msl(tile.element), value) for tile, value in zip(tiles, values, strict=True)]
    for target, value in zip(targets, values, strict=True):
        source.line(f"{target} = {value};")


def _through_slots(source: Source, tiles: list[Tile], axis: range, combine: Combine) -> list[Tile]:
    layout = tiles[0].layout
    along = [i for i, bit in enumerate(layout.slots) if bit in axis]
    results = [source.declare(tile.element, layout.without([layout.slots[i] for i in along])) for tile in tiles]
    with source.repeat(layout.slot_count) as slot:
        totals = at(results, moved_bits(slot, enumerate(surviving(len(layout.slots), along))))
        with source.when(f"({slot} & {sum(1 << i for i in along)}) == 0"):
            _store(source, totals, tiles, at(tiles, slot))
        with source.nest("else"):
            _store(source, totals, tiles, combine([*totals, *at(tiles, slot)]))
    return results


def _across_all_lanes(source: Source, tile: Tile, builtin: str) -> Tile:
    layout = tile.layout.without([bit for bit in tile.layout.threads[:LANE_BITS] if bit is not None])
    return source.compute(tile.element, layout, lambda slot: f"{builtin}({tile[slot]})", tile)


def _is_later(thread_bit: int, backwards: bool = False) -> str:
    return f"({THREAD} & {1 << thread_bit}) {'==' if backwards else '!='} 0"


def _ordered(source: Source, own: list[Tile], others: list[Tile], slot: str, is_later: str) -> list[str]:
    """The earlier thread's elements, then the later one's."""
    pairs = [*zip(others, own, strict=True), *zip(own, others, strict=True)]
    return [source.let(msl(a.element), f"{is_later} ? {a[slot]} : {b[slot]}") for a, b in pairs]


def _with_partner(source: Source, tiles: list[Tile], thread_bit: int, combine: Combine) -> list[Tile]:
    layout = tiles[0].layout
    others = [exchange.from_partner(source, tile, thread_bit) for tile in tiles]
    smaller = layout.without([bit for bit in layout.threads[thread_bit:][:1] if bit is not None])
    results = [source.declare(tile.element, smaller) for tile in tiles]
    with source.repeat(layout.slot_count) as slot:
        _store(source, at(results, slot), tiles, combine(_ordered(source, tiles, others, slot, _is_later(thread_bit))))
    return results


def _onto_lanes(layout: Layout, axis: range) -> Layout:
    """Gives the axis' highest bits to the lanes that hold only copies by now, and its others to slots."""
    spare = [i for i, bit in enumerate(layout.threads[:LANE_BITS]) if bit is None][: len(axis)]
    given = dict(zip(spare, axis[len(axis) - len(spare) :], strict=True))
    return Layout(
        layout.bits, tuple(given.get(i, None if bit in axis else bit) for i, bit in enumerate(layout.threads))
    )


def scan(source: Source, tiles: list[Tile], axis: range, combine: Combine, backwards: bool) -> list[Tile]:
    """The layout must be in order along the axis."""
    layout = tiles[0].layout
    along = [i for i, bit in enumerate(layout.slots) if bit in axis]
    mask = sum(1 << i for i in along)
    flip = f" ^ {mask}" if backwards else ""
    results = [source.copy(tile) for tile in tiles]
    if along:
        with source.repeat(layout.slot_count) as step, source.when(f"({step} & {mask}) != 0"):
            earlier, later = at(results, f"(({step} - {mask & -mask}){flip})"), at(results, f"({step}{flip})")
            _store(source, later, tiles, combine([*earlier, *later]))
    holders = [i for i, bit in enumerate(layout.threads) if bit in axis]
    if not holders:
        return results

    stretches = [layout.slots[i] for i in along]
    last = 0 if backwards else sum(1 << bit for bit in stretches)
    totals = [source.copy(tile.sliced(stretches, fixed=last)) for tile in results]
    before, has_before = _totals_before(source, totals, holders, combine, backwards)
    with source.when(has_before), source.repeat(layout.slot_count) as slot:
        stretch = joined(moved_bits(slot, enumerate(surviving(len(layout.slots), along))))
        _store(source, at(results, slot), tiles, combine([*at(before, stretch), *at(results, slot)]))
    return results


def _totals_before(
    source: Source, totals: list[Tile], holders: list[int], combine: Combine, backwards: bool
) -> tuple[list[Tile], str]:
    """Doubles the block of threads that `totals` covers. The later half of each learns the total of the earlier."""
    before, has_before = [source.copy(tile) for tile in totals], source.let("bool", "false")
    for thread_bit in holders:
        is_later = _is_later(thread_bit, backwards)
        others = [exchange.from_partner(source, tile, thread_bit) for tile in totals]
        with source.repeat(totals[0].layout.slot_count) as slot:
            with source.when(is_later, has_before):
                _store(source, at(before, slot), totals, combine([*at(others, slot), *at(before, slot)]))
            with source.nest(f"else if ({is_later})"):
                _store(source, at(before, slot), totals, at(others, slot))
            if thread_bit != holders[-1]:
                _store(source, at(totals, slot), totals, combine(_ordered(source, totals, others, slot, is_later)))
        source.line(f"{has_before} = {has_before} || {is_later};")
    return before, has_before
