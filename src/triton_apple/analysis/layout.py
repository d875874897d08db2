"""Which thread holds which element of a tile, and in which of its registers.

Every extent is a power of two, so an element's row-major index is a string of bits. A layout gives some of those bits
to bits of the thread's index. The others, lowest first, number the registers: the elements of that thread's own array.

Take a tile of 8 rows by 32 columns on 64 threads, each of which should hold four neighbours:

    bit of the element's index    7  6  5 | 4  3  2  1  0
    counts                        rows    | columns
    bit of the thread's index     5  4  3   2  1  0
    bit of the register's number                     1  0

That is Layout(bits=8, threads=(2, 3, 4, 5, 6, 7)). Row 5, column 14 is element 0b101_01110, so it is in register 0b10
of thread 0b101011. A thread's five lowest bits are its lane in a SIMD group, and the others number the groups.

A layout knows no shape. So reshaping changes nothing, and transposing renames bits. Summing each row drops bits 0 to 4,
which leaves Layout(bits=3, threads=(None, None, None, 0, 1, 2)): eight threads hold a copy of each sum.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from triton_apple.analysis.bits import BitMap, axis_bits, joined, log2, moved_bits, surviving
from triton_apple.ir.nodes import Op

LANE_BITS = 5  # a SIMD group is 32 threads
FRAGMENT = 8  # the rows and the columns of a simdgroup_matrix
THREAD = "tt_thread"


@dataclass(frozen=True)
class Layout:
    bits: int
    threads: tuple[int | None, ...]  # the element bit for each thread bit. Threads that differ in a None hold copies

    @classmethod
    def of(cls, bits: int, threads: int, order: Iterable[int | None]) -> Layout:
        """Gives the bits of `order` to threads, for as long as both last."""
        thread_bits = log2(threads)
        padded = (*order, *[None] * thread_bits)
        return cls(bits, padded[:thread_bits])

    @cached_property
    def registers(self) -> tuple[int, ...]:
        return tuple(bit for bit in range(self.bits) if bit not in self.threads)

    @property
    def register_count(self) -> int:
        return 1 << len(self.registers)

    @property
    def has_copies(self) -> bool:
        return None in self.threads

    @property
    def is_first_copy(self) -> str:
        """MSL that holds in one of the threads that have copies of an element."""
        copies = sum(1 << i for i, bit in enumerate(self.threads) if bit is None)
        return f"({THREAD} & {copies}) == 0" if copies else "true"

    def renamed(self, names: BitMap, bits: int) -> Layout:
        """The layout of another tile, in which bit i of this one's index is bit names[i]."""
        return Layout(bits, tuple(None if bit is None else names[bit] for bit in self.threads))

    def without(self, dropped: Sequence[int]) -> Layout:
        return self.renamed(surviving(self.bits, dropped), self.bits - len(dropped))

    def field(self, register: str, bits: Sequence[int]) -> str:
        """MSL for some bits of the index of the element in a register, packed together."""
        return joined(self.thread_field(bits), self.register_field(register, bits))

    def thread_field(self, bits: Sequence[int]) -> str:
        """The part of a field that the thread decides."""
        return moved_bits(THREAD, ((i, bits.index(bit)) for i, bit in enumerate(self.threads) if bit in bits))

    def register_field(self, register: str, bits: Sequence[int]) -> str:
        """The rest of it."""
        return moved_bits(register, ((i, bits.index(bit)) for i, bit in enumerate(self.registers) if bit in bits))

    def register_of(self, element: int) -> int:
        return sum((element >> bit & 1) << i for i, bit in enumerate(self.registers))

    def index(self, register: str) -> str:
        return self.field(register, range(self.bits))

    def __str__(self) -> str:
        """As dumps show it: the element's bits that each part holds, with a dash where threads hold copies."""
        parts = {"registers": self.registers, "lanes": self.threads[:LANE_BITS], "groups": self.threads[LANE_BITS:]}
        written = {name: " ".join("-" if bit is None else str(bit) for bit in bits) for name, bits in parts.items()}
        return f"<{', '.join(f'{name} {bits}' for name, bits in written.items() if bits)}>"


def source_bits(view: Op) -> BitMap:
    """For each bit of an index into the result, the bit of the operand's index that it is."""
    source, result = view.operand("source").type, view.result.type
    bits = log2(result.size)
    if view.name == "tt.splat":
        return [None] * bits
    if view.name == "tt.broadcast":
        grown = (axis for axis, extent in enumerate(source.shape) if extent == 1)
        return surviving(bits, [bit for axis in grown for bit in axis_bits(result.shape, axis)])
    if view.name == "tt.trans":
        return [bit for axis in reversed(view.attributes["order"]) for bit in axis_bits(source.shape, axis)]
    if view.name == "tt.split":  # whose attribute `half` is the operand's lowest bit
        return range(1, bits + 1)
    return range(bits)


def blocked(shape: Sequence[int], threads: int, axis: int = -1, width: int = 1) -> Layout:
    """Each thread takes `width` neighbours along `axis`, and the next thread the next ones."""
    bits = sum(map(log2, shape))
    along = axis_bits(shape, axis) if shape else range(0)
    order = [*along, *(bit for bit in range(bits) if bit not in along)]
    # A tile that is too small for every thread to have a whole run gives each thread fewer neighbours.
    register_bits = max(0, bits - log2(threads))
    return Layout.of(bits, threads, order[min(log2(width), register_bits) :])


def in_order(layout: Layout, axis: range) -> Layout:
    """The same, but with each thread holding one unbroken stretch of the axis, and later threads later ones."""
    in_registers = sum(bit in axis for bit in layout.registers)
    upper = iter(axis[in_registers:])
    return Layout(layout.bits, tuple(next(upper) if bit in axis else bit for bit in layout.threads))


def matrix(shape: Sequence[int], threads: int, rows_first: bool) -> Layout:
    """As `simdgroup_matrix` holds 8 by 8 fragments. Apple does not document which lane holds what, but MLX relies on:

        column   0 1   2 3   4 5   6 7
        row 0     0     1     8     9
        row 1     2     3    10    11
        row 2     4     5    12    13
        row 3     6     7    14    15       and rows 4 to 7 likewise, from lane 16

    A SIMD group takes two rows of fragments where it can, and so 16 rows by 64 columns of a large tile: the shape
    that was quickest in every type on an M4. With `rows_first` groups take whole rows, so that a reduction along a row
    stays inside one group, and products of different widths agree on who holds a row.
    """
    columns, rows = list(axis_bits(shape, -1)), list(axis_bits(shape, -2))
    bits = sum(map(log2, shape))
    lanes = [columns[1], rows[0], rows[1], columns[2], rows[2]]
    groups = list(range(len(columns) + len(rows), bits))  # the batches
    # The bits that remain number the fragments. Groups take the highest first.
    columns, rows = columns[log2(FRAGMENT) :], rows[log2(FRAGMENT) :]
    while columns or rows:
        splits_rows = rows and (rows_first or len(rows) > 1 or len(columns) <= 1)
        groups.append(rows.pop() if splits_rows else columns.pop())
    return Layout.of(bits, threads, [*lanes, *groups])
