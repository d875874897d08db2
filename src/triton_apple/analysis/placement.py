"""Layout assignment: chooses the layouts in which each value is computed. Take this kernel, with tiles of 32 by 32:

    inside = rows[:, None] < n
    a = tl.load(x + rows[:, None] * 32 + columns[None, :], inside)     # contiguous along a row
    b = tl.load(y + rows[:, None] + columns[None, :] * 32, inside)     # contiguous along a column
    tl.store(out + rows[:, None] * 32 + columns[None, :], a + b)

First, layouts propagate forwards. Each load is assigned the layout that coalesces it: R for `a`, in which neighbouring
threads follow a row, and C for `b`. The sum takes R from its first operand, and the store finds that R suits it.
Nothing is assigned to `inside`, `rows` or `columns`, as they depend on no load.

Then demands propagate backwards. The sum demands `b` in R. As `b` was assigned C, it is loaded once and converted
through threadgroup memory. The loads demand `inside` in both R and C. As it has no assigned layout, it is
rematerialised: computed once in each, which is cheaper than converting it. So are indices and small loads.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from enum import IntEnum
from typing import NamedTuple

from triton_apple.analysis import layout as layouts
from triton_apple.analysis.axis_info import RUN, AxisAnalysis
from triton_apple.analysis.bits import axis_bits, inverse, log2
from triton_apple.analysis.layout import LANE_BITS, Layout
from triton_apple.analysis.matrices import Matrices, has_slow_grid
from triton_apple.ir.combiners import chooses_symmetrically, sole_operation
from triton_apple.ir.control_flow import CarriedValue, carried_values, control_operands
from triton_apple.ir.nodes import Block, Op, Value
from triton_apple.ir.operations import CONTROL_FLOW, TERMINATORS, VIEWS, LayoutRule
from triton_apple.policy import Policy
from triton_apple.shader import MAX_THREADS

MOST_REGISTERS = 32  # more threads are used before a thread holds more elements of one tile
SMALL_SHARE = 8  # a load is cheap enough to repeat if the kernel's largest tile is this many times its size


class Priority(IntEnum):
    """Where operands prefer different layouts, the highest priority decides the result's."""

    FREE = 0  # the value can be rematerialised in any other layout
    ASSIGNED = 1
    ACCUMULATOR = 2  # of a dot, which is dearer to convert than anything that is added to it


class Preference(NamedTuple):
    layout: Layout
    priority: Priority


class Instance(NamedTuple):
    """One computation of an operation. A rematerialised one has several."""

    result: Layout
    operands: list[Layout]


def _largest_tile(body: Block) -> int:
    return max((value.type.size for op in body.walk() for value in op.results), default=1)


