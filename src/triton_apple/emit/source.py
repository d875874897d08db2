"""The statements of a kernel as they are written, and the variables that hold its tiles."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Literal, NamedTuple

from triton_apple.analysis.bits import BitMap, inverse, joined, moved_bits, surviving
from triton_apple.analysis.layout import Layout
from triton_apple.emit.elements import ELEMENTS, msl
from triton_apple.policy import Policy
from triton_apple.shader import THREADGROUP_BYTES, Unsupported, variable_name

SCRATCH = -1  # threadgroup memory, among the numbers of the buffers
SCRATCH_UNIT = 16  # it is declared as uint4, which aligns it for any use
UNROLL = '_Pragma("unroll") '
MOST_UNROLLED = 128  # an array that is indexed by a loop lives in memory unless the loop is unrolled
MOST_STACK_BYTES = 8 << 10  # the lowest limit that has been reported of an Apple GPU (gpuweb#5401)
REGISTER = "tt_k"  # counts through a thread's registers


class Access(NamedTuple):
    """Stands before the statements that touch memory, at a point that all threads reach."""

    buffers: frozenset[int]
    action: str  # "read", "write", or the kind of an atomic whose order does not matter


@dataclass
class Nest:
    header: str
    kind: Literal["branch", "loop"] = "branch"
    body: list[Statement] = field(default_factory=list)


Statement = str | Access | Nest


@dataclass(frozen=True)
class Tile:
    """A thread's share of a value: an array, or one expression that stands for every register."""

    name: str
    element: str
    layout: Layout
    # For an array: the bit of its index that each bit of a register's number is, and bits that are always set.
    # So a view needs no copy: a broadcast has None for the bits that it adds, and a transpose reorders them.
    places: tuple[int | None, ...] | None = None
    offset: int = 0

    def __getitem__(self, register: str) -> str:
        if self.places is None:
            return self.name
        if self.is_direct:
            return f"{self.name}[{register}]"
        return f"{self.name}[{joined(moved_bits(register, enumerate(self.places)), str(self.offset))}]"

    @property
    def is_direct(self) -> bool:
        return self.places is None or (self.places == tuple(range(len(self.places))) and not self.offset)

    @property
    def varying_bits(self) -> list[int]:
        """The bits of an element's index that choose between values within one thread."""
        return [bit for bit, place in zip(self.layout.registers, self.places or (), strict=False) if place is not None]

    def sliced(self, bits: Sequence[int], fixed: int = 0) -> Tile:
        """The smaller tile that is left when these bits of the index are 0, or as in `fixed`."""
        if not self.layout.bits:  # a scalar operand of a tile's operation
            return self
        smaller = self.layout.without(bits)
        return self.viewed(smaller, inverse(surviving(self.layout.bits, bits), smaller.bits), fixed)

    def viewed(self, layout: Layout, names: BitMap, fixed: int = 0) -> Tile:
        """The same storage as another tile, whose bit i is our bit names[i]. `fixed` gives our other bits."""
        if self.places is None:
            return replace(self, layout=layout)
        place: dict[int | None, int | None] = dict(zip(self.layout.registers, self.places, strict=True))
        set_places = (place[bit] for bit in self.layout.registers if fixed >> bit & 1)
        offset = sum(1 << at for at in set_places if at is not None)
        places = tuple(place.get(names[bit]) for bit in layout.registers)
        return Tile(self.name, self.element, layout, places, self.offset | offset)


