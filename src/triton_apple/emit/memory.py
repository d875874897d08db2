"""Loads, stores and atomics. Where threads hold copies of an element, all load it, and only the first writes."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext

from triton_apple.analysis.axis_info import RUN, AxisAnalysis
from triton_apple.analysis.bits import axis_bits, joined, log2, moved_bits
from triton_apple.analysis.layout import THREAD, Layout
from triton_apple.analysis.points_to import PointsTo
from triton_apple.analysis.vector_tests import VectorTest
from triton_apple.emit import exchange
from triton_apple.emit.addresses import Pointers
from triton_apple.emit.elements import ELEMENTS, Operand, bits_of, from_bits, literal, msl
from triton_apple.emit.source import Access, Source, Tile, at
from triton_apple.ir.enums import ATOMIC_KINDS
from triton_apple.ir.nodes import FLOAT64, Op, Value, element_bytes
from triton_apple.shader import STORAGE

RELAXED = "memory_order_relaxed"  # the only order in Metal 3.1; synchronization.py finds what depends on another
# For 32 bits: the atomic's type, and the function.
NATIVE_ATOMICS = {
    **{kind: ("int", f"fetch_{kind}") for kind in ("and", "or", "xor", "add", "max", "min")},
    "umax": ("uint", "fetch_max"),
    "umin": ("uint", "fetch_min"),
    "fadd": ("float", "fetch_add"),
    "xchg": ("uint", "exchange"),
}
# For the others: the new value, from the old one and the operands.
UPDATES = {
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "add": "{0:u} + {1:u}",
    "max": "max({0:s}, {1:s})",
    "min": "min({0:s}, {1:s})",
    "umax": "max({0:u}, {1:u})",
    "umin": "min({0:u}, {1:u})",
    "xchg": "{1}",
    "cas": "{0:u} == {1:u} ? {2} : {0}",
}
FLOAT_UPDATES = {"fadd": "{0:f} + {1:f}", "max": "fmax({0:f}, {1:f})", "min": "fmin({0:f}, {1:f})"}


def buffer_start(points_to: PointsTo, buffer: str) -> str:
    return f"(long)(ulong){buffer}" if points_to.is_absolute else "(long)0"


def address_in(points_to: PointsTo, buffers: list[str], pointer: str) -> str:
    """MSL for the `device char*` that a pointer into one of `buffers` stands for."""
    holder, *others = (f"(device char*){each}" for each in buffers)
    for other in others:
        holder = f"tt_holder({holder}, {other}, {pointer})"
    return f"tt_locate({holder}, {pointer})" if points_to.is_absolute else f"({holder} + {pointer})"


class Memory:
    def __init__(self, source: Source, points_to: PointsTo, axes: AxisAnalysis, reloads: Collection[Op] = ()) -> None:
        self.source, self.points_to, self.axes, self.reloads = source, points_to, axes, reloads
        self._buffer_names: dict[int, str] = {}

    def add_buffer(self, parameter: int, name: str) -> str:
        """Gives MSL for a pointer to its start."""
        self._buffer_names[parameter] = name
        return buffer_start(self.points_to, name)

    def _address(self, access: Op, pointer: str) -> str:
        buffers = sorted(self.points_to.of(access.operand("pointer")))
        return address_in(self.points_to, [self._buffer_names[each] for each in buffers], pointer)

    def load(self, op: Op, pointers: Tile, mask: Tile | None = None, other: Tile | None = None) -> Tile:
        element, source = op.result.type.element, self.source
        source.line(Access(self.points_to.of(op.operand("pointer")), "read"))
        if self._is_atomic_load(op):
            return self._load_atomically(op, pointers, mask, other)
        result = source.declare(element, pointers.layout)
        self._read(op, self._vector_axis(op), result, pointers, mask, other)
        return result

    def load_if_vectors(
        self, op: Op, test: VectorTest, scalar: Callable[[Value], str], pointers: Tile, *mask_and_other: Tile
    ) -> Tile:
        """Loads vectors if the test holds, and otherwise single elements."""
        source = self.source
        if self._is_atomic_load(op) or not _vector_register_bits(op, pointers.layout, test.axis):
            return self.load(op, pointers, *mask_and_other)
        source.line(Access(self.points_to.of(op.operand("pointer")), "read"))
        result = source.declare(op.result.type.element, pointers.layout)
        conditions = [self._is_a_multiple(op, each, scalar(each)) for each in test.multiples]
        conditions += [f"{scalar(each)} >= 0 && {scalar(each)} <= {literal(most, 'i64')}" for each, most in test.limits]
        conditions += [f"{scalar(each)} != 0" for each in test.nonzero]
        with source.when(*conditions):
            self._read(op, test.axis, result, pointers, *mask_and_other)
        if conditions:
            with source.nest("else"):
                self._read(op, None, result, pointers, *mask_and_other)
        return result

    def _is_a_multiple(self, access: Op, scalar: Value, text: str) -> str:
        if scalar.type.target:
            return f"((ulong){self._address(access, text)} & {RUN * element_bytes(scalar.type.pointee) - 1}) == 0"
        return f"({text} & {RUN - 1}) == 0"

    def _is_atomic_load(self, op: Op) -> bool:
        must_be_fresh = op in self.reloads or bool(op.attributes.get("isVolatile"))
        return must_be_fresh and ELEMENTS[op.result.type.element].bytes <= 4

    def _read(
        self,
        op: Op,
        axis: int | None,
        result: Tile,
        pointers: Tile,
        mask: Tile | None = None,
        other: Tile | None = None,
    ) -> None:
        source = self.source
        with self._runs(op, pointers, axis) as (registers, kind, place):
            if mask:
                fallback = [other[register] if other else literal(0, result.element) for register in registers]
                place = f"{mask[registers[0]]} ? {place} : {_vector(kind, fallback)}"
            if len(registers) == 1:
                source.line(f"{result[registers[0]]} = {place};")
            else:
                loaded = source.let(kind, place)
                for register, lane in zip(registers, "xyzw", strict=False):
                    source.line(f"{result[register]} = {loaded}.{lane};")

    def _load_atomically(self, op: Op, pointers: Tile, mask: Tile | None, other: Tile | None) -> Tile:
        """Another program may change the value at any time, so one thread reads it for all that hold a copy."""
        element, source, layout = op.result.type.element, self.source, pointers.layout
        result = source.declare(element, layout)
        source.assign(result, lambda register: other[register] if other else literal(0, element))
        with (
            source.repeat(layout.register_count) as register,
            source.when(layout.is_first_copy, mask[register] if mask else "true"),
        ):
            _, seen, skew = self._word_around(self._address(op, pointers[register]))
            source.line(f"{result[register]} = {from_bits(f'{seen} >> (8 * {skew})', element)};")
        return exchange.fetch(source, result, layout, layout.index) if layout.has_copies else result

    def store(self, op: Op, pointers: Tile, values: Tile, mask: Tile | None = None) -> None:
        source = self.source
        source.line(Access(self.points_to.of(op.operand("pointer")), "write"))
        with (
            source.when(pointers.layout.is_first_copy),
            self._runs(op, pointers, self._vector_axis(op)) as (registers, kind, place),
            source.when(mask[registers[0]] if mask else "true"),
        ):
            source.line(f"{place} = {_vector(kind, [values[register] for register in registers])};")

    @contextmanager
    def _runs(self, op: Op, pointers: Tile, axis: int | None) -> Iterator[tuple[list[str], str, str]]:
        """Loops over the registers, as many at a time as make one vector. Gives them, their type and their place."""
        layout, value = pointers.layout, op.operand("pointer")
        inside = _vector_register_bits(op, layout, axis)
        outside = [i for i in range(len(layout.registers)) if i not in inside]
        kind = STORAGE[value.type.pointee] + (str(1 << len(inside)) if inside else "")
        with self.source.repeat(1 << len(outside)) as counter:
            first = moved_bits(counter, enumerate(outside)) if inside else counter
            registers = [joined(first, moved_bits(str(lane), enumerate(inside))) for lane in range(1 << len(inside))]
            yield registers, kind, f"*(device {kind}*){self._element_address(op, pointers, first)}"

    def _element_address(self, access: Op, pointers: Tile, register: str) -> str:
        # An absolute pointer finds its buffer by its whole value.
        if (
            not isinstance(pointers, Pointers)
            or not (pointers.start and pointers.offsets)
            or self.points_to.is_absolute
        ):
            return self._address(access, pointers[register])
        kind = STORAGE[access.operand("pointer").type.pointee]
        offsets = (f"{Operand(each[register], each.element):s}" for each in pointers.offsets)
        return f"((device {kind}*){self._address(access, pointers.start[register])} + {' + '.join(offsets)})"

    def _vector_axis(self, op: Op) -> int | None:
        allowed = self.source.policy.vector_accesses
        return self.axes.vector_axis(op.operand("pointer"), op.optional("mask")) if allowed else None

    def atomic(self, op: Op, tiles: list[Tile], is_used: bool) -> Tile:
        source, element, (pointers, *operands) = self.source, op.result.type.element, tiles
        kind = ATOMIC_KINDS[op.attributes["atomic_rmw_op"]] if op.name == "tt.atomic_rmw" else "cas"
        mask = operands.pop() if op.optional("mask") else None
        commutes = not is_used and kind not in ("cas", "xchg")
        is_wide, layout, buffers = (
            ELEMENTS[element].bytes == 8,
            pointers.layout,
            self.points_to.of(op.operand("pointer")),
        )
        update: Callable[[str, str, str, list[str]], str] = self._plainly
        if not is_wide:
            source.line(Access(buffers, kind if commutes else "write"))
            update = self._natively if self._is_native(kind, element) else self._by_swapping
        result = source.compute(element, layout, lambda _: literal(0, element))
        with (
            self._taking_turns(layout, buffers) if is_wide else nullcontext(),
            source.repeat(layout.register_count) as register,
            source.when(layout.is_first_copy, mask[register] if mask else "true"),
        ):
            address = self._address(op, pointers[register])
            source.line(f"{result[register]} = {update(kind, element, address, at(operands, register))};")
        return exchange.fetch(source, result, layout, layout.index) if is_used and layout.has_copies else result

    @contextmanager
    def _taking_turns(self, layout: Layout, buffers: frozenset[int]) -> Iterator[None]:
        """Stands in for a 64-bit atomic. No other program is running, so only this one's threads can collide."""
        holders = [thread_bit for thread_bit, bit in enumerate(layout.threads) if bit is not None]
        own_turn = moved_bits(THREAD, ((thread_bit, place) for place, thread_bit in enumerate(holders)))
        with self.source.repeat(1 << len(holders), "tt_turn", unroll=False) as turn:
            self.source.line(Access(buffers, "write"))
            with self.source.when(f"{own_turn} == {turn}" if holders else "true"):
                yield

    def _plainly(self, kind: str, element: str, address: str, operands: list[str]) -> str:
        place = f"*(device {STORAGE[element]}*){address}"
        old = self.source.let(msl(element), place)
        self.source.line(f"{place} = {_updated(kind, element, old, operands)};")
        return old

    def _is_native(self, kind: str, element: str) -> bool:
        if element == "f32" and kind in FLOAT_UPDATES:
            return kind == "fadd" and self.source.policy.float_atomics
        return ELEMENTS[element].bytes == 4 and kind != "cas"

    def _natively(self, kind: str, element: str, address: str, operands: list[str]) -> str:
        atom, function = NATIVE_ATOMICS[kind]
        operand = bits_of(operands[0], element) if atom == "uint" else operands[0]
        old = f"atomic_{function}_explicit((device atomic_{atom}*){address}, {operand}, {RELAXED})"
        return from_bits(old, element) if atom == "uint" else old

    def _by_swapping(self, kind: str, element: str, address: str, operands: list[str]) -> str:
        """Compares and swaps the 32-bit word around the element, as bits, since a NaN would equal nothing."""
        source, held = self.source, ELEMENTS[element]
        word, seen, skew = self._word_around(address)
        old = from_bits(f"{seen} >> (8 * {skew})", element)
        with source.nest("while (true)"):
            value = _updated(kind, element, old, operands)
            changed = f"(uint)({bits_of(source.let(held.msl, value), element)} ^ {bits_of(old, element)})"
            swap = f"{word}, &{seen}, {seen} ^ ({changed} << (8 * {skew})), {RELAXED}, {RELAXED}"
            source.line(f"if (atomic_compare_exchange_weak_explicit({swap})) break;")
        return old

    def _word_around(self, address: str) -> tuple[str, str, str]:
        """The 32-bit word that holds an element: its address, its value now, and the element's first byte in it."""
        byte = self.source.let("device char*", address)
        skew = self.source.let("uint", f"(uint)((ulong){byte} & 3)")
        word = self.source.let("device atomic_uint*", f"(device atomic_uint*)({byte} - {skew})")
        return word, self.source.let("uint", f"atomic_load_explicit({word}, {RELAXED})"), skew


def _vector_register_bits(op: Op, layout: Layout, axis: int | None) -> list[int]:
    """The bits of a register's number that count within one vector."""
    inside = []
    for bit in () if axis is None else axis_bits(op.operand("pointer").type.shape, axis)[: log2(RUN)]:
        if bit not in layout.registers:
            break
        inside.append(layout.registers.index(bit))
    return inside


def _updated(kind: str, element: str, old: str, operands: list[str]) -> str:
    held, given = ELEMENTS[element], [Operand(text, element) for text in (old, *operands)]
    if element == FLOAT64 and kind == "fadd":
        return "tt_f64_add({}, {})".format(*given)
    if held.to_float and kind in FLOAT_UPDATES:
        return held.from_float.format(FLOAT_UPDATES[kind].format(*given))
    return f"({held.msl})({UPDATES[kind].format(*given)})"


def _vector(kind: str, lanes: list[str]) -> str:
    return lanes[0] if len(lanes) == 1 else f"{kind}({', '.join(lanes)})"
