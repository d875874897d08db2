"""Puts the factors of a dot in threadgroup memory, a slice of their shared axis (the depth) at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from triton_apple.analysis.bits import axis_bits, log2
from triton_apple.analysis.layout import FRAGMENT
from triton_apple.emit.elements import ELEMENTS, Operand, msl
from triton_apple.emit.source import Source, Tile
from triton_apple.ir.nodes import FLOAT64, Op
from triton_apple.shader import THREADGROUP_BYTES, Unsupported

GAP = 4  # words of 32 bits after each staged row of fragments, so that rows start in different banks
MOST_UNROLLED_SLICES = 8
# A narrower element, as each type that a dot multiplies or sums in.
WIDENED = {"i32": "{:s}", "f16": "(half){:f}", "f32": "{:f}", FLOAT64: "tt_f64_from_float({:f})"}


class Coordinates(NamedTuple):
    """MSL for an element's place in a tile of matrices."""

    batch: str
    row: str
    column: str

    @classmethod
    def of(cls, shape: Sequence[int], field: Callable[[range], str]) -> "Coordinates":
        """`field` gives some bits of the element's index."""
        rows = axis_bits(shape, -2)
        return cls(field(range(rows.stop, sum(map(log2, shape)))), field(rows), field(axis_bits(shape, -1)))


@dataclass(frozen=True)
class Staged:
    """One slice of a factor: a matrix for each batch, row by row. All are counted in elements."""

    start: int
    rows: int
    pitch: int

    def offset(self, at: Coordinates) -> str:
        """From the start."""
        return added(scaled(at.batch, self.rows * self.pitch), scaled(at.row, self.pitch), at.column)


@dataclass(frozen=True)
class Stage:
    element: str
    depth: int  # of one slice
    slices: int
    left: Staged | None  # None if it stays in registers
    right: Staged
    bytes: int


def plan(dot: Op, element: str, matrices: bool, stages_left: bool = True) -> Stage:
    """The deepest slice that fits."""
    (rows, columns), whole_depth = dot.result.type.shape[-2:], dot.operand("left").type.shape[-1]
    batches, depth, size = dot.result.type.size // (rows * columns), whole_depth, ELEMENTS[element].bytes
    while depth >= (FRAGMENT if matrices else 1):
        gap = GAP * 4 // size if matrices else int(depth > 1)
        left = Staged(0, rows, _pitch(depth, gap)) if stages_left else None
        right = Staged(batches * rows * left.pitch if left else 0, depth, _pitch(columns, gap))
        if (needed := (right.start + batches * depth * right.pitch) * size) <= THREADGROUP_BYTES:
            return Stage(element, depth, whole_depth // depth, left, right, needed)
        depth //= 2
    what = f"tl.dot of {batches * rows} rows by {batches * columns} columns does not fit in threadgroup memory"
    raise Unsupported(what, "use smaller blocks: rows and columns together may number 8192", dot.location)


def _pitch(length: int, gap: int) -> int:
    """A row that is as long as its gap gets two, since a pitch that is a power of two puts all rows in a few banks."""
    return length + (2 * gap if length == gap > 1 else gap)


def pointer(source: Source, stage: Stage, kind: str, staged: Staged, at: Coordinates) -> str:
    """A pointer to `kind` that is worked out once, ahead of any loop. `at` may depend on nothing but the thread."""
    memory = source.scratch(kind, stage.bytes)
    return source.at_the_start("base", f"{memory} + ({added(staged.offset(at), str(staged.start))})")


def store(source: Source, dot: Op, stage: Stage, left: Tile, right: Tile, number: str) -> None:
    """Stages the slice `number`, after which any thread may read it."""
    source.touch_scratch("write")
    if stage.left:
        _store_factor(source, stage, stage.left, left, dot.operand("left").type.shape, -1, number)
    _store_factor(source, stage, stage.right, right, dot.operand("right").type.shape, -2, number)
    source.touch_scratch("read")


def _store_factor(
    source: Source, stage: Stage, staged: Staged, tile: Tile, shape: Sequence[int], depth_axis: int, number: str
) -> None:
    layout = tile.layout
    # The depth's low bits count within a slice, and its high bits number the slices.
    across = axis_bits(shape, depth_axis)[log2(stage.depth) :]

    def within_slice(field: Callable[[Sequence[int]], str]) -> Coordinates:
        return Coordinates.of(shape, lambda bits: field([bit for bit in bits if bit not in across]))

    base = pointer(source, stage, msl(stage.element), staged, within_slice(layout.thread_field))
    with (
        source.when(layout.is_first_copy),
        source.repeat(layout.register_count) as register,
        source.when(f"{layout.field(register, across)} == {number}" if across else "true"),
    ):
        place = staged.offset(within_slice(partial(layout.register_field, register)))
        source.line(f"{base}[{place}] = {widened(tile, register, stage.element)};")


def widened(tile: Tile, register: str, element: str) -> str:
    if tile.element == element:
        return tile[register]
    if (tile.element, element) == ("i8", "f16"):
        return f"(half)(float){tile[register]}"
    return WIDENED[element].format(Operand(tile[register], tile.element))


def scaled(term: str, factor: int) -> str:
    if term.isdigit():
        return str(int(term) * factor)
    return term if factor == 1 else f"{term} * {factor}"


def added(*terms: str) -> str:
    """The constant comes last, where Apple's compiler can fold it into an address."""
    constant = sum(int(term) for term in terms if term.isdigit())
    variables = [term for term in terms if not term.isdigit()]
    return " + ".join([*variables, str(constant)] if constant or not variables else variables)
