"""Operations that move elements and leave them unchanged."""

from tools.random_kernels.addressing import load, operand, partner, tile
from tools.random_kernels.draft import MAX_RANK


def _can_grow(draft):
    return lambda value: len(value.shape) < MAX_RANK and value.size < 1 << draft.bits


def _small(draft):
    bits = draft.random.randint(0, draft.bits - 1)
    return draft.pick(_can_grow(draft)) or load(draft, draft.shape(draft.one_of(1, 1, 2), bits))


def reshape(draft):
    a = tile(draft)
    shape = draft.shape(draft.one_of(1, 2, 2, 3, 4), a.size.bit_length() - 1)
    draft.keep(a.changed(f"tl.reshape({a}, {list(shape)})", shape=shape))


def permute(draft):
    a = operand(draft, lambda value: len(value.shape) > 1, draft.one_of(2, 2, 3, 4))
    order = draft.random.sample(range(len(a.shape)), len(a.shape)) if len(a.shape) > 2 else [1, 0]
    draft.keep(a.changed(f"tl.permute({a}, {order})", shape=tuple(a.shape[axis] for axis in order)))


def new_axis(draft):
    """With a broadcast along it, now or in a later rule."""
    a = _small(draft)
    axis = draft.random.randint(0, len(a.shape))
    size = draft.one_of(1, 2, (1 << draft.bits) // a.size)
    a = a.changed(f"tl.expand_dims({a}, {axis})", shape=(*a.shape[:axis], 1, *a.shape[axis:]))
    draft.keep(a.spread((*a.shape[:axis], size, *a.shape[axis + 1 :])))


def join(draft):
    a = _small(draft)
    b = partner(draft, a.shape, a.element).spread(a.shape)
    if a.shape and draft.chance(0.3):
        text, shape = f"tl.interleave({a}, {b})", (*a.shape[:-1], a.shape[-1] * 2)
    else:
        text, shape = f"tl.join({a}, {b})", (*a.shape, 2)
    draft.keep(a.changed(text, shape=shape, bound=max(a.bound, b.bound)))


def split(draft):
    a = draft.pick(lambda value: value.size > 1) or load(draft, draft.shape(2, draft.bits))
    if a.shape[-1] != 2:
        shape = (*draft.shape(draft.one_of(1, 2), a.size.bit_length() - 2), 2)
        a = a.changed(f"tl.reshape({a}, {list(shape)})", shape=shape)
    halves = [a.changed(draft.name("v"), shape=a.shape[:-1]) for _ in range(2)]
    draft.line(f"{halves[0]}, {halves[1]} = tl.split({a})")
    for half in halves:
        draft.offer(half)


def gather(draft):
    a = tile(draft)
    axis = draft.random.randrange(len(a.shape))
    size = a.shape[axis] if draft.chance(0.5) else max(1, min(a.shape[axis] * 2, 1 << 15) >> draft.one_of(0, 2, 3))
    shape = (*a.shape[:axis], size if a.size < 1 << 15 else a.shape[axis], *a.shape[axis + 1 :])
    at = partner(draft, shape, "int32").spread(shape)
    draft.keep(a.changed(f"tl.gather({a}, {at} & {a.shape[axis] - 1}, {axis})", shape=shape))


def sort(draft):
    """Triton writes these out stage by stage, so long rows would take most of a run's time."""
    a = draft.pick(lambda value: value.shape and 2 <= value.shape[-1] <= 16 and value.size <= 1024)
    a = (a or load(draft, (*draft.shape(draft.one_of(0, 1), 3), draft.weighted({4: 4, 8: 4, 64: 1})))).numeric()
    forms = (f"tl.sort({a})", f"tl.sort({a}, descending=True)", f"tl.flip({a}, {len(a.shape) - 1})")
    draft.keep(a.changed(draft.one_of(*forms)))


RULES = {reshape: 5, permute: 6, new_axis: 7, join: 2.5, split: 2.5, gather: 2, sort: 0.7}
