"""Chooses the layouts in which each value is made.

Going forwards, loads, dots and reductions pin their results to the layout that suits them, and arithmetic follows its
pinned operands. Going backwards, each user asks for its operands in the layouts that it needs. A pinned value is made
once and moved. Any other, such as an index, a mask or a small load, is made again in each layout, and never moves.
"""

from collections import defaultdict
from collections.abc import Collection
from enum import IntEnum
from typing import NamedTuple

from triton_apple.codegen import layout as layouts
from triton_apple.codegen.arithmetic import ELEMENTWISE
from triton_apple.codegen.layout import LANE_BITS, Layout, axis_bits, log2
from triton_apple.codegen.policy import Policy
from triton_apple.codegen.strides import RUN, Strides
from triton_apple.shader import MAX_THREADS
from triton_apple.ttir.ir import ACCESSES, CONTROL, TERMINATORS, VIEWS, Block, Merge, Op, Value, deciders, merges

MOST_SLOTS = 32  # more threads are used before a thread holds more of one tile
FRAGMENT = 8
MOST_MATRIX_EDGES = 512  # rows and columns of all batches, so that one fragment's depth fits in threadgroup memory
COMMUTATIVE = frozenset(
    f"arith.{name}"
    for name in "addi addf muli mulf andi ori xori maxsi minsi maxui minui maxnumf minnumf maximumf minimumf".split()  # noqa: SIM905
)


class Hold(IntEnum):
    LOOSE = 0
    PINNED = 1
    MATRIX = 2  # an accumulator, which is dearer to move than anything that is added to it


class Leaning(NamedTuple):
    layout: Layout
    hold: Hold


def _largest(body: Block) -> int:
    return max((value.type.size for op in body.walk() for value in op.results), default=1)


