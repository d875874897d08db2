"""Decides how each dot uses `simdgroup_matrix`: the type of its fragments, their grid, and where its left factor is.

The rules avoid the shapes that others have measured to be slow on Apple's GPUs; docs/internals/metal.md lists them.
Take attention on 128 threads, with 64 queries, 32 keys and a head of 64:

    for ...:
        scores = tl.dot(q, k)       # 64 by 32
        out = tl.dot(exp(scores), v, out)       # 64 by 64

One dot's result is the other's left factor, so each of the four SIMD groups takes 16 whole rows of both results. A
group then already holds every fragment of `exp(scores)` that it has to multiply, and `q`, which the loop does not
change, is loaded as fragments once. Only `k` and `v` pass through threadgroup memory.
"""

from collections.abc import Collection, Iterator

from triton_apple.analysis import layout as layouts
from triton_apple.analysis.bits import axis_bits, log2
from triton_apple.analysis.layout import FRAGMENT, LANE_BITS, Layout
from triton_apple.ir.dependencies import Node, dependencies, reachable
from triton_apple.ir.nodes import FLOAT64, Block, Op, Value, element_bytes
from triton_apple.ir.operations import ELEMENTWISE, VIEWS
from triton_apple.policy import Policy

MOST_MATRIX_EDGES = 512  # rows and columns of all batches, so that one fragment's depth fits in threadgroup memory
MOST_LEFT_REGISTERS = 32  # of 32 bits, for a left factor that stays in them
REGISTER_BYTES = 4
# A product of two int8 is at most 2**14, and a float32 holds every whole number up to 2**24.
MOST_EXACT_DEPTH = 1024
LOOPS = ("scf.for", "scf.while")


def factor_element(dot: Op, policy: Policy) -> str | None:
    """The narrowest type of fragment that holds both factors exactly, or None if the dot cannot use matrices."""
    left, right, total = (each.type for each in dot.operands)
    depth, elements = left.shape[-1], {left.element, right.element}
    fits = min(*total.shape[-2:], depth) >= FRAGMENT and (left.size + right.size) // depth <= MOST_MATRIX_EDGES
    if not fits or not policy.simd_matrices or total.element == FLOAT64:
        return None
    if not total.is_float:
        return "f16" if elements == {"i8"} and depth <= MOST_EXACT_DEPTH and policy.integer_matrices else None
    if all(each == "f16" or each.startswith("f8") for each in elements):
        return "f16"
    return "bf16" if elements == {"bf16"} and policy.bfloat_matrices and policy.bfloat_casts else "f32"


def has_slow_grid(dot: Op, threads: int, policy: Policy) -> bool:
    """Whether a SIMD group would get 4 by 4 fragments with float32 factors, which is 7 to 15 times slower."""
    if factor_element(dot, policy) != "f32":
        return False
    shape = dot.result.type.shape
    registers = layouts.matrix(shape, threads, rows_first=False).registers
    return all(sum(bit in axis_bits(shape, axis)[log2(FRAGMENT) :] for bit in registers) == 2 for axis in (-2, -1))


def left_in_registers(dot: Op, result: Layout, element: str) -> Layout | None:
    """The layout in which each SIMD group holds the left fragments that it multiplies, unless they are too many."""
    left = dot.operand("left").type
    columns, depth = axis_bits(dot.result.type.shape, -1), axis_bits(left.shape, -1)
    # Within a fragment, the depth takes the place of the columns. Groups that share rows hold copies.
    names = [bit if bit < log2(FRAGMENT) else None for bit in columns]
    layout = result.renamed([*names, *range(depth.stop, log2(left.size))], log2(left.size))
    assert None not in layout.threads[:LANE_BITS]
    return layout if layout.register_count * element_bytes(element) <= MOST_LEFT_REGISTERS * REGISTER_BYTES else None


class Matrices:
    """The decisions for all the dots of one kernel."""

    def __init__(self, body: Block, threads: int, policy: Policy) -> None:
        self.results: dict[Op, Layout] = {}  # of each dot that uses matrices
        self.loads: dict[Op, Layout] = {}  # of the loads that give a left factor which a loop does not change
        self._lefts: dict[Op, Layout] = {}
        self._made_before_the_loop: set[Op] = set()
        elements = {op: factor_element(op, policy) for op in body.walk() if op.name == "tt.dot"}
        if not any(elements.values()):
            return
        # One choice for the whole kernel, so that results of one shape meet without a conversion.
        lefts: list[Node] = [dot.operand("left") for dot in elements]
        is_chained = not reachable(lefts, dependencies(body)).isdisjoint(elements)
        for dot, changing in _dots_in_loops(body, ()):
            if element := elements[dot]:
                self.results[dot] = layouts.matrix(dot.result.type.shape, threads, rows_first=is_chained)
                if left := left_in_registers(dot, self.results[dot], element):
                    self._lefts[dot] = left
                    self._plan_unchanging_left(dot, changing)

    def left_layout(self, dot: Op, given: Layout) -> Layout:
        """Converting a factor costs as much as staging it, so that is worth while only ahead of a loop."""
        return self._lefts[dot] if dot in self._made_before_the_loop else given

    def _plan_unchanging_left(self, dot: Op, changing: Collection[Value]) -> None:
        if not changing:
            return
        value = dot.operand("left")
        steps = list(_steps_towards(value, self._lefts[dot]))
        if any(each in changing for each, _ in steps if not _is_worked_out(each)):
            return
        whole = ((each.op, layout) for each, layout in steps if each.type.size == value.type.size)
        self.loads |= {op: layout for op, layout in whole if op and op.name == "tt.load"}
        while value.op and value.op.name in VIEWS:
            value = value.op.operand("source")
        if value not in changing:
            self._made_before_the_loop.add(dot)


def _dots_in_loops(block: Block, changing: Collection[Value]) -> Iterator[tuple[Op, Collection[Value]]]:
    """Each dot, with the values that are defined in the innermost loop around it."""
    for op in block.ops:
        if op.name == "tt.dot":
            yield op, changing
        inside = _defined_in(op) if op.name in LOOPS else changing
        for inner in op.blocks:
            yield from _dots_in_loops(inner, inside)


def _defined_in(loop: Op) -> set[Value]:
    ops = [op for block in loop.blocks for op in block.walk()]
    arguments = (value for op in (loop, *ops) for block in op.blocks for value in block.arguments)
    return {*arguments, *(value for op in ops for value in op.results)}


def _is_worked_out(value: Value) -> bool:
    """Whether it follows from its operands alone, element by element."""
    return value.op is not None and (
        value.op.name in ELEMENTWISE or value.op.name in (*VIEWS, "arith.constant", "tt.make_range")
    )


def _steps_towards(factor: Value, layout: Layout) -> Iterator[tuple[Value, Layout]]:
    """The values that a factor is worked out from, each in the layout that gives the factor `layout`."""
    pending, seen = [(factor, layout)], {factor}
    while pending:
        yield (step := pending.pop())
        value, layout = step
        if value.op and _is_worked_out(value):
            if value.op.name in VIEWS:
                layout = layout.renamed(layouts.source_bits(value.op), log2(value.op.operand("source").type.size))
            pending += [(each, layout) for each in dict.fromkeys(value.op.operands) if each not in seen]
            seen.update(value.op.operands)
