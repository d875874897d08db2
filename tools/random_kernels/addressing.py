"""Loads and stores of whole tiles, in the many layouts that kernels use."""

import math
from dataclasses import dataclass

from tools.random_kernels.draft import MAX_TRIPS, Value, broadcast


@dataclass(frozen=True)
class Place:
    pointers: str
    mask: str | None

    def load(self, other=1):
        return f"tl.load({self.pointers}, {self.mask}, {other})" if self.mask else f"tl.load({self.pointers})"

    def store(self, value):
        return f"tl.store({self.pointers}, {value}, {self.mask})"


def index(shape, axis):
    axes = ", ".join(":" if each == axis else "None" for each in range(len(shape)))
    return f"tl.arange(0, {shape[axis]})" + (f"[{axes}]" if len(shape) > 1 else "")


def region(draft, role, element, size):
    """A pointer to `size` elements that belong to this program alone."""
    programs = math.prod(draft.grid)
    size = -(-size // 16) * 16 if draft.chance(0.7) else size
    name, start = draft.allocate(role, element, size * programs)
    return name + (f" + {start}" if start else "") + (f" + pid * {draft.number(size)}" if programs > 1 else "")


def _below(draft, at, extent):
    forms = {"({at} < {0})": 6, "({0} > {at})": 1, "({at} + 1 <= {0})": 1, "(~({at} >= {0}))": 1}
    if draft.chance(0.15):
        return f"({at} <= {draft.number(extent - 1)})"
    return draft.weighted(forms).format(draft.number(extent), at=at)


def place(draft, role, element, shape, slack=0):
    """Distinct addresses for a tile, with `slack` elements to spare after them."""
    order = list(range(len(shape)))[::-1]
    if draft.chance(0.2):
        draft.random.shuffle(order)
    terms, conditions, stride = {}, [], draft.weighted({1: 12, 2: 1, 3: 1})
    for axis in order:
        at, extent = index(shape, axis), shape[axis]
        if extent > 1 and draft.chance(0.3):
            extent = draft.random.randint(extent // 2, extent)
            extent = draft.one_of(extent, extent // 16 * 16 or extent, extent // 4 * 4 or extent)
            conditions.append(_below(draft, at, extent))
        elif extent > 2 and draft.chance(0.08):
            edge = draft.number(draft.one_of(0, 2, 4, 16) % extent)
            conditions.append(
                draft.one_of(f"({at} % 3 != 1)", *(f"({at} {test} {edge})" for test in (">=", ">", "<=")))
            )
        if draft.chance(0.06):
            at = f"({extent - 1} - {at})"
        elif extent == shape[axis] and draft.chance(0.06):
            at = f"(({at} + {draft.number(draft.one_of(1, 4, 16))}) % {draft.number(extent)})"
        if draft.chance(0.1):
            at += ".to(tl.int64)"
        terms[axis] = at if stride == 1 else f"{at} * {draft.number(stride)}"
        stride = stride * extent + draft.weighted({0: 6, 1: 1, -stride * extent % 16: 2})
    if draft.chance(0.05):
        conditions.append(f"(pid != {draft.number(1)})")
    skew = draft.weighted({0: 8, 1: 1, 4: 1})
    offsets = [terms[axis] for axis in sorted(terms)] + ([draft.number(skew)] if skew else [])
    if offsets and draft.chance(0.5):
        offsets = [f"({' + '.join(offsets)})"]
    return Place(
        " + ".join([region(draft, role, element, stride + skew + slack), *offsets]), " & ".join(conditions) or None
    )


def load(draft, shape=None, element=None, role="whole"):
    shape, element = draft.shape() if shape is None else shape, element or draft.element()
    step = draft.one_of(1, 16) if draft.counters else 0
    where = place(draft, role, element, shape, slack=step * MAX_TRIPS)
    if step:
        where = Place(f"{where.pointers} + {draft.counters[-1]} * {step}", where.mask)
    other = draft.one_of(0, 1) if "int" in element else draft.one_of(0.0, -2.0)
    return Value(draft.let(where.load(other)), shape, element)


def store(draft, value, role="out"):
    draft.line(place(draft, role, value.element, value.shape).store(value))


def operand(draft, suits=lambda value: True, rank=None):
    """A value in scope that suits, or else a tile fresh from memory."""
    return draft.pick(suits) or load(draft, draft.shape(rank))


def tile(draft):
    return operand(draft, lambda value: value.shape, draft.one_of(1, 2, 2, 3))


def partner(draft, shape, element):
    """A value of this type that broadcasts to `shape`."""
    if draft.chance(0.7) and (found := draft.pick(lambda value: broadcast(value.shape, shape) == shape)):
        return found.to(element)
    if draft.chance(0.5):
        shape = tuple(1 if draft.chance(0.4) else size for size in shape)[draft.one_of(0, 0, 1) :]
    return load(draft, shape, element)
