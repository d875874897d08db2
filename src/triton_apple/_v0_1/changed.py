"""The names of release 0.1 that today's code lacks, or offers with another signature."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from triton_apple.analysis import layout, legality, placement
from triton_apple.analysis.axis_info import Axis, AxisAnalysis, AxisInfo
from triton_apple.analysis.points_to import PointsTo
from triton_apple.analysis.synchronization import Synchronization, analyse
from triton_apple.emit import arithmetic, emitter, library, memory, reports, source
from triton_apple.ir.control_flow import CarriedValue
from triton_apple.ir.nodes import Block, Op, Value
from triton_apple.ir.operations import CONTROL_FLOW, ELEMENTWISE, OPERATIONS
from triton_apple.passes import cse, dce, decompose, inline, structurize
from triton_apple.policy import Policy
from triton_apple.shader import Unsupported

REPORTS = frozenset({"tt.assert", "tt.print"})
COMMUTATIVE = frozenset(name for name, row in OPERATIONS.items() if row.commutes)
TEMPLATES = {name: row.msl for name, row in OPERATIONS.items() if row.msl}
OTHERS = tuple(sorted(ELEMENTWISE - set(TEMPLATES)))
ORDERED_TESTS = tuple(arithmetic.ORDERED_TESTS.values())
FLOAT_TESTS = (*ORDERED_TESTS, *(f"!({arithmetic.ORDERED_TESTS[test]})" for test in arithmetic.NEGATES.values()))
LOCK = "a program waits for another, and Metal promises neither that the other runs nor that its stores are seen"
NO_LOCK = "use atomic_add, or write partial results and combine them in a second kernel"

_METHODS = {name: getattr(emitter.Emitter, f"emit_{row.emitter}") for name, row in OPERATIONS.items() if row.emitter}
RULES = {name: method for name, method in _METHODS.items() if name not in CONTROL_FLOW}
CONTROL_RULES = {name: method for name, method in _METHODS.items() if name in CONTROL_FLOW}


def generic_text(module: Any) -> str:
    from triton_apple.backend import stages  # which needs Triton, as this call alone does

    return stages.make_ttir(module, {}).generic


def inlined_kernel(functions: list[Op]) -> Op:
    for function in functions:
        structurize.structurize(function)
    return inline.inlined_kernel(functions)


def expand(block: Block, replaced: dict[Value, Value] | None = None) -> None:
    decompose._decompose(block, {} if replaced is None else replaced)


def simplify(body: Block) -> None:
    cse.fold_and_share(Op("tt.func", blocks=[body]))


def prune(body: Block) -> None:
    dce.remove_dead_code(Op("tt.func", blocks=[body]))


def expression(op: Op, texts: Sequence[str], plain: bool) -> str:
    return arithmetic.expression(op, texts, Policy.of(plain))


def preamble(body: str) -> str:
    return library.preamble(body.splitlines(), Policy())


def at(tiles: Sequence[source.Tile], slot: str) -> list[str]:
    return source.at(tiles, slot)


def has_rule(op: Op) -> bool:
    return op.definition.layout is not None


def mask_of(access: Op) -> Value | None:
    return access.optional("mask")


def check(kernel: Op, buffers: PointsTo) -> None:
    """The caller will not run the programs in order, so a kernel that needs that is refused."""
    legality.check(kernel, buffers, in_order=False)
    if reason := analyse(kernel, buffers).reason:
        raise Unsupported(reason, NO_LOCK)


class Layout(layout.Layout):
    @property
    def slots(self) -> tuple[int, ...]:
        return self.registers

    @property
    def slot_count(self) -> int:
        return self.register_count

    def field(self, slot: str, bits: Sequence[int]) -> str:
        return super().field(slot, bits)

    def index(self, slot: str) -> str:
        return super().index(slot)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, layout.Layout) and (self.bits, self.threads) == (other.bits, other.threads)

    __hash__ = layout.Layout.__hash__


class Along(NamedTuple):
    step: int | None
    first: int


class Pattern(NamedTuple):
    every: int
    axes: tuple[Along, ...]

    @classmethod
    def flat(cls, value: Value, every: int = 1, step: int | None = None) -> "Pattern":
        return cls(every, (Along(step, every),) * len(value.type.shape))

    def meet(self, other: "Pattern") -> "Pattern":
        ours, theirs = (AxisInfo(every, tuple(Axis(*each) for each in axes)) for every, axes in (self, other))
        every, axes = ours.meet(theirs)
        return Pattern(every, tuple(Along(*each) for each in axes))


class Buffers(PointsTo):
    """Release 0.1 called the arguments tt_a0, tt_a1 and so on."""

    def start(self, parameter: int) -> str:
        return memory.buffer_start(self, f"tt_a{parameter}")

    def address(self, pointer: Value, text: str) -> str:
        return memory.address_in(self, [f"tt_a{each}" for each in sorted(self.of(pointer))], text)


class Reports(reports.Reports):
    check = reports.Reports.assertion


class Hold(IntEnum):
    LOOSE = placement.Priority.FREE
    PINNED = placement.Priority.ASSIGNED
    MATRIX = placement.Priority.ACCUMULATOR


class Leaning(NamedTuple):
    layout: Layout
    hold: Hold


class Placement(placement.Placement):
    def __init__(self, body: Block, strides: AxisAnalysis, threads: int, plain: bool) -> None:
        super().__init__(body, strides, threads, Policy.of(plain))

    wanted = placement.Placement.demanded
    made_in = placement.Placement.computed_in
    runs = placement.Placement.instances

    def variable_layouts(self, merge: CarriedValue) -> list[layout.Layout]:
        return self.carried_in(merge)


class Source(source.Source):
    def __init__(self, threads: int, plain: bool) -> None:
        super().__init__(threads, Policy.of(plain))


class Memory(memory.Memory):
    def __init__(self, source: Source, buffers: PointsTo, strides: AxisAnalysis) -> None:
        super().__init__(source, buffers, strides)


class Emitter(emitter.Emitter):
    def __init__(self, source: Source, placement: Placement, buffers: PointsTo, strides: AxisAnalysis) -> None:
        super().__init__(source, placement, buffers, strides, Synchronization())