def thread_count(body: Block, num_warps: int, policy: Policy | None = None) -> int:
    largest = _largest_tile(body)
    wanted = max(num_warps << LANE_BITS, largest // MOST_REGISTERS)
    threads = max(1 << LANE_BITS, min(wanted, largest, MAX_THREADS))
    dots = (op for op in body.walk() if op.name == "tt.dot")
    if any(has_slow_grid(dot, threads, policy or Policy()) for dot in dots):
        return min(2 * threads, MAX_THREADS)
    return threads


def commutative_combiner(reduction: Op) -> str | None:
    """The one operation that a reduction applies, if the order of its operands does not matter."""
    combiner = sole_operation(reduction.body)
    return combiner.name if combiner and combiner.definition.commutes else None


class Placement:
    def __init__(
        self, body: Block, axes: AxisAnalysis, threads: int, policy: Policy, once: Collection[Op] = ()
    ) -> None:
        """The loads in `once` are never rematerialised."""
        self.scalar = Layout.of(0, threads, ())
        self._axes, self._threads, self._policy, self._once = axes, threads, policy, once
        ops = list(body.walk())
        self._largest = _largest_tile(body)
        self._matrices = Matrices(body, threads, policy)
        # One width for the whole kernel, so that tiles of one shape meet without a conversion.
        large = (op for op in ops if op.name in ("tt.load", "tt.store") and not self._is_small(op.operand("pointer")))
        has_vectors = any(axes.vector_axis(op.operand("pointer"), op.optional("mask")) is not None for op in large)
        # A dot's loads may turn out to be vectors as the kernel runs: see vector_tests.py.
        self._width = RUN if (has_vectors or self._matrices.results) and policy.propagates_layouts else 1

        self._preferred: dict[Value, Preference] = {}
        self._assigned: dict[Value, Layout] = {}
        self._operand_layouts: dict[Op, list[Layout]] = {}  # of the operations that have one instance
        self._demanded: defaultdict[Value, dict[Layout, None]] = defaultdict(dict)  # sets that keep their order
        self._propagate(body)
        self._propagate_demands(body)

    # What was decided.

    def demanded(self, value: Value) -> list[Layout]:
        return list(self._demanded[value])

    def computed_in(self, value: Value) -> list[Layout]:
        if value.type.size == 1:
            return [self.scalar]
        return [self._assigned[value]] if value in self._assigned else self.demanded(value)

    def carried_in(self, carried: CarriedValue) -> list[Layout]:
        return list(dict.fromkeys(layout for target in carried.targets for layout in self.computed_in(target)))

    def instances(self, op: Op) -> list[Instance]:
        if op in self._operand_layouts:
            return [Instance(self.computed_in(op.result)[0] if op.results else self.scalar, self._operand_layouts[op])]
        if op.name in VIEWS:
            names, bits = layouts.source_bits(op), log2(op.operand("source").type.size)
            return [Instance(each, [each.renamed(names, bits)]) for each in self.computed_in(op.result)]
        return [Instance(each, self._all_in(op, each)) for each in self.computed_in(op.result)]

    def uses_matrices(self, dot: Op) -> bool:
        return dot in self._matrices.results

    def note(self, op: Op) -> str:
        """For a dump: the layouts in which each tile that `op` gives is computed, and those it is converted to."""
        notes = []
        for result in (each for each in op.results if each.type.size > 1):
            computed = self.computed_in(result)
            converted = "".join(f" -> {each}" for each in self.demanded(result) if each not in computed)
            notes.append(" and ".join(map(str, computed)) + converted)
        return "; ".join(notes)

    # Forwards.

    def _propagate(self, block: Block) -> None:
        for op in block.ops:
            assert op.definition.layout is not None, "the legality check refuses any other operation"
            RULES[op.definition.layout](self, op)

    def _prefer(self, values: list[Value], preference: Preference | None, assign: bool = False) -> None:
        """Replaces whatever an earlier pass through a loop decided."""
        for value in values:
            self._preferred.pop(value, None)
            self._assigned.pop(value, None)
            if preference is None:
                continue
            if assign or preference.priority > Priority.FREE or not self._policy.propagates_layouts:
                self._preferred[value] = Preference(preference.layout, max(preference.priority, Priority.ASSIGNED))
                self._assigned[value] = preference.layout
            else:
                self._preferred[value] = preference

    def _compute_once(self, op: Op, operands: list[Layout], result: Layout, priority: Priority = Priority.FREE) -> None:
        self._operand_layouts[op] = operands
        self._prefer(op.results, Preference(result, priority), assign=True)

    def _strongest(self, values: list[Value]) -> Preference | None:
        if not self._policy.propagates_layouts:
            return None
        preferences = (self._preferred[each] for each in values if each in self._preferred and each.type.size > 1)
        return max(preferences, key=lambda preference: preference.priority, default=None)

    def _strongest_or_default(self, values: list[Value]) -> Preference:
        return self._strongest(values) or Preference(self._default(values[0]), Priority.FREE)

    def _default(self, value: Value) -> Layout:
        return layouts.blocked(value.type.shape, self._threads, width=self._width)

    def _as_given(self, op: Op) -> list[Layout]:
        return [self._strongest_or_default([each]).layout for each in op.operands]

    def _all_in(self, op: Op, layout: Layout) -> list[Layout]:
        return [layout if each.type.size > 1 else self.scalar for each in op.operands]

    def _is_small(self, value: Value) -> bool:
        return value.type.size * SMALL_SHARE <= self._largest

    # One for each LayoutRule.

    def _elementwise(self, op: Op) -> None:
        if self._policy.propagates_layouts:
            self._prefer(op.results, self._strongest(op.operands))
        else:
            self._prefer(op.results, Preference(self._default(op.result), Priority.ASSIGNED))

    def _view(self, op: Op) -> None:
        """A view costs nothing, so it is never assigned a layout. A broadcast leaves the choice to its users."""
        self._preferred.pop(op.result, None)
        given = self._strongest(op.operands)
        if given and op.result.type.size <= op.operand("source").type.size:
            names = inverse(layouts.source_bits(op), given.layout.bits)
            layout = given.layout.renamed(names, log2(op.result.type.size))
            self._preferred[op.result] = Preference(layout, given.priority)

    def _access(self, op: Op) -> None:
        pointers = op.operand("pointer")
        shape = pointers.type.shape
        axis = self._axes.contiguous_axis(pointers) if self._policy.propagates_layouts else -1
        layout = layouts.blocked(shape, self._threads, axis, self._width)
        given = self._strongest(op.operands)
        has_assigned_operand = given is not None and given.priority > Priority.FREE
        if given and has_assigned_operand and _coalesces(given.layout, axis_bits(shape, axis)):
            layout = given.layout
        elif not has_assigned_operand:
            layout = self._matrices.loads.get(op, layout)
        if op.name != "tt.load":
            self._compute_once(op, self._all_in(op, layout), layout)
            return
        may_repeat = self._is_small(pointers) and not op.attributes.get("isVolatile") and op not in self._once
        self._prefer(op.results, Preference(layout, Priority.FREE), assign=has_assigned_operand or not may_repeat)

    def _dot(self, op: Op) -> None:
        left, right, _ = self._as_given(op)
        if self.uses_matrices(op):
            layout, left = self._matrices.results[op], self._matrices.left_layout(op, left)
            self._compute_once(op, [left, right, layout], layout, Priority.ACCUMULATOR)
        else:
            layout = self._default(op.result)
            self._compute_once(op, [left, right, layout], layout)

    def _combining(self, op: Op) -> None:
        """A reduction, a scan or a map, each of which applies a function of scalars."""
        layout, priority = self._strongest_or_default(op.operands)
        axis = axis_bits(op.operands[0].type.shape, op.attributes["axis"]) if "axis" in op.attributes else range(0)
        is_symmetric = op.name == "tt.reduce" and self._policy.propagates_layouts and chooses_symmetrically(op.body)
        if op.name == "tt.scan" or not (commutative_combiner(op) or is_symmetric):
            layout = layouts.in_order(layout, axis)
        self._propagate(op.body)
        result = layout.without(axis) if op.name == "tt.reduce" else layout
        self._compute_once(op, [layout] * len(op.operands), result, priority)

    def _gather(self, op: Op) -> None:
        source, indices = self._as_given(op)
        self._compute_once(op, [source, indices], indices)

    def _histogram(self, op: Op) -> None:
        values = self._strongest_or_default([op.operand("source")]).layout
        self._compute_once(op, self._all_in(op, values), self._default(op.result))

    def _without_results(self, op: Op) -> None:
        self._operand_layouts[op] = self._as_given(op)

    def _control_flow(self, op: Op) -> None:
        """A loop is read twice: first to learn where its body leaves each variable, then with the variables there."""
        variables = carried_values(op)
        for carried in variables:
            self._prefer(carried.targets, None)
        for _ in range(1 if op.name == "scf.if" else 2):
            for block in op.blocks:
                self._propagate(block)
            for carried in variables:
                sources = carried.sources[::-1]  # so that a tie goes to the value from the loop's body
                if sources[0].type.is_float or not self._policy.propagates_layouts:  # too dear to keep in two layouts
                    self._prefer(carried.targets, self._strongest_or_default(sources), assign=True)
                else:
                    self._prefer(carried.targets, self._strongest(sources))

    # Backwards.

    def _demand(self, values: list[Value], needed: list[Layout]) -> None:
        for value in values:
            self._demanded[value].update(dict.fromkeys(needed))

    def _propagate_demands(self, block: Block) -> None:
        for op in reversed(block.ops):
            if op.name in CONTROL_FLOW:
                self._demands_of_control_flow(op)
            elif op.name not in TERMINATORS:
                for function in op.blocks:
                    self._demand(function.yielded, [self.scalar])
                    self._propagate_demands(function)
                for instance in self.instances(op):
                    for operand, layout in zip(op.operands, instance.operands, strict=True):
                        self._demand([operand], [layout])

    def _demands_of_control_flow(self, op: Op) -> None:
        """What a loop's body demands of a variable, it also demands of the value that it yields for the next trip."""
        self._demand(control_operands(op), [self.scalar])
        variables, before = carried_values(op), None
        while before != (now := [self.carried_in(carried) for carried in variables]):
            before = now
            for carried, needed in zip(variables, now, strict=True):
                self._demand(carried.sources, needed)
            for block in reversed(op.blocks):
                self._propagate_demands(block)


RULES: dict[LayoutRule, Callable[[Placement, Op], None]] = {
    LayoutRule.ELEMENTWISE: Placement._elementwise,
    LayoutRule.VIEW: Placement._view,
    LayoutRule.ACCESS: Placement._access,
    LayoutRule.DOT: Placement._dot,
    LayoutRule.COMBINING: Placement._combining,
    LayoutRule.GATHER: Placement._gather,
    LayoutRule.HISTOGRAM: Placement._histogram,
    LayoutRule.AS_GIVEN: Placement._without_results,
    LayoutRule.CONTROL_FLOW: Placement._control_flow,
    LayoutRule.TERMINATOR: lambda placement, op: None,
}


def _coalesces(layout: Layout, axis: range) -> bool:
    """Whether each SIMD group holds runs of at least eight neighbours in memory."""
    return not any(bit in axis[:3] for bit in layout.threads[LANE_BITS:])
