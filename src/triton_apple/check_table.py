"""The table that a checked kernel and its launcher share. It is the kernel's last argument, and holds 64-bit integers.

It starts with the four fields below. Then come the limits of each tensor, and then three slots for each load, store
and atomic: for elements outside the storage, outside the view, and left undefined. emit/checks.metal reads and writes
these by their positions.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

WATCHER = 0  # the address of a function that is told of each access, or 0
POISONED = 1  # the number of the site whose undefined elements get the poison, or one of the two below
POISON_FLOAT = 2  # as the bits of a float32
POISON_INTEGER = 3
HEADER = 4

NO_SITE, EVERY_SITE = -1, -2
OUTSIDE_STORAGE, OUTSIDE_VIEW, UNDEFINED = range(3)
SLOTS_OF_A_SITE = 3


class Limits(NamedTuple):
    """In bytes from a tensor's first element.

    A view with gaps repeats. Ten columns of a float32 matrix that is 16 wide have the period 64 and the width 40.
    """

    unbroken: int  # all before this is in the view, which settles most accesses with one comparison
    low: int  # of the storage
    high: int
    span: int  # of the view
    outer_period: int = 0
    outer_width: int = 0
    inner_period: int = 0
    inner_width: int = 0


class Slot(NamedTuple):
    """How many elements were noted, and the first of them."""

    times: int
    tensor: int  # counted among the kernel's pointers
    x: int
    y: int
    z: int
    element: int  # its row-major index in the tile
    offset: int  # in bytes from the tensor's first element


@dataclass(frozen=True)
class Site:
    """One load, store or atomic of the kernel."""

    action: Literal["load", "store", "atomic"]
    location: str
    tensors: tuple[int, ...]  # those that it may point into, counted among the kernel's pointers
    shape: tuple[int, ...]
    bytes: int
    is_atomic: bool  # as a volatile load is too
    acquires: bool
    releases: bool
    may_be_undefined: bool


def limits_at(tensor: int) -> int:
    return HEADER + tensor * len(Limits._fields)


def slot_at(tensors: int, site: int, which: int = 0) -> int:
    return limits_at(tensors) + (site * SLOTS_OF_A_SITE + which) * len(Slot._fields)
