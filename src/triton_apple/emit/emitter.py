"""Walks the kernel, and writes each operation in the layouts that placement chose."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from triton_apple.analysis.axis_info import AxisAnalysis
from triton_apple.analysis.bits import axis_bits, surviving
from triton_apple.analysis.fusion import Fusion
from triton_apple.analysis.layout import Layout, source_bits
from triton_apple.analysis.placement import Placement, commutative_combiner
from triton_apple.analysis.points_to import PointsTo
from triton_apple.analysis.synchronization import Synchronization
from triton_apple.analysis.vector_tests import VectorTest
from triton_apple.emit import addresses, arithmetic, barriers, comments, dots, exchange, reductions
from triton_apple.emit.elements import msl
from triton_apple.emit.memory import Memory
from triton_apple.emit.reports import Reports
from triton_apple.emit.source import Access, Source, Tile, at
from triton_apple.emit.watchdog import Watchdog
from triton_apple.ir.control_flow import CarriedValue, carried_values, control_operands
from triton_apple.ir.nodes import Block, Op, Value
from triton_apple.ir.operations import CONTROL_FLOW, TERMINATORS
from triton_apple.shader import variable_name

AXES = "xyz"
# A loop's or a branch's variable, in each layout in which it is kept.
Variable = list[Tile]


class Emitter:
    def __init__(
        self,
        source: Source,
        placement: Placement,
        points_to: PointsTo,
        axes: AxisAnalysis,
        order: Synchronization,
        keep_subnormals: Collection[Op] = (),
        memory: Memory | None = None,
        fusion: Fusion | None = None,
        vector_tests: Mapping[Op, VectorTest] | None = None,
    ) -> None:
        self.keep_subnormals, self.fusion, self.vector_tests = keep_subnormals, fusion or Fusion(), vector_tests or {}
        self.source, self.placement, self.axes = source, placement, axes
        self.memory, self.reports = memory or Memory(source, points_to, axes, order.reloads), Reports(source)
        self.watchdog, self.may_wait = Watchdog(source, self.reports, order.polling_loops), bool(order.polling_loops)
        self.tiles: dict[tuple[Value, Layout], Tile] = {}
        self.in_step = True  # whether all threads run what is being written, with the same scalars

    def kernel(self, kernel: Op) -> None:
        for i, argument in enumerate(kernel.body.arguments):
            name = variable_name(f"a{i}", argument.name)
            if argument.type.target:
                self._bind(argument, self.memory.add_buffer(i, name))
            else:
                self._bind(argument, f"(bool){name}" if argument.type.element == "i1" else name)
        if self.may_wait:
            self.reports.stop_after_a_failure()
        self._block(kernel.body)

    def _bind(self, value: Value, text: str) -> None:
        self.tiles[value, self.placement.scalar] = Tile(text, value.type.element, self.placement.scalar)

    def _scalar(self, value: Value) -> str:
        return self.tiles[value, self.placement.scalar]["0"]

    def _define(self, value: Value, tiles: Sequence[Tile]) -> None:
        """Converts it at once to every other layout that is demanded, which keeps that out of any later loop."""
        made = {tile.layout: tile for tile in tiles}
        for layout in self.placement.demanded(value):
            self.tiles[value, layout] = made.get(layout) or exchange.convert(self.source, tiles[0], layout)
            if value.type.size == 1:
                self.watchdog.see(value, self._scalar(value))

    def _block(self, block: Block) -> None:
        for op in block.ops:
            if op.name not in TERMINATORS and op not in self.fusion.products:
                variable = op.result.name if op.results and op.name not in CONTROL_FLOW else ""
                with self.source.writing(op.location and comments.source_line(op.location), variable):
                    self._operation(self.fusion.replacements.get(op, op))

    def _operation(self, op: Op) -> None:
        emit = getattr(self, f"emit_{op.definition.emitter}")
        if op.name in CONTROL_FLOW:
            emit(op)
            return
        instances = []
        for instance in self.placement.instances(op):
            operands = [self.tiles[key] for key in zip(op.operands, instance.operands, strict=True)]
            if op.name in ("tt.load", "tt.store") and self.source.policy.scalar_offsets:
                operands[0] = addresses.with_terms(
                    op.operand("pointer"), operands[0].layout, self.placement, self.tiles
                )
            instances.append(emit(op, instance.result, operands))
        for i, result in enumerate(op.results):
            self._define(result, [results[i] for results in instances])

    # Each of these writes one instance of an operation, from the layout of its results and the tiles of its operands.

    def emit_constant(self, op: Op, layout: Layout, _: list[Tile]) -> list[Tile]:
        return [Tile(arithmetic.constant(op), op.result.type.element, layout)]

    def emit_program_id(self, op: Op, layout: Layout, _: list[Tile]) -> list[Tile]:
        return [Tile(f"(int)tt_program.{AXES[op.attributes['axis']]}", "i32", layout)]

    def emit_num_programs(self, op: Op, layout: Layout, _: list[Tile]) -> list[Tile]:
        return [Tile(f"(int)tt_programs.{AXES[op.attributes['axis']]}", "i32", layout)]

    def emit_range(self, op: Op, layout: Layout, _: list[Tile]) -> list[Tile]:
        start = f" + {op.attributes['start']}" if op.attributes["start"] else ""
        return [self.source.compute("i32", layout, lambda register: f"(int){layout.index(register)}{start}")]

    def emit_elementwise(self, op: Op, layout: Layout, tiles: list[Tile]) -> list[Tile]:
        """Registers that are known to get the same result share one computation."""
        if self.source.policy.simplifies_arithmetic and (test := arithmetic.range_test(op, layout, tiles)):
            return [self.source.compute("i1", layout, test)]
        alike = self.axes.constant_bits(op.result) if self.source.policy.simplifies_arithmetic else ()
        varying = {bit for tile in tiles for bit in tile.varying_bits if bit not in alike}
        shared = [bit for bit in layout.registers if bit not in varying]
        given = [tile.sliced(shared) for tile in tiles]

        def one(register: str) -> str:
            return arithmetic.expression(op, at(given, register), self.source.policy, op in self.keep_subnormals)

        result = self.source.compute(op.result.type.element, layout.without(shared), one, *given)
        return [result.viewed(layout, surviving(layout.bits, shared))]

    def emit_view(self, op: Op, layout: Layout, tiles: list[Tile]) -> list[Tile]:
        return [tiles[0].viewed(layout, source_bits(op), fixed=op.attributes.get("half", 0))]

    def emit_load(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        if test := self.vector_tests.get(op):
            return [self.memory.load_if_vectors(op, test, self._scalar, *tiles)]
        return [self.memory.load(op, *tiles)]

    def emit_store(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        self.memory.store(op, *tiles)
        return []

    def emit_atomic(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        return [self.memory.atomic(op, tiles, is_used=bool(self.placement.demanded(op.result)))]

    def emit_barrier(self, *_: object) -> list[Tile]:
        self.source.line(Access(frozenset(), barriers.EVERYTHING))
        return []

    def emit_dot(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        left, right, start = tiles
        return [dots.dot(self.source, op, left, right, start, self.placement.uses_matrices(op))]

    def emit_gather(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        return [exchange.gather(self.source, op, *tiles)]

    def emit_histogram(self, op: Op, layout: Layout, tiles: list[Tile]) -> list[Tile]:
        return [exchange.histogram(self.source, layout, *tiles)]

    def emit_reduce(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        axis = axis_bits(op.operands[0].type.shape, op.attributes["axis"])
        return reductions.reduce(self.source, tiles, axis, partial(self._apply, op.body), commutative_combiner(op))

    def emit_scan(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        axis = axis_bits(op.result.type.shape, op.attributes["axis"])
        return reductions.scan(self.source, tiles, axis, partial(self._apply, op.body), op.attributes["reverse"])

    def emit_map(self, op: Op, layout: Layout, tiles: list[Tile]) -> list[Tile]:
        results = [self.source.declare(each.type.element, layout) for each in op.results]
        with self.source.repeat(layout.register_count) as register:
            for result, value in zip(results, self._apply(op.body, at(tiles, register)), strict=True):
                self.source.line(f"{result[register]} = {value};")
        return results

    def emit_print(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        self.reports.print(op, tiles, self.in_step)
        return []

    def emit_assert(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        self.reports.assertion(op, tiles[0], self.in_step)
        return []

    def _apply(self, function: Block, arguments: Sequence[str]) -> list[str]:
        """Writes a function of scalars in place."""
        for parameter, text in zip(function.arguments, arguments, strict=True):
            self._bind(parameter, text)
        before, self.in_step = self.in_step, False
        self._block(function)
        self.in_step = before
        return [self._scalar(each) for each in function.yielded]

    # Loops and branches. Their conditions are scalars, so all threads go the same way.

    def _variables(self, group: Sequence[CarriedValue]) -> list[Variable]:
        variables = []
        for carried in group:
            element = carried.targets[0].type.element
            name = next((value.name for value in (*carried.targets, *carried.sources) if value.name), "")
            with self.source.writing("", name):
                variables.append([self.source.declare(element, each) for each in self.placement.carried_in(carried)])
        return variables

    def _assign(self, variables: Sequence[Variable], values: Sequence[Value]) -> None:
        """All at once: a value may be, or be a view of, a variable that is assigned before it."""
        pairs = [
            (tile, self.tiles[value, tile.layout])
            for tiles, value in zip(variables, values, strict=True)
            for tile in tiles
        ]
        names = {target.name for target, _ in pairs}
        pairs = [(target, self.source.copy(given) if given.name in names else given) for target, given in pairs]
        for target, given in pairs:
            self.source.assign(target, given.__getitem__)

    def _read(self, values: Sequence[Value], variables: Sequence[Variable]) -> None:
        for value, tiles in zip(values, variables, strict=True):
            self._define(value, tiles)

    def emit_for(self, op: Op) -> None:
        low, high, step = map(self._scalar, control_operands(op))
        counter, *carried = op.body.arguments
        variables = self._variables(carried_values(op))
        kind = msl(counter.type.element)
        with self.source.writing("", counter.name):
            name = self.source.name("i")
        self._assign(variables, op.variadic("initial"))
        if kind == "long":  # Apple's compiler has been seen to crash on working out such a loop's trips in advance
            advance = f"{name} = tt_opaque_long((long)((ulong){name} + (ulong){step}))"
        else:
            advance = f"{name} = ({kind})((uint){name} + (uint){step})"
        with self.source.nest(f"for ({kind} {name} = {low}; {name} < {high}; {advance})", "loop"):
            self._bind(counter, name)
            self._read(carried, variables)
            self._block(op.body)
            self._assign(variables, op.body.yielded)
        self._read(op.results, variables)

    def emit_while(self, op: Op) -> None:
        test, body = op.blocks
        variables = self._variables(carried_values(op))
        # The first variables enter the test. The others pass from it to the body, or out of the loop.
        tested, passed = variables[: len(op.operands)], variables[len(op.operands) :]
        self._assign(tested, op.operands)
        with self.watchdog.loop(op):
            self._read(test.arguments, tested)
            self._block(test)
            self._assign(passed, test.terminator.variadic("values"))
            self.source.line(Access(frozenset(), barriers.BREAK))
            self.source.line(f"if (!{self._scalar(test.terminator.operand('condition'))}) break;")
            self._read(body.arguments, passed)
            self._block(body)
            self._assign(tested, body.yielded)
            for tile in (tile for tiles in tested for tile in tiles):
                if tile.element == "i64" and tile.layout == self.placement.scalar:  # it may be a counter: see emit_for
                    self.source.line(f"{tile.name} = tt_opaque_long({tile.name});")
        self._read(op.results, passed)

    def emit_if(self, op: Op) -> None:
        variables = self._variables(carried_values(op))
        for header, block in zip((f"if ({self._scalar(op.operand('condition'))})", "else"), op.blocks, strict=True):
            with self.source.nest(header):
                self._block(block)
                self._assign(variables, block.yielded)
        self._read(op.results, variables)