class Source:
    def __init__(self, threads: int, policy: Policy) -> None:
        self.threads, self.policy = threads, policy
        self.scratch_bytes = 0
        self.stack_bytes = 0  # of the arrays that are too long to unroll, and so cannot be held in registers
        self._statements: list[Statement] = []
        self._at_the_start: dict[str, str] = {}  # each expression's variable
        self._numbers = count()
        self._last_loop = Nest("")  # over registers, which the next computation may join
        self._last_loop_writes: set[str] = set()
        self._variable = ""  # the kernel's own name for what is being computed
        self._comment = self._last_comment = ""

    @contextmanager
    def writing(self, comment: str, variable: str = "") -> Iterator[None]:
        """What is written meanwhile stands under `comment`, and its variables are named after `variable`."""
        outer = self._comment, self._variable
        self._comment, self._variable = comment or self._comment, variable
        yield
        self._comment, self._variable = outer

    def _new_comment(self) -> list[Statement]:
        is_new, self._last_comment = self._comment != self._last_comment, self._comment
        return [self._comment] if is_new and self._comment else []

    def finished(self) -> list[Statement]:
        length = self.scratch_bytes // SCRATCH_UNIT
        declaration = [f"threadgroup uint4 tt_scratch[{length}];"] if length else []
        shared = [f"auto {name} = {expression};" for expression, name in self._at_the_start.items()]
        return [*declaration, *shared, *self._statements]

    def check_stack(self) -> None:
        if self.stack_bytes > MOST_STACK_BYTES:
            what = f"the tiles need {self.stack_bytes} bytes of each thread's stack, where {MOST_STACK_BYTES} are safe"
            raise Unsupported(what, "use smaller blocks, and a loop over them")

    def name(self, stem: str = "v") -> str:
        return variable_name(f"{stem}{next(self._numbers)}", self._variable)

    def line(self, statement: Statement) -> None:
        self._statements += [*self._new_comment(), statement]

    def let(self, kind: str, expression: str) -> str:
        name = self.name()
        self.line(f"{kind} {name} = {expression};")
        return name

    def at_the_start(self, stem: str, expression: str) -> str:
        """A variable that is set before all other statements, and that every equal expression shares."""
        if expression not in self._at_the_start:
            self._at_the_start[expression] = variable_name(f"{stem}{next(self._numbers)}")
        return self._at_the_start[expression]

    @contextmanager
    def nest(self, header: str, kind: Literal["branch", "loop"] = "branch") -> Iterator[None]:
        outer, inner = self._statements, Nest(header, kind)
        self.line(inner)
        self._statements = inner.body
        yield
        self._statements = outer

    @contextmanager
    def when(self, *conditions: str) -> Iterator[None]:
        if real := [each for each in conditions if each != "true"]:
            with self.nest(f"if ({' && '.join(real)})"):
                yield
        else:
            yield

    @contextmanager
    def repeat(self, times: int, counter: str = REGISTER, unroll: bool = True) -> Iterator[str]:
        if times == 1:
            yield "0"
        else:
            with self.nest(_counting(counter, times, unroll), "loop"):
                yield counter

    def declare(self, element: str, layout: Layout) -> Tile:
        tile = self._new_tile(element, layout)
        self.line(_declaration(tile))
        return tile

    def assign(self, target: Tile, expression: Callable[[str], str]) -> None:
        with self.repeat(target.layout.register_count) as register:
            self.line(f"{target[register]} = {expression(register)};")

    def compute(self, element: str, layout: Layout, expression: Callable[[str], str], *reads: Tile) -> Tile:
        """A new tile. `reads` are the tiles that `expression` reads, each at the register that it is given."""
        if layout.register_count == 1:
            return Tile(self.let(msl(element), expression("0")), element, layout)
        header = _counting(REGISTER, layout.register_count, unroll=True)
        # It joins the loop before it, unless it reads a register that the loop has yet to write.
        follows_a_loop = bool(self._statements) and self._statements[-1] is self._last_loop
        reads_ahead = any(not tile.is_direct and tile.name in self._last_loop_writes for tile in reads)
        if not follows_a_loop or self._last_loop.header != header or reads_ahead:
            self._last_loop, self._last_loop_writes = Nest(header, "loop"), set()
            self._statements.append(self._last_loop)
        tile = self._new_tile(element, layout)
        self._statements.insert(len(self._statements) - 1, _declaration(tile))
        self._last_loop.body += [*self._new_comment(), f"{tile[REGISTER]} = {expression(REGISTER)};"]
        self._last_loop_writes.add(tile.name)
        return tile

    def copy(self, tile: Tile) -> Tile:
        return self.compute(tile.element, tile.layout, tile.__getitem__, tile)

    def scratch(self, kind: str, size: int) -> str:
        """Threadgroup memory, as an array of `kind`. Every use shares it, from its start."""
        assert size <= THREADGROUP_BYTES
        self.scratch_bytes = max(self.scratch_bytes, math.ceil(size / SCRATCH_UNIT) * SCRATCH_UNIT)
        return f"((threadgroup {kind}*)tt_scratch)"

    def touch_scratch(self, action: str) -> None:
        self.line(Access(frozenset([SCRATCH]), action))

    def _new_tile(self, element: str, layout: Layout) -> Tile:
        if layout.register_count > MOST_UNROLLED:
            self.stack_bytes += layout.register_count * ELEMENTS[element].bytes
        return Tile(self.name(), element, layout, tuple(range(len(layout.registers))) or None)


def _declaration(tile: Tile) -> str:
    length = "" if tile.places is None else f"[{tile.layout.register_count}]"
    return f"{msl(tile.element)} {tile.name}{length};"


def _counting(counter: str, times: int, unroll: bool) -> str:
    pragma = UNROLL if unroll and times <= MOST_UNROLLED else ""
    return f"{pragma}for (uint {counter} = 0; {counter} < {times}; {counter}++)"


def at(tiles: Sequence[Tile], register: str) -> list[str]:
    return [tile[register] for tile in tiles]
