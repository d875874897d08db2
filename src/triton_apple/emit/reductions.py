"""Reductions and scans: first through each thread's registers, then across lanes, then across SIMD groups.

The earlier element is the left operand wherever that could matter. So a combine function needs no identity and need
not commute, and threads that hold copies of a result hold the same number.
"""

from collections.abc import Callable, Sequence

from triton_apple.analysis.bits import moved_bits, surviving
from triton_apple.analysis.layout import LANE_BITS, THREAD, Layout
from triton_apple.emit import exchange
from triton_apple.emit.elements import msl
from triton_apple.emit.source import MOST_UNROLLED, Source, Tile, at

# Writes the statements that combine one element of each tile with another, and gives the results.
Combine = Callable[[Sequence[str]], Sequence[str]]

SUMS = ("arith.addf", "arith.addi")  # which give the same number either way round. A maximum of two zeros may not
ACROSS_LANES = {
    ("arith.addf", "f32"): "simd_sum",
    ("arith.maxnumf", "f32"): "simd_max",
    ("arith.minnumf", "f32"): "simd_min",
    ("arith.maxsi", "i32"): "simd_max",
    ("arith.minsi", "i32"): "simd_min",
}


def reduce(source: Source, tiles: list[Tile], axis: range, combine: Combine, combiner: str | None = None) -> list[Tile]:
    """Unless `combine` commutes, the layout must be in order along the axis. `combiner` names its one operation."""
    outer = tiles[0].layout.bits - len(axis)
    final = tiles[0].layout.without(axis)

    def remaining() -> range:
        """The bits of the axis that have yet to be combined. Each step drops some."""
        return range(axis.start, axis.start + tiles[0].layout.bits - outer)

    while remaining():
        layout = tiles[0].layout
        holders = [i for i, bit in enumerate(layout.threads) if bit in remaining()]  # bits of the thread's index
        builtin = ACROSS_LANES.get((combiner or "", tiles[0].element))
        if any(bit in remaining() for bit in layout.registers):
            tiles = _through_registers(source, tiles, remaining(), combine)
        elif builtin and holders[:LANE_BITS] == list(range(LANE_BITS)) and source.policy.simd_reductions:
            tiles = [_across_all_lanes(source, tiles[0], builtin)]
        elif holders[0] < LANE_BITS or not source.policy.simd_shuffles:
            tiles = _with_partner(source, tiles, holders[0], combine, combiner in SUMS)
        else:
            within_groups = _onto_lanes(layout, remaining())
            if within_groups.register_count > MOST_UNROLLED:
                within_groups = _without_copies(within_groups, remaining())
            tiles = [exchange.convert(source, tile, within_groups) for tile in tiles]
    return [exchange.convert(source, tile, final) for tile in tiles]


def _store(source: Source, targets: Sequence[str], tiles: Sequence[Tile], values: Sequence[str]) -> None:
    """Assigns all at once. `tiles` only give the types."""
    if len(values) > 1:  # one may be another's target
        values = [source.let(msl(tile.element), value) for tile, value in zip(tiles, values, strict=True)]
    for target, value in zip(targets, values, strict=True):
        source.line(f"{target} = {value};")


def _without_bits(register: str, layout: Layout, dropped: list[int]) -> str:
    """MSL for a register's number in the smaller tile that lacks some of its bits."""
    return moved_bits(register, enumerate(surviving(len(layout.registers), dropped)))


def _through_registers(source: Source, tiles: list[Tile], axis: range, combine: Combine) -> list[Tile]:
    layout = tiles[0].layout
    along = [i for i, bit in enumerate(layout.registers) if bit in axis]
    results = [source.declare(tile.element, layout.without([layout.registers[i] for i in along])) for tile in tiles]
    with source.repeat(layout.register_count) as register:
        totals = at(results, _without_bits(register, layout, along))
        with source.when(f"({register} & {sum(1 << i for i in along)}) == 0"):
            _store(source, totals, tiles, at(tiles, register))
        with source.nest("else"):
            _store(source, totals, tiles, combine([*totals, *at(tiles, register)]))
    return results


def _across_all_lanes(source: Source, tile: Tile, builtin: str) -> Tile:
    layout = tile.layout.without([bit for bit in tile.layout.threads[:LANE_BITS] if bit is not None])
    return source.compute(tile.element, layout, lambda register: f"{builtin}({tile[register]})", tile)


def _is_later(thread_bit: int, backwards: bool = False) -> str:
    return f"({THREAD} & {1 << thread_bit}) {'==' if backwards else '!='} 0"


