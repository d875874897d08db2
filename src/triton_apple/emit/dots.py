"""Matrix products. Both factors pass through threadgroup memory, a slice of their shared axis at a time.

Sums are kept in float32 or int32, or float64 for that type. Every `input_precision` gets float32's full precision.
"""

from dataclasses import dataclass
from typing import NamedTuple

from triton_apple.analysis.bits import axis_bits, log2, moved_bits
from triton_apple.analysis.layout import FRAGMENT, LANE_BITS, Layout
from triton_apple.emit.elements import ELEMENTS, Operand, msl
from triton_apple.emit.source import Source, Tile
from triton_apple.ir.nodes import FLOAT64, Op
from triton_apple.shader import THREADGROUP_BYTES, Unsupported

GAP = 4  # elements after each staged row, so that rows start in different banks
MOST_UNROLLED_SLICES = 8
# For each type of sum: a narrower element as that type, and the sum {2} with the product of {0} and {1} added.
WIDENED = {"i32": "{:s}", "f32": "{:f}", FLOAT64: "tt_f64_from_float({:f})"}
MULTIPLY_ADD = {
    "i32": "(int)((uint){2} + (uint){0} * (uint){1})",
    "f32": "fma({0}, {1}, {2})",
    FLOAT64: "tt_f64_add(tt_f64_multiply({0}, {1}), {2})",
}


@dataclass(frozen=True)
class _Stage:
    """One slice in threadgroup memory: the left factor's rows, then the right one's."""

    element: str
    batches: int
    rows: int
    columns: int
    depth: int
    gap: int

    @property
    def left_pitch(self) -> int:
        return self.depth + self.gap

    @property
    def right_pitch(self) -> int:
        return self.columns + self.gap

    @property
    def right_start(self) -> int:
        return self.batches * self.rows * self.left_pitch

    @property
    def bytes(self) -> int:
        return (self.right_start + self.batches * self.depth * self.right_pitch) * ELEMENTS[self.element].bytes

    def left(self, row_of_all: str, step: str) -> str:
        return f"{row_of_all} * {self.left_pitch} + {step}"

    def right(self, batch: str, step: str, column: str) -> str:
        return f"{self.right_start} + ({batch} * {self.depth} + {step}) * {self.right_pitch} + {column}"


def dot(source: Source, op: Op, left: Tile, right: Tile, start: Tile, matrices: bool) -> Tile:
    summed = FLOAT64 if start.element == FLOAT64 else "f32" if op.result.type.is_float else "i32"
    stage = _plan(op, "f16" if matrices and left.element == right.element == "f16" else summed, matrices)
    memory, layout = source.scratch(msl(stage.element), stage.bytes), start.layout
    total = source.compute(summed, layout, lambda register: _as(start, register, summed), start)
    fragments = source.name("fragments")
    if matrices:
        source.line(f"simdgroup_float8x8 {fragments}[{layout.register_count // 2}];")
        with source.repeat(layout.register_count) as register:
            source.line(f"{fragments}[{register} >> 1].thread_elements()[{register} & 1] = {total[register]};")

    slices = op.operand("left").type.shape[-1] // stage.depth
    with source.repeat(slices, "tt_slice", unroll=slices <= MOST_UNROLLED_SLICES) as number:
        source.touch_scratch("write")
        _stage_factors(source, op, stage, memory, left, right, number)
        source.touch_scratch("read")
        if matrices:
            _multiply_fragments(source, op, stage, memory, layout, fragments)
        else:
            _multiply_elements(source, op, stage, memory, total)

    if matrices:
        source.assign(total, lambda register: f"{fragments}[{register} >> 1].thread_elements()[{register} & 1]")
    if start.element == summed:
        return total
    narrow = ELEMENTS[start.element].from_float or f"({msl(start.element)}){{}}"
    return source.compute(start.element, layout, lambda register: narrow.format(total[register]), total)


def _as(tile: Tile, register: str, element: str) -> str:
    if tile.element == element:
        return tile[register]
    operand = Operand(tile[register], tile.element)
    return WIDENED[element].format(operand)


def _plan(op: Op, element: str, matrices: bool) -> _Stage:
    """The deepest slice that fits."""
    (rows, columns), depth = op.result.type.shape[-2:], op.operand("left").type.shape[-1]
    batches = op.result.type.size // (rows * columns)
    while depth >= (FRAGMENT if matrices else 1):
        stage = _Stage(element, batches, rows, columns, depth, gap=GAP if matrices else int(depth > 1))
        if stage.bytes <= THREADGROUP_BYTES:
            return stage
        depth //= 2
    what = f"tl.dot of {batches * rows} rows by {batches * columns} columns does not fit in threadgroup memory"
    raise Unsupported(what, "use smaller blocks: rows and columns together may number 8192", op.location)


