"""Memory that is addressed by data, read back, or shared between threads and programs."""

from tools.random_kernels.addressing import Place, index, load, operand, partner, place, region, store, tile
from tools.random_kernels.draft import Value, spelled
from tools.random_kernels.rules.arithmetic import combined, comparison

STATE = 128  # bounds a float that is changed in place, however often its loops run


def _row_major(shape):
    terms, stride = [], 1
    for axis in reversed(range(len(shape))):
        terms.insert(0, f"{index(shape, axis)} * {stride}")
        stride *= shape[axis]
    return f"({' + '.join(terms)})"


def plain_load(draft):
    draft.offer(load(draft))


def plain_store(draft):
    store(draft, operand(draft))


def lookup(draft):
    at, element = operand(draft).to(draft.one_of("int32", "int64", "int16", "uint8")), draft.element()
    mask = comparison(draft, at.shape).text if draft.chance(0.4) else None
    where = Place(f"{region(draft, 'whole', element, 64)} + ({at} & 63)", mask)
    draft.keep(Value(where.load(1 if "int" in element else 1.0), at.shape, element))


def scatter(draft):
    a = tile(draft)
    at = f"({_row_major(a.shape)} * {draft.number(draft.one_of(3, 5, 33))} + 1) % {a.size}"
    mask = comparison(draft, a.shape).text if draft.chance(0.4) else None
    draft.line(Place(f"{region(draft, 'out', a.element, a.size)} + {at}", mask).store(a))


def either_pointer(draft):
    shape, element = draft.shape(draft.one_of(1, 2)), draft.one_of("fp32", "int32", "fp16")
    size = Value("", shape, element).size
    a, b = (f"{region(draft, 'whole', element, size)} + {_row_major(shape)}" for _ in range(2))
    draft.keep(Value(f"tl.load(tl.where({comparison(draft, shape)}, {a}, {b}))", shape, element))


def other_pointer_type(draft):
    shape, element = draft.shape(1, min(draft.bits, 10)), draft.one_of("int8", "uint16", "int32")
    pointer = f"({region(draft, 'whole', 'int64', shape[0])}).to(tl.pointer_type({spelled(element)}))"
    draft.keep(Value(f"tl.load({pointer} + {index(shape, 0)})", shape, element))


def in_place(draft):
    """The old value stays in use after its memory has changed."""
    a = operand(draft).numeric()
    where = place(draft, "state", a.element, a.shape)
    where = Place(draft.let(where.pointers, "p"), where.mask)
    old = draft.offer(a.changed(draft.let(where.load()), bound=STATE))
    draft.line(where.store(combined(draft, old, a).within(STATE)))
    if draft.chance(0.5):
        draft.keep(old.changed(where.load()))


def through_memory(draft):
    """Threads read what others stored, perhaps through a second argument that is the same tensor. With or without a
    barrier, the backend keeps a program's accesses in order, as the interpreter does."""
    a = tile(draft)
    base = region(draft, "out", a.element, a.size)
    draft.line(f"tl.store({base} + {_row_major(a.shape)}, {a})")
    if draft.chance(0.3):
        draft.line("tl.debug_barrier()")
    if draft.chance(0.3):
        name, plus, offset = base.partition(" + ")
        draft.aliases[alias := draft.name("alias")] = name
        base = alias + plus + offset
    shape = draft.shape(draft.one_of(0, 1, 2), a.size.bit_length() - 1)
    draft.keep(a.changed(f"tl.load({base} + {a.size - 1}{f' - {_row_major(shape)}' if shape else ''})", shape=shape))
    if draft.chance(0.3):
        b = partner(draft, a.shape, a.element).spread(a.shape)
        draft.line(f"tl.store({base} + {a.size - 1} - {_row_major(a.shape)}, {b})")


def colliding_atomic(draft):
    """From every program, so only operations whose order does not matter, and with no result."""
    a = operand(draft).to(draft.one_of("int32", "uint32", "fp32")).within(4)
    operation = draft.one_of("add", "add", "max", "min", *(() if a.is_float else ("and", "or", "xor")))
    name, start = draft.allocate("state", a.element, 8)
    at = partner(draft, a.shape, "int32").spread(a.shape)
    mask = comparison(draft, a.shape) if draft.chance(0.4) else None
    draft.line(
        f"tl.atomic_{operation}({name} + {start} + ({at} & 7), {a}, {mask}, sem={draft.one_of(None, 'relaxed')!r})"
    )


def atomic_with_result(draft):
    a = operand(draft).to(draft.one_of("int32", "int32", "uint32", "fp32", "fp16", "bf16")).within(4)
    where = place(draft, "state", a.element, a.shape)
    operation = "add" if a.element in ("fp16", "bf16") else draft.one_of("add", "max", "xchg", "cas")
    if operation == "cas" and not (where.mask or a.is_float):
        text = f"tl.atomic_cas({where.pointers}, tl.full({list(a.shape)}, 1, {spelled(a.element)}), {a})"
    else:
        text = f"tl.atomic_{operation.replace('cas', 'min')}({where.pointers}, {a}, {where.mask})"
    draft.keep(a.changed(f"tl.where({where.mask}, {text}, {a})" if where.mask else text, bound=STATE))


def descriptor(draft):
    """Blocks that hang over the edge of their tensor."""
    element, block = draft.one_of("fp32", "fp16", "bf16", "int32"), (draft.one_of(1, 8, 16), draft.one_of(16, 32))
    rows, columns = draft.random.randint(2, 20), draft.random.randint(17, 48)

    def describe(role):
        name, start = draft.allocate(role, element, 4 * rows * 48 + 16)
        start += -next(each.offset for each in draft.buffers if each.name == name) % 16
        shape = f"[{draft.number(rows)}, {draft.number(columns)}]"
        base = f"{name} + {start} + pid * {rows * 48}"
        return draft.let(f"tl.make_tensor_descriptor({base}, {shape}, [48, 1], {list(block)})", "d")

    a = draft.keep(Value(f"{describe('whole')}.load([{draft.one_of(0, 1)}, 16])", block, element))
    draft.line(f"{describe('out')}.store([{draft.one_of(0, 1)}, {draft.one_of(0, 16)}], {a})")


RULES = {
    plain_load: 3,
    plain_store: 2,
    lookup: 2,
    scatter: 1.5,
    either_pointer: 0.5,
    other_pointer_type: 0.4,
    in_place: 2.5,
    through_memory: 2.5,
    colliding_atomic: 1.5,
    atomic_with_result: 1.5,
    descriptor: 0.6,
}
