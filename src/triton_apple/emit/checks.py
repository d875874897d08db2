"""Loads, stores and atomics for `triton-mps check`. Each gets a stricter mask, which also notes what it turns away."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from triton_apple import check_table
from triton_apple.analysis import undefined
from triton_apple.analysis.axis_info import AxisAnalysis
from triton_apple.analysis.points_to import PointsTo
from triton_apple.analysis.synchronization import Synchronization
from triton_apple.check_table import Site
from triton_apple.emit import barriers
from triton_apple.emit.elements import ELEMENTS, bits_of, literal, msl
from triton_apple.emit.memory import Memory
from triton_apple.emit.source import Access, Source, Tile
from triton_apple.ir.nodes import FLOAT64, Op, element_bytes
from triton_apple.ir.operations import ACCESSES, ATOMICS
from triton_apple.shader import Parameter, variable_name

TABLE = Parameter("i64", is_pointer=True, is_written=True, name="checks")
# As an atomic's `sem`.
ACQUIRE, RELEASE, ACQUIRE_RELEASE = 2, 3, 4


@dataclass(frozen=True)
class _Worked(Tile):
    """A tile that is stored nowhere. Each element is worked out at the one place that reads it."""

    expression: Callable[[str], str] = str

    def __getitem__(self, register: str) -> str:
        return f"({self.expression(register)})"


def sites_of(kernel: Op, points_to: PointsTo, on_the_host: bool) -> dict[Op, Site]:
    """Races and undefined elements are looked for only `on_the_host`, which is to say on the CPU stand-in."""
    ops = list(kernel.body.walk())
    used = {value for op in ops for value in op.operands}
    pointers = [index for index, argument in enumerate(kernel.body.arguments) if argument.type.target]
    suspects = undefined.suspects(kernel) if on_the_host else set()
    # A load of what a compare-and-swap expects is only a guess, which the swap then checks.
    swapped = {op.operand("pointer") for op in ops if op.name == "tt.atomic_cas"}
    sites = {}
    for op in (op for op in ops if op.name in ACCESSES):
        pointer, is_volatile = op.operand("pointer"), bool(op.attributes.get("isVolatile"))
        action: Literal["load", "store", "atomic"] = (
            "atomic" if op.name in ATOMICS else "load" if op.name == "tt.load" else "store"
        )
        sem = op.attributes.get("sem")
        sites[op] = Site(
            action,
            op.location,
            tuple(pointers.index(each) for each in sorted(points_to.of(pointer))),
            pointer.type.shape,
            element_bytes(pointer.type.pointee),
            is_atomic=action == "atomic" or is_volatile or (action == "load" and pointer in swapped),
            # A program that ignores an atomic's result learns nothing from it, and so cannot be waiting for anything.
            acquires=(is_volatile or sem in (ACQUIRE, ACQUIRE_RELEASE)) and op.result in used,
            releases=sem in (RELEASE, ACQUIRE_RELEASE),
            may_be_undefined=op in suspects,
        )
    if on_the_host and any(site.acquires for site in sites.values()):
        return sites
    return {op: replace(site, acquires=False, releases=False) for op, site in sites.items()}


class CheckedMemory(Memory):
    """Its source must have vector accesses turned off, since a vector takes the mask of its first element."""

    def __init__(
        self,
        source: Source,
        kernel: Op,
        points_to: PointsTo,
        axes: AxisAnalysis,
        order: Synchronization,
        on_the_host: bool,
    ) -> None:
        super().__init__(source, points_to, axes, order.reloads)
        self.sites, self._on_the_host = sites_of(kernel, points_to, on_the_host), on_the_host
        self._numbers = {op: number for number, op in enumerate(self.sites)}
        self._table = variable_name(f"a{len(kernel.body.arguments)}", TABLE.name)
        self._pointers = [index for index, argument in enumerate(kernel.body.arguments) if argument.type.target]

    def load(self, op: Op, pointers: Tile, mask: Tile | None = None, other: Tile | None = None) -> Tile:
        if mask and self.sites[op].may_be_undefined:
            other = self._poisoned(op, mask)
        with self._in_step(op):
            return super().load(op, pointers, self._guard(op, pointers, mask), other)

    def store(self, op: Op, pointers: Tile, values: Tile, mask: Tile | None = None) -> None:
        super().store(op, pointers, values, self._guard(op, pointers, mask, values))

    def atomic(self, op: Op, tiles: list[Tile], is_used: bool) -> Tile:
        at = op.definition.positions["mask"]
        guard = self._guard(op, tiles[0], tiles[at] if op.optional("mask") else None)
        masked = op if op.optional("mask") else replace(op, operands=[*op.operands, op.operands[0]])
        with self._in_step(op):
            return super().atomic(masked, [*tiles[:at], guard], is_used)

    @contextmanager
    def _in_step(self, op: Op) -> Iterator[None]:
        """The watcher orders a program's accesses as it hears of them, so all threads must meet at a signal."""
        site = self.sites[op]
        if site.releases or site.acquires:
            self.source.line(Access(frozenset(), barriers.EVERYTHING))
        yield
        if site.releases or site.acquires:
            self.source.line(Access(frozenset(), barriers.EVERYTHING))

    def _guard(self, op: Op, pointers: Tile, mask: Tile | None, values: Tile | None = None) -> Tile:
        def guard(register: str) -> str:
            conditions = [mask[register]] if mask else []
            conditions.append(f"({self._is_allowed(op, pointers, register)})")
            if self._on_the_host:
                conditions.append(f"({self._watch(op, pointers, register, values)})")
            return " && ".join(conditions)

        return _Worked("", "i1", pointers.layout, expression=guard)

    def _is_allowed(self, op: Op, pointers: Tile, register: str) -> str:
        site, layout = self.sites[op], pointers.layout

        def access(tensor: int) -> str:
            limits = f"{self._table} + {check_table.limits_at(tensor)}"
            return f"{limits}, {self._offset(tensor, pointers[register])}, {site.bytes}"

        def allow(tensor: int) -> str:
            who = f"tt_program, {layout.index(register)}, {layout.is_first_copy}, {literal(self._on_the_host, 'i1')}"
            return f"tt_allow({access(tensor)}, {self._slot(op)}, {tensor}, {who})"

        first, *others = site.tensors
        if not others:
            at, unbroken = self._offset(first, pointers[register]), f"{self._table}[{check_table.limits_at(first)}]"
            return f"({at} >= 0 && {at} <= {unbroken} - {site.bytes}) || {allow(first)}"
        in_a_view = " || ".join(f"tt_in_view({access(tensor)})" for tensor in site.tensors)
        by_storage = "".join(f"tt_in_storage({access(tensor)}) ? {allow(tensor)} : " for tensor in others)
        return f"{in_a_view} || ({by_storage}{allow(first)})"

    def _offset(self, tensor: int, pointer: str) -> str:
        buffer = self._buffer_names[self._pointers[tensor]]
        return f"(long)((ulong){pointer} - (ulong){buffer})" if self.points_to.is_absolute else pointer

    def _watch(self, op: Op, pointers: Tile, register: str, values: Tile | None) -> str:
        bits = bits_of(values[register], values.element) if values else "0"
        call = (
            f"tt_watch({self._table}, {self._numbers[op]}, tt_program, {self._address(op, pointers[register])}, {bits})"
        )
        # Memory that the launch only reads has no races.
        is_read_only = self.points_to.written.isdisjoint(self.points_to.of(op.operand("pointer")))
        return f"{'!tt_overlap || ' if is_read_only else ''}!({pointers.layout.is_first_copy}) || {call}"

    def _poisoned(self, op: Op, mask: Tile) -> Tile:
        element, layout = op.result.type.element, mask.layout
        as_float = f"as_type<float>((uint){self._table}[{check_table.POISON_FLOAT}])"
        if element == FLOAT64:
            poison = f"tt_f64_from_float({as_float})"
        elif op.result.type.is_float:
            poison = ELEMENTS[element].from_float.format(as_float)
        else:
            poison = f"({msl(element)}){self._table}[{check_table.POISON_INTEGER}]"

        def undefined_element(register: str) -> str:
            slot = self._slot(op, check_table.UNDEFINED)
            poisons = f"tt_poisons({self._table}, {self._numbers[op]}, {slot}, tt_program, {layout.index(register)})"
            return f"!{mask[register]} && {poisons} ? {poison} : {literal(0, element)}"

        return _Worked("", element, layout, expression=undefined_element)

    def _slot(self, op: Op, which: int = 0) -> str:
        return f"{self._table} + {check_table.slot_at(len(self._pointers), self._numbers[op], which)}"