def _stage_factors(source: Source, op: Op, stage: _Stage, memory: str, left: Tile, right: Tile, number: str) -> None:
    for tile, value, axis in ((left, op.operand("left"), -1), (right, op.operand("right"), -2)):
        layout, shared = tile.layout, axis_bits(value.type.shape, axis)
        # The shared axis' low bits are the step within a slice, and its high bits number the slices.
        within, across = shared[: log2(stage.depth)], shared[log2(stage.depth) :]
        with source.when(layout.is_first_copy), source.repeat(layout.register_count) as register:
            outer, step = layout.field(register, range(shared.stop, layout.bits)), layout.field(register, within)
            column = layout.field(register, range(shared.start))
            place = stage.left(outer, step) if axis == -1 else stage.right(outer, step, column)
            with source.when(f"{layout.field(register, across)} == {number}" if across else "true"):
                source.line(f"{memory}[{place}] = {_as(tile, register, stage.element)};")


def _coordinates(op: Op, layout: Layout, register: str) -> tuple[str, str, str]:
    """Of an element of the result: its batch, its row among all batches' rows, and its column."""
    rows, columns = axis_bits(op.result.type.shape, -2), axis_bits(op.result.type.shape, -1)
    fields = (range(rows.stop, layout.bits), range(rows.start, layout.bits), columns)
    batch, row, column = (layout.field(register, bits) for bits in fields)
    return batch, row, column


def _multiply_elements(source: Source, op: Op, stage: _Stage, memory: str, total: Tile) -> None:
    with (
        source.repeat(stage.depth, "tt_step", unroll=False) as step,
        source.repeat(total.layout.register_count) as register,
    ):
        batch, row, column = _coordinates(op, total.layout, register)
        a, b = f"{memory}[{stage.left(row, step)}]", f"{memory}[{stage.right(batch, step, column)}]"
        source.line(f"{total[register]} = {MULTIPLY_ADD[total.element].format(a, b, total[register])};")


class _Factor(NamedTuple):
    """The fragments of one factor that a SIMD group needs in one step."""

    array: str
    bits: list[int]  # those bits of the number of a fragment of the result that choose among them

    def for_result(self, fragment: str) -> str:
        index = moved_bits(fragment, ((bit, place) for place, bit in enumerate(self.bits)))
        return f"{self.array}[{index}]"


def _multiply_fragments(source: Source, op: Op, stage: _Stage, memory: str, layout: Layout, fragments: str) -> None:
    """Each fragment of a factor is loaded once, and serves a whole row or column of the result's fragments."""
    with source.repeat(stage.depth // FRAGMENT, "tt_step") as step:
        depth = f"{step} * {FRAGMENT}"
        left = _load_factor(source, op, stage, memory, layout, depth, is_left=True)
        right = _load_factor(source, op, stage, memory, layout, depth, is_left=False)
        with source.repeat(layout.register_count // 2) as i:
            factors = f"{left.for_result(i)}, {right.for_result(i)}"
            source.line(f"simdgroup_multiply_accumulate({fragments}[{i}], {factors}, {fragments}[{i}]);")


def _load_factor(
    source: Source, op: Op, stage: _Stage, memory: str, layout: Layout, depth: str, is_left: bool
) -> _Factor:
    # A lane holds two elements of each fragment, so all of a register's bits but the lowest number the fragments.
    fragment_bits = layout.registers[1:]
    # The left factor's fragment is the same for every column of the result, and the right one's for every row.
    irrelevant = axis_bits(op.result.type.shape, -1 if is_left else -2)
    factor = _Factor(source.name("factor"), [i for i, bit in enumerate(fragment_bits) if bit not in irrelevant])
    count = 1 << len(factor.bits)
    # All lanes pass the address of a fragment's first element, which is what they would hold if they were all lane 0.
    corners = Layout(layout.bits, (None,) * LANE_BITS + layout.threads[LANE_BITS:])
    to_register = [corners.registers.index(fragment_bits[bit]) for bit in factor.bits]

    source.line(f"simdgroup_{msl(stage.element)}8x8 {factor.array}[{count}];")
    with source.repeat(count) as i:
        batch, row, column = _coordinates(op, corners, moved_bits(i, enumerate(to_register)))
        place = stage.left(row, depth) if is_left else stage.right(batch, depth, column)
        pitch = stage.left_pitch if is_left else stage.right_pitch
        source.line(f"simdgroup_load({factor.array}[{i}], {memory} + ({place}), {pitch});")
    return factor