def _ordered(source: Source, own: list[Tile], others: list[Tile], register: str, is_later: str) -> list[str]:
    """The earlier thread's elements, then the later one's."""
    pairs = [*zip(others, own, strict=True), *zip(own, others, strict=True)]
    return [source.let(msl(a.element), f"{is_later} ? {a[register]} : {b[register]}") for a, b in pairs]


def _with_partner(source: Source, tiles: list[Tile], thread_bit: int, combine: Combine, is_sum: bool) -> list[Tile]:
    layout = tiles[0].layout
    others = [exchange.from_partner(source, tile, thread_bit) for tile in tiles]
    combined_bit = layout.threads[thread_bit]
    assert combined_bit is not None
    smaller = layout.without([combined_bit])
    results = [source.declare(tile.element, smaller) for tile in tiles]
    with source.repeat(layout.register_count) as register:
        if is_sum:
            both = at([*tiles, *others], register)
        else:
            both = _ordered(source, tiles, others, register, _is_later(thread_bit))
        _store(source, at(results, register), tiles, combine(both))
    return results


def _onto_lanes(layout: Layout, axis: range) -> Layout:
    """Gives the axis' highest bits to the lanes that hold only copies by now, and its others to registers."""
    spare = [i for i, bit in enumerate(layout.threads[:LANE_BITS]) if bit is None][: len(axis)]
    given = dict(zip(spare, axis[len(axis) - len(spare) :], strict=True))
    off_the_axis = (None if bit in axis else bit for bit in layout.threads)
    return Layout(layout.bits, tuple(given.get(i, bit) for i, bit in enumerate(off_the_axis)))


def _without_copies(layout: Layout, axis: range) -> Layout:
    """Shares out the other axes among the threads that hold copies, so that each needs fewer registers."""
    spare = [bit for bit in layout.registers if bit not in axis]
    return Layout(layout.bits, tuple(spare.pop() if bit is None and spare else bit for bit in layout.threads))


def scan(source: Source, tiles: list[Tile], axis: range, combine: Combine, backwards: bool) -> list[Tile]:
    """The layout must be in order along the axis, so that each thread holds one unbroken stretch of it.

    Each thread scans its own stretch, learns the total of all earlier stretches, and combines that with each element.
    """
    layout = tiles[0].layout
    along = [i for i, bit in enumerate(layout.registers) if bit in axis]
    mask = sum(1 << i for i in along)
    flip = f" ^ {mask}" if backwards else ""  # which counts down along the axis
    stride = mask & -mask  # between the registers of neighbours on the axis
    results = [source.copy(tile) for tile in tiles]
    if along:
        with source.repeat(layout.register_count) as step, source.when(f"({step} & {mask}) != 0"):
            earlier, later = at(results, f"(({step} - {stride}){flip})"), at(results, f"({step}{flip})")
            _store(source, later, tiles, combine([*earlier, *later]))
    holders = [i for i, bit in enumerate(layout.threads) if bit in axis]
    if not holders:
        return results

    # The last element of a scanned stretch is its total.
    stretches = [layout.registers[i] for i in along]
    last = 0 if backwards else sum(1 << bit for bit in stretches)
    totals = [source.copy(tile.sliced(stretches, fixed=last)) for tile in results]
    before, has_before = _totals_before(source, totals, holders, combine, backwards)
    with source.when(has_before), source.repeat(layout.register_count) as register:
        stretch = _without_bits(register, layout, along)
        _store(source, at(results, register), tiles, combine([*at(before, stretch), *at(results, register)]))
    return results


def _totals_before(
    source: Source, totals: list[Tile], holders: list[int], combine: Combine, backwards: bool
) -> tuple[list[Tile], str]:
    """Doubles the block of threads that `totals` covers. The later half of each learns the total of the earlier."""
    before, has_before = [source.copy(tile) for tile in totals], source.let("bool", "false")
    for thread_bit in holders:
        is_later = _is_later(thread_bit, backwards)
        others = [exchange.from_partner(source, tile, thread_bit) for tile in totals]
        with source.repeat(totals[0].layout.register_count) as register:
            with source.when(is_later, has_before):
                _store(source, at(before, register), totals, combine([*at(others, register), *at(before, register)]))
            with source.nest(f"else if ({is_later})"):
                _store(source, at(before, register), totals, at(others, register))
            if thread_bit != holders[-1]:
                both = _ordered(source, totals, others, register, is_later)
                _store(source, at(totals, register), totals, combine(both))
        source.line(f"{has_before} = {has_before} || {is_later};")
    return before, has_before
