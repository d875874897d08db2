"""Layout conversions, and other moves between threads. A large tile crosses threadgroup memory in pieces."""

from collections.abc import Callable

from triton_apple.analysis.bits import axis_bits, joined, log2
from triton_apple.analysis.layout import LANE_BITS, Layout
from triton_apple.emit.elements import ELEMENTS, from_bits
from triton_apple.emit.source import Source, Tile
from triton_apple.ir.nodes import Op
from triton_apple.shader import STORAGE

PIECE_BYTES = 16384
MOST_UNROLLED_PIECES = 8


def fetch(source: Source, tile: Tile, layout: Layout, index: Callable[[str], str]) -> Tile:
    """A tile in `layout`, each register of which holds the element of `tile` that `index` names."""
    held, size = ELEMENTS[tile.element], 1 << tile.layout.bits
    piece = min(size, PIECE_BYTES // held.bytes)
    kind = STORAGE.get(tile.element, held.msl)
    gaps = (piece - 1) // 32
    scratch = source.scratch(kind, (piece + gaps) * held.bytes)
    result = source.declare(tile.element, layout)

    def locate(element: str, number: str) -> tuple[str, str]:
        """An element's place, and whether it is in this piece. A gap after each 32 spreads a column over the banks."""
        whole = source.let("uint", element)
        within = whole if piece == size else f"({whole} & {piece - 1})"
        place = f"{scratch}[{within} + ({within} >> 5)]" if piece > 32 else f"{scratch}[{within}]"
        return place, "true" if piece == size else f"{whole} >> {log2(piece)} == {number}"

    with source.repeat(size // piece, "tt_piece", unroll=size // piece <= MOST_UNROLLED_PIECES) as number:
        source.touch_scratch("write")
        with source.when(tile.layout.is_first_copy), source.repeat(tile.layout.register_count) as register:
            place, is_here = locate(tile.layout.index(register), number)
            with source.when(is_here):
                source.line(f"{place} = {tile[register]};")
        source.touch_scratch("read")
        with source.repeat(layout.register_count) as register:
            place, is_here = locate(index(register), number)
            with source.when(is_here):
                source.line(f"{result[register]} = {place};")
    return result


def convert(source: Source, tile: Tile, layout: Layout) -> Tile:
    return tile if tile.layout == layout else fetch(source, tile, layout, layout.index)


def from_partner(source: Source, tile: Tile, thread_bit: int) -> Tile:
    """What the thread that differs in one bit holds."""
    layout = tile.layout
    if thread_bit >= LANE_BITS or not source.policy.simd_shuffles:
        bit = layout.threads[thread_bit]
        assert bit is not None
        return fetch(source, tile, layout, lambda register: f"{layout.index(register)} ^ {1 << bit}")
    return source.compute(
        tile.element, layout, lambda register: _shuffled(tile[register], tile.element, 1 << thread_bit), tile
    )


def _shuffled(text: str, element: str, lanes: int) -> str:
    held = ELEMENTS[element]
    if held.bytes == 8:
        return f"tt_shuffle_long({text}, {lanes})"
    if held.msl in ("int", "float", "half"):
        return f"simd_shuffle_xor({text}, (ushort){lanes})"
    return from_bits(f"simd_shuffle_xor((int){text}, (ushort){lanes})", element)


def gather(source: Source, op: Op, table: Tile, indices: Tile) -> Tile:
    """An index that is out of range wraps, so that it cannot leave threadgroup memory."""
    axis, layout = op.attributes["axis"], indices.layout
    chosen, replaced = axis_bits(op.operand("source").type.shape, axis), axis_bits(op.result.type.shape, axis)

    def index(register: str) -> str:
        inner, outer = (
            layout.field(register, range(replaced.start)),
            layout.field(register, range(replaced.stop, layout.bits)),
        )
        middle = f"(((uint){indices[register]} & {(1 << len(chosen)) - 1}) << {chosen.start})"
        return joined(inner, middle, f"({outer} << {chosen.stop})")

    return fetch(source, table, layout, index)


def histogram(source: Source, layout: Layout, values: Tile, mask: Tile | None = None) -> Tile:
    """A value with no bin is not counted."""
    bins = 1 << layout.bits
    piece = min(bins, PIECE_BYTES // 4)
    counts, result = source.scratch("atomic_uint", 4 * piece), source.declare("i32", layout)
    with source.repeat(bins // piece, "tt_piece", unroll=False) as number:
        source.touch_scratch("write")
        with source.nest(f"for (uint tt_bin = tt_thread; tt_bin < {piece}; tt_bin += {source.threads})"):
            source.line(f"atomic_store_explicit({counts} + tt_bin, 0u, memory_order_relaxed);")
        source.touch_scratch("add")
        with source.when(values.layout.is_first_copy), source.repeat(values.layout.register_count) as register:
            place = source.let("ulong", f"(ulong)(long){values[register]} - {number} * {piece}")
            with source.when(f"{place} < {piece}", mask[register] if mask else "true"):
                source.line(f"atomic_fetch_add_explicit({counts} + {place}, 1u, memory_order_relaxed);")
        source.touch_scratch("read")
        with source.repeat(layout.register_count) as register:
            place = source.let("uint", f"{layout.index(register)} - {number} * {piece}")
            with source.when(f"{place} < {piece}"):
                source.line(
                    f"{result[register]} = (int)atomic_load_explicit({counts} + {place}, memory_order_relaxed);"
                )
    return result
