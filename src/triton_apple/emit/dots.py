"""Matrix products: on `simdgroup_matrix` where analysis/matrices.py allows it, and otherwise element by element.

Sums are kept in float32 or int32, or float64 for that type. Every `input_precision` gets float32's full precision.
"""

from functools import partial

from triton_apple.analysis.matrices import factor_element
from triton_apple.emit import fragments, staging
from triton_apple.emit.elements import ELEMENTS, msl
from triton_apple.emit.source import Source, Tile
from triton_apple.emit.staging import MOST_UNROLLED_SLICES, Coordinates
from triton_apple.ir.nodes import FLOAT64, Op

# For each type of sum: the sum {2}, with the product of {0} and {1} added.
MULTIPLY_ADD = {
    "i32": "(int)((uint){2} + (uint){0} * (uint){1})",
    "f32": "fma({0}, {1}, {2})",
    FLOAT64: "tt_f64_add(tt_f64_multiply({0}, {1}), {2})",
}


def dot(source: Source, op: Op, left: Tile, right: Tile, start: Tile, matrices: bool) -> Tile:
    if matrices and (element := factor_element(op, source.policy)):
        total = fragments.multiply(source, op, element, left, right, start)
    else:
        total = _multiply_elements(source, op, left, right, start)
    if start.element == total.element:
        return total
    narrow = ELEMENTS[start.element].from_float or f"({msl(start.element)}){{}}"
    return source.compute(start.element, start.layout, lambda register: narrow.format(total[register]), total)


def _multiply_elements(source: Source, op: Op, left: Tile, right: Tile, start: Tile) -> Tile:
    summed = FLOAT64 if start.element == FLOAT64 else "f32" if op.result.type.is_float else "i32"
    stage, layout = staging.plan(op, summed, matrices=False), start.layout
    assert stage.left is not None
    memory = source.scratch(msl(summed), stage.bytes)
    total = source.compute(summed, layout, lambda register: staging.widened(start, register, summed), start)
    with source.repeat(stage.slices, "tt_slice", unroll=stage.slices <= MOST_UNROLLED_SLICES) as number:
        staging.store(source, op, stage, left, right, number)
        with (
            source.repeat(stage.depth, "tt_step", unroll=False) as step,
            source.repeat(layout.register_count) as register,
        ):
            at = Coordinates.of(op.result.type.shape, partial(layout.field, register))
            a = f"{memory}[{stage.left.offset(at._replace(column=step))}]"
            b = f"{memory}[{staging.added(stage.right.offset(at._replace(row=step)), str(stage.right.start))}]"
            source.line(f"{total[register]} = {MULTIPLY_ADD[summed].format(a, b, total[register])};")
    return total