def thread_count(body: Block, num_warps: int) -> int:
    largest = _largest(body)
    return max(1 << LANE_BITS, min(MAX_THREADS, largest, max(num_warps << LANE_BITS, largest // MOST_SLOTS)))


def mask_of(access: Op) -> Value | None:
    position = {"tt.load": 1, "tt.atomic_cas": 3}.get(access.name, 2)
    return access.operands[position] if position < len(access.operands) else None


def commutative_combiner(reduction: Op) -> str | None:
    """The one operation that a reduction applies, if the order of its operands does not matter."""
    first, *rest = reduction.body.ops
    alone = len(rest) == 1 and rest[0].operands == first.results and set(first.operands) == {*reduction.body.arguments}
    return first.name if alone and first.name in COMMUTATIVE else None


class Placement:
    def __init__(self, body: Block, strides: Strides, threads: int, policy: Policy, once: Collection[Op] = ()) -> None:
        self.strides, self.threads, self.plain = strides, threads, not policy.propagates_layouts
        self.policy, self.once = policy, once
        ops = list(body.walk())
        self.largest = _largest(body)
        self.chains_dots = sum(op.name == "tt.dot" for op in ops) > 1
        # One width for the whole kernel, so that tiles of one shape meet without moving.
        wide = (op for op in ops if op.name in ("tt.load", "tt.store") and not self._is_small(op.operands[0]))
        self.width = RUN if any(strides.vector_axis(op.operands[0], mask_of(op)) is not None for op in wide) else 1
        self.scalar = Layout.of(0, threads, ())
        self._leanings: dict[Value, Leaning] = {}
        self._homes: dict[Value, Layout] = {}
        self._inputs: dict[Op, list[Layout]] = {}
        self._wanted: defaultdict[Value, dict[Layout, None]] = defaultdict(dict)
        self._lean(body)
        self._ask(body)

    def wanted(self, value: Value) -> list[Layout]:
        return list(self._wanted[value])

    def made_in(self, value: Value) -> list[Layout]:
        if value.type.size == 1:
            return [self.scalar]
        return [self._homes[value]] if value in self._homes else self.wanted(value)

    def runs(self, op: Op) -> list[tuple[Layout, list[Layout]]]:
        """Each time that `op` is carried out: the layout of its results, and those of its operands."""
        if op in self._inputs:
            return [(self.made_in(op.result)[0] if op.results else self.scalar, self._inputs[op])]
        if op.name in VIEWS:
            names, bits = layouts.source_bits(op), log2(op.operands[0].type.size)
            return [(each, [each.renamed(names, bits)]) for each in self.made_in(op.result)]
        return [(each, self._alike(op, each)) for each in self.made_in(op.result)]

    def uses_matrices(self, dot: Op) -> bool:
        left, right, total = (each.type for each in dot.operands)
        edges = (left.size + right.size) // left.shape[-1]
        fits = min(*total.shape[-2:], left.shape[-1]) >= FRAGMENT and edges <= MOST_MATRIX_EDGES
        return fits and total.is_float and self.policy.simd_matrices

    def _alike(self, op: Op, layout: Layout) -> list[Layout]:
        return [layout if each.type.size > 1 else self.scalar for each in op.operands]

    def _is_small(self, value: Value) -> bool:
        return value.type.size * 8 <= self.largest

    def _usual(self, value: Value) -> Layout:
        return layouts.blocked(value.type.shape, self.threads, width=1 if self.plain else self.width)

    def _strongest(self, values: list[Value]) -> Leaning | None:
        leanings = (self._leanings[each] for each in values if each in self._leanings and each.type.size > 1)
        return None if self.plain else max(leanings, key=lambda leaning: leaning.hold, default=None)

    def _favourite(self, values: list[Value]) -> Leaning:
        return self._strongest(values) or Leaning(self._usual(values[0]), Hold.LOOSE)

    def _settle(self, values: list[Value], leaning: Leaning | None, pin: bool = False) -> None:
        for value in values:
            self._leanings.pop(value, None)
            self._homes.pop(value, None)
            if leaning and (pin or self.plain or leaning.hold):
                self._leanings[value] = Leaning(leaning.layout, max(leaning.hold, Hold.PINNED))
                self._homes[value] = leaning.layout
            elif leaning:
                self._leanings[value] = leaning

    def _lean(self, block: Block) -> None:
        for op in block.ops:
            self._inputs.pop(op, None)
            if op.name in CONTROL:
                self._lean_control(op)
            elif op.name in VIEWS:
                self._lean_view(op)
            elif op.name in ELEMENTWISE or (op.results and not op.operands):
                everywhere = Leaning(self._usual(op.result), Hold.LOOSE) if self.plain else None
                self._settle(op.results, self._strongest(op.operands) or everywhere)
            elif op.name in ACCESSES:
                self._lean_access(op)
            elif op.name not in TERMINATORS:
                self._lean_fixed(op)

    def _lean_view(self, op: Op) -> None:
        """A view costs nothing, so it is never pinned itself. A broadcast leaves the choice to its users."""
        self._leanings.pop(op.result, None)
        leaning = self._strongest(op.operands)
        if leaning and op.result.type.size <= op.operands[0].type.size:
            names = layouts.inverse(layouts.source_bits(op), leaning.layout.bits)
            self._leanings[op.result] = Leaning(leaning.layout.renamed(names, log2(op.result.type.size)), leaning.hold)

    def _lean_access(self, op: Op) -> None:
        pointers = op.operands[0]
        shape, axis = pointers.type.shape, self.strides.contiguous_axis(pointers)
        layout = self._usual(pointers) if self.plain else layouts.blocked(shape, self.threads, axis, self.width)
        given = self._strongest(op.operands)
        if given and given.hold and _coalesces(given.layout, axis_bits(shape, axis)):
            layout = given.layout
        once = (
            op.name != "tt.load" or op.attributes.get("isVolatile") or op in self.once or not self._is_small(pointers)
        )
        self._settle(op.results, Leaning(layout, Hold.LOOSE), pin=bool(once or (given and given.hold)))
        if op.name != "tt.load":
            self._inputs[op] = self._alike(op, layout)

    def _lean_fixed(self, op: Op) -> None:
        """The operations that run once, on operands in layouts of their choice."""
        inputs = [self._favourite([each]).layout for each in op.operands]
        result = Leaning(self._usual(op.result), Hold.PINNED) if op.results else None
        if op.blocks:
            layout, hold = self._favourite(op.operands)
            axis = axis_bits(op.operands[0].type.shape, op.attributes["axis"]) if "axis" in op.attributes else range(0)
            if op.name == "tt.scan" or not commutative_combiner(op):
                layout = layouts.in_order(layout, axis)
            inputs = [layout] * len(inputs)
            result = Leaning(layout.without(axis) if op.name == "tt.reduce" else layout, hold)
            self._lean(op.body)
        elif op.name == "tt.dot":
            if self.uses_matrices(op):
                result = Leaning(layouts.matrix(op.result.type.shape, self.threads, self.chains_dots), Hold.MATRIX)
            assert result is not None
            inputs[2] = result.layout
        elif op.name == "tt.gather":
            result = Leaning(inputs[1], Hold.PINNED)
        elif op.name == "tt.histogram":
            inputs = self._alike(op, inputs[0])
        self._inputs[op] = inputs
        self._settle(op.results, result, pin=True)

    def _lean_control(self, op: Op) -> None:
        """A loop is read twice: first to learn where its body leaves each variable, then with the variables there."""
        for merge in merges(op):
            self._settle(merge.targets, None)
        for _ in range(1 if op.name == "scf.if" else 2):
            for block in op.blocks:
                self._lean(block)
            for merge in merges(op):
                self._lean_variable(merge)

    def _lean_variable(self, merge: Merge) -> None:
        sources = merge.sources[::-1]
        if sources[0].type.is_float or self.plain:  # too dear to keep in two layouts
            self._settle(merge.targets, self._favourite(sources), pin=True)
        else:
            self._settle(merge.targets, self._strongest(sources))

    def _ask(self, block: Block) -> None:
        for op in reversed(block.ops):
            if op.name in CONTROL:
                self._ask_control(op)
            elif op.name not in TERMINATORS:
                for inner in op.blocks:
                    self._want(inner.yielded, [self.scalar])
                    self._ask(inner)
                for _, inputs in self.runs(op):
                    for operand, layout in zip(op.operands, inputs, strict=True):
                        self._want([operand], [layout])

    def _ask_control(self, op: Op) -> None:
        self._want(deciders(op), [self.scalar])
        variables, before = merges(op), None
        while before != (now := [self.variable_layouts(merge) for merge in variables]):
            before = now
            for merge, needed in zip(variables, now, strict=True):
                self._want(merge.sources, needed)
            for block in reversed(op.blocks):
                self._ask(block)

    def variable_layouts(self, merge: Merge) -> list[Layout]:
        return list(dict.fromkeys(layout for target in merge.targets for layout in self.made_in(target)))

    def _want(self, values: list[Value], needed: list[Layout]) -> None:
        for value in values:
            self._wanted[value].update(dict.fromkeys(needed))


def _coalesces(layout: Layout, axis: range) -> bool:
    """Whether each SIMD group holds runs of at least eight neighbours in memory."""
    return not any(bit in axis[:3] for bit in layout.threads[LANE_BITS:])
