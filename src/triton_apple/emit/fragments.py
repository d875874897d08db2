"""A dot on `simdgroup_matrix`. Each SIMD group sums a grid of 8 by 8 fragments, 8 of the depth at a step.

Every index into an array of fragments is a literal. Apple's compiler has been seen to put such an array on the stack
when a loop indexed it, even a loop that it was asked to unroll.
"""

from collections.abc import Iterator
from functools import partial

from triton_apple.analysis.layout import FRAGMENT, LANE_BITS, Layout
from triton_apple.analysis.matrices import REGISTER_BYTES, left_in_registers
from triton_apple.emit import staging
from triton_apple.emit.elements import ELEMENTS
from triton_apple.emit.source import Source, Tile
from triton_apple.emit.staging import MOST_UNROLLED_SLICES, Coordinates, Staged
from triton_apple.ir.nodes import Op

KINDS = {"f16": "half", "bf16": "bfloat", "f32": "float"}
# For the sums and the right factor's fragments that are loaded and not yet used. With 64, a dot ran 12 times slower.
MOST_LIVE_REGISTERS = 48


def multiply(source: Source, dot: Op, element: str, left: Tile, right: Tile, start: Tile) -> Tile:
    """Gives the sums as float32 or int32. `element` is the type of the factors' fragments."""
    layout, is_float = start.layout, dot.result.type.is_float
    sums = source.name("sums")
    source.line(f"simdgroup_float8x8 {sums}[{layout.register_count // 2}];")
    for register in range(layout.register_count):
        # An int32 that the sum starts from might not fit in a float, so it is added at the end.
        first = staging.widened(start, str(register), "f32") if is_float else "0.0f"
        source.line(f"{_element(sums, register)} = {first};")

    _Product(source, dot, element, left, right, layout, sums).write()

    total = source.declare("f32" if is_float else "i32", layout)
    for register in range(layout.register_count):
        summed = _element(sums, register)
        if not is_float:
            summed = f"(int)((uint){start[str(register)]} + (uint)(int){summed})"
        source.line(f"{total[str(register)]} = {summed};")
    return total


def _element(fragments: str, register: int) -> str:
    """A lane holds two elements of each fragment, so all of a register's bits but the lowest number the fragments."""
    return f"{fragments}[{register >> 1}].thread_elements()[{register & 1}]"


class _Product:
    def __init__(
        self, source: Source, dot: Op, element: str, left: Tile, right: Tile, layout: Layout, sums: str
    ) -> None:
        self._source, self._dot, self._left, self._right, self._sums = source, dot, left, right, sums
        self._kind, shape = KINDS[element], dot.result.type.shape
        is_held = left.layout == left_in_registers(dot, layout, element)
        self._stage = staging.plan(dot, element, matrices=True, stages_left=not is_held)
        # All lanes pass the address of a fragment's first element, which is what they would hold if all were lane 0.
        as_lane_0 = Layout(layout.bits, (None,) * LANE_BITS + layout.threads[LANE_BITS:])
        self._corner = Coordinates.of(shape, as_lane_0.thread_field)
        # Where each fragment of the sums is from that corner, and the fragments of each factor that they need.
        self._grid = [
            Coordinates.of(shape, partial(layout.register_field, str(register)))
            for register in range(0, layout.register_count, 2)
        ]
        self._rows = list(dict.fromkeys(at._replace(column="0") for at in self._grid))
        self._columns = list(dict.fromkeys(at._replace(row="0") for at in self._grid))
        right_registers = 2 * len(self._columns) * ELEMENTS[element].bytes // REGISTER_BYTES
        self._interleaves = layout.register_count + right_registers > MOST_LIVE_REGISTERS

    def write(self) -> None:
        stage = self._stage
        for number in self._each(stage.slices, "tt_slice", unroll=stage.slices <= MOST_UNROLLED_SLICES):
            staging.store(self._source, self._dot, stage, self._left, self._right, number)
            for step in self._each(stage.depth // FRAGMENT, "tt_step"):
                self._step(number, step)

    def _each(self, times: int, counter: str, unroll: bool = True) -> Iterator[str]:
        """A loop, which is the quicker, unless its counter would index a left factor in registers."""
        if self._stage.left:
            with self._source.repeat(times, counter, unroll) as number:
                yield number
        else:
            yield from map(str, range(times))

    def _step(self, number: str, step: str) -> None:
        """Each fragment of a factor is loaded once, and serves a whole row or column of the grid."""
        stage = self._stage
        left, right = self._declare("left", len(self._rows)), self._declare("right", len(self._columns))
        for i, at in enumerate(self._rows):
            if stage.left:
                self._load(f"{left}[{i}]", stage.left, self._corner._replace(column="0"), at, step, FRAGMENT)
            else:
                self._take_from_registers(left, i, at, int(number) * stage.depth + int(step) * FRAGMENT)

        columns = list(enumerate(self._columns))
        for together in [[each] for each in columns] if self._interleaves else [columns]:
            for j, at in together:
                corner = self._corner._replace(row="0")
                self._load(f"{right}[{j}]", stage.right, corner, at, step, FRAGMENT * stage.right.pitch)
            loaded = {at: j for j, at in together}
            for fragment, at in enumerate(self._grid):
                if (column := at._replace(row="0")) in loaded:
                    factors = f"{left}[{self._rows.index(at._replace(column='0'))}], {right}[{loaded[column]}]"
                    total = f"{self._sums}[{fragment}]"
                    self._source.line(f"simdgroup_multiply_accumulate({total}, {factors}, {total});")

    def _declare(self, stem: str, count: int) -> str:
        name = self._source.name(stem)
        self._source.line(f"simdgroup_{self._kind}8x8 {name}[{count}];")
        return name

    def _load(self, fragment: str, staged: Staged, corner: Coordinates, at: Coordinates, step: str, by: int) -> None:
        """Terms are added to the pointer one by one, which was a fifth quicker than adding their sum."""
        base = staging.pointer(self._source, self._stage, self._kind, staged, corner)
        address = staging.added(base, staging.scaled(step, by), staged.offset(at))
        self._source.line(f"simdgroup_load({fragment}, {address}, {staged.pitch});")

    def _take_from_registers(self, fragments: str, i: int, at: Coordinates, depth: int) -> None:
        rows, whole_depth = self._dot.operand("left").type.shape[-2:]
        first = (int(at.batch) * rows + int(at.row)) * whole_depth + depth
        for half in (0, 1):
            value = staging.widened(self._left, str(self._left.layout.register_of(first + half)), self._stage.element)
            # A tile holds bf16 as its bits.
            value = f"as_type<bfloat>({value})" if self._kind == "bfloat" else value
            self._source.line(f"{_element(fragments, 2 * i + half)} = {value};")
