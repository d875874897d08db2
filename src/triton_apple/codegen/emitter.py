"""Walks the kernel, and writes each operation in the layouts that placement chose."""

from collections.abc import Callable, Sequence
from functools import partial

from triton_apple.codegen import arithmetic, barriers, dots, exchange, reductions
from triton_apple.codegen.buffers import Buffers
from triton_apple.codegen.elements import msl
from triton_apple.codegen.layout import Layout, axis_bits, source_bits, surviving
from triton_apple.codegen.memory import Memory
from triton_apple.codegen.placement import Placement, commutative_combiner
from triton_apple.codegen.reports import Reports
from triton_apple.codegen.source import Access, Source, Tile, at
from triton_apple.codegen.strides import Strides
from triton_apple.codegen.synchronization import Synchronization
from triton_apple.codegen.waiting import Watchdog
from triton_apple.ttir.ir import ATOMICS, CONTROL, TERMINATORS, VIEWS, Block, Merge, Op, Value, merges

# A loop's or a branch's variable, in each layout in which it is kept.
Variable = list[Tile]


class Emitter:
    def __init__(
        self, source: Source, placement: Placement, buffers: Buffers, strides: Strides, order: Synchronization
    ) -> None:
        self.source, self.placement, self.buffers, self.strides = source, placement, buffers, strides
        self.memory, self.reports = Memory(source, buffers, strides, order.reloads), Reports(source)
        self.watchdog, self.may_wait = Watchdog(source, self.reports, order.polling_loops), bool(order.polling_loops)
        self.tiles: dict[tuple[Value, Layout], Tile] = {}
        self.in_step = True  # whether all threads run what is being written, with the same scalars

    def kernel(self, kernel: Op) -> None:
        for i, argument in enumerate(kernel.body.arguments):
            name = f"(bool)tt_a{i}" if argument.type.element == "i1" else f"tt_a{i}"
            self._bind(argument, self.buffers.start(i) if argument.type.target else name)
        if self.may_wait:
            self.reports.stop_after_a_failure()
        self._block(kernel.body)

    def _bind(self, value: Value, text: str) -> None:
        self.tiles[value, self.placement.scalar] = Tile(text, value.type.element, self.placement.scalar)

    def _scalar(self, value: Value) -> str:
        return self.tiles[value, self.placement.scalar]["0"]

    def _define(self, value: Value, tiles: Sequence[Tile]) -> None:
        """Moves it at once to wherever else it is wanted, which keeps the move out of any later loop."""
        made = {tile.layout: tile for tile in tiles}
        for layout in self.placement.wanted(value):
            self.tiles[value, layout] = made.get(layout) or exchange.convert(self.source, tiles[0], layout)
            if value.type.size == 1:
                self.watchdog.see(value, self._scalar(value))

    def _block(self, block: Block) -> None:
        for op in block.ops:
            if op.name in CONTROL:
                CONTROL_RULES[op.name](self, op)
            elif op.name not in TERMINATORS:
                runs = [
                    RULES[op.name](self, op, layout, [self.tiles[key] for key in zip(op.operands, inputs, strict=True)])
                    for layout, inputs in self.placement.runs(op)
                ]
                for i, result in enumerate(op.results):
                    self._define(result, [results[i] for results in runs])

    # Each of these writes one run of an operation, and gives its results.

    def _constant(self, op: Op, layout: Layout, _: list[Tile]) -> list[Tile]:
        return [Tile(arithmetic.constant(op), op.result.type.element, layout)]

    def _position(self, op: Op, layout: Layout, _: list[Tile]) -> list[Tile]:
        vector = "tt_program" if op.name == "tt.get_program_id" else "tt_programs"
        return [Tile(f"(int){vector}.{'xyz'[op.attributes['axis']]}", "i32", layout)]

    def _range(self, op: Op, layout: Layout, _: list[Tile]) -> list[Tile]:
        start = f" + {op.attributes['start']}" if op.attributes["start"] else ""
        return [self.source.compute("i32", layout, lambda slot: f"(int){layout.index(slot)}{start}")]

    def _elementwise(self, op: Op, layout: Layout, tiles: list[Tile]) -> list[Tile]:
        """Slots that are known to get the same result share one computation."""
        alike = self.strides.constant_bits(op.result) if self.source.policy.simplifies_arithmetic else ()
        varying = {bit for tile in tiles for bit in tile.varying_bits if bit not in alike}
        shared = [bit for bit in layout.slots if bit not in varying]
        given = [tile.sliced(shared) for tile in tiles]

        def one(slot: str) -> str:
            return arithmetic.expression(op, at(given, slot), self.source.policy)

        result = self.source.compute(op.result.type.element, layout.without(shared), one, *given)
        return [result.viewed(layout, surviving(layout.bits, shared))]

    def _view(self, op: Op, layout: Layout, tiles: list[Tile]) -> list[Tile]:
        return [tiles[0].viewed(layout, source_bits(op), fixed=op.attributes.get("half", 0))]

    def _load(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        return [self.memory.load(op, *tiles)]

    def _store(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        self.memory.store(op, *tiles)
        return []

    def _atomic(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        return [self.memory.atomic(op, tiles, is_used=bool(self.placement.wanted(op.result)))]

    def _barrier(self, *_: object) -> list[Tile]:
        self.source.line(Access(frozenset(), barriers.EVERYTHING))
        return []

    def _dot(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        left, right, start = tiles
        return [dots.dot(self.source, op, left, right, start, self.placement.uses_matrices(op))]

    def _gather(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        return [exchange.gather(self.source, op, *tiles)]

    def _histogram(self, op: Op, layout: Layout, tiles: list[Tile]) -> list[Tile]:
        return [exchange.histogram(self.source, layout, *tiles)]

    def _reduce(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        axis = axis_bits(op.operands[0].type.shape, op.attributes["axis"])
        return reductions.reduce(self.source, tiles, axis, partial(self._apply, op.body), commutative_combiner(op))

    def _scan(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        axis = axis_bits(op.result.type.shape, op.attributes["axis"])
        return reductions.scan(self.source, tiles, axis, partial(self._apply, op.body), op.attributes["reverse"])

    def _map(self, op: Op, layout: Layout, tiles: list[Tile]) -> list[Tile]:
        results = [self.source.declare(each.type.element, layout) for each in op.results]
        with self.source.repeat(layout.slot_count) as slot:
            for result, value in zip(results, self._apply(op.body, at(tiles, slot)), strict=True):
                self.source.line(f"{result[slot]} = {value};")
        return results

    def _print(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        self.reports.print(op, tiles, self.in_step)
        return []

    def _assert(self, op: Op, _: Layout, tiles: list[Tile]) -> list[Tile]:
        self.reports.check(op, tiles[0], self.in_step)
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

    def _variables(self, group: Sequence[Merge]) -> list[Variable]:
        layouts = self.placement.variable_layouts
        return [[self.source.declare(each.targets[0].type.element, at) for at in layouts(each)] for each in group]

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

    def _for(self, op: Op) -> None:
        low, high, step = map(self._scalar, op.operands[:3])
        (counter, *carried), variables = op.body.arguments, self._variables(merges(op))
        name, kind = self.source.name("i"), msl(counter.type.element)
        self._assign(variables, op.operands[3:])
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

    def _while(self, op: Op) -> None:
        (test, body), variables = op.blocks, self._variables(merges(op))
        tested, passed = variables[: len(op.operands)], variables[len(op.operands) :]
        self._assign(tested, op.operands)
        with self.watchdog.loop(op):
            self._read(test.arguments, tested)
            self._block(test)
            self._assign(passed, test.yielded[1:])
            self.source.line(Access(frozenset(), barriers.BREAK))
            self.source.line(f"if (!{self._scalar(test.yielded[0])}) break;")
            self._read(body.arguments, passed)
            self._block(body)
            self._assign(tested, body.yielded)
        self._read(op.results, passed)

    def _if(self, op: Op) -> None:
        variables = self._variables(merges(op))
        for header, block in zip((f"if ({self._scalar(op.operands[0])})", "else"), op.blocks, strict=True):
            with self.source.nest(header):
                self._block(block)
                self._assign(variables, block.yielded)
        self._read(op.results, variables)


RULES: dict[str, Callable[[Emitter, Op, Layout, list[Tile]], list[Tile]]] = {
    **dict.fromkeys(arithmetic.ELEMENTWISE, Emitter._elementwise),
    **dict.fromkeys(VIEWS, Emitter._view),
    **dict.fromkeys(ATOMICS, Emitter._atomic),
    "arith.constant": Emitter._constant,
    "ub.poison": Emitter._constant,
    "tt.get_program_id": Emitter._position,
    "tt.get_num_programs": Emitter._position,
    "tt.make_range": Emitter._range,
    "tt.load": Emitter._load,
    "tt.store": Emitter._store,
    "ttg.barrier": Emitter._barrier,
    "tt.dot": Emitter._dot,
    "tt.gather": Emitter._gather,
    "tt.histogram": Emitter._histogram,
    "tt.reduce": Emitter._reduce,
    "tt.scan": Emitter._scan,
    "tt.map_elementwise": Emitter._map,
    "tt.print": Emitter._print,
    "tt.assert": Emitter._assert,
}
CONTROL_RULES = {"scf.for": Emitter._for, "scf.while": Emitter._while, "scf.if": Emitter._if}


def has_rule(op: Op) -> bool:
    return op.name in RULES or op.name in CONTROL_RULES or op.name in TERMINATORS
