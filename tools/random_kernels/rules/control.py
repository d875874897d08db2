"""Loops, branches, early returns and calls."""

from tools.random_kernels.addressing import Place, load, operand, partner, place, region, store, tile
from tools.random_kernels.draft import MAX_TRIPS, Value, spelled
from tools.random_kernels.rules import arithmetic, memory, movement, reductions

CARRIED = 100  # bounds a float that a loop or a branch changes
MAX_DEPTH = 2

FIRST_IF = """
@triton.jit
def first_if(condition, a, b):
    if condition:
        return a
    return b
"""
SWAPPED_TOTALS = """
@triton.jit
def swapped_totals(a, b):
    return b + tl.sum(a), a + tl.max(b)
"""
COUNT_DOWN = """
@triton.jit(noinline=True)
def count_down(out, n):
    steps = 0
    while n > 1:
        n = n // 2
        steps += 1
    tl.store(out, n + steps)
    return steps
"""


def statements(draft, count):
    rules = arithmetic.RULES | movement.RULES | reductions.RULES | memory.RULES | CALLS
    rules |= BLOCKS if draft.depth < MAX_DEPTH else {}
    rules |= {early_return: 1.5} if draft.depth == 0 else {}
    for _ in range(count):
        draft.weighted(rules)(draft)


def store_unused(draft, keeping=()):
    for value in [each for each in draft.unused if each not in keeping]:
        draft.unused.remove(value)
        store(draft, value)


def _integer(draft):
    """A scalar that differs between programs, trips or inputs."""
    if draft.chance(0.3):
        return f"({draft.one_of('pid', *draft.counters)} + {draft.random.randint(0, 3)})"
    a = (draft.pick() or load(draft, (), "int32")).to("int32")
    return f"tl.sum({a})" if a.shape else a.text


def _condition(draft):
    return f"({_integer(draft)} & {draft.one_of(1, 2, 3)}) {draft.one_of('==', '!=')} 0"


def _variables(draft):
    """Values under names that a block may assign to. Often two are alike, so that they can change places."""
    first = operand(draft).numeric()
    twin = [partner(draft, first.shape, first.element).spread(first.shape)] if draft.chance(0.5) else []
    twin = [each.changed(f"(-{each})") for each in twin]  # it may be `first` itself, and then a swap would show nothing
    values = [first, *twin, *([operand(draft).numeric()] if draft.chance(0.3) else [])]
    return [each.changed(draft.let(each.within(CARRIED), "c"), bound=CARRIED) for each in values]


def _body(draft, variables):
    outer = list(draft.values)
    draft.values += variables
    statements(draft, draft.one_of(0, 1, 1, 2, 3))
    new = [arithmetic.combined(draft, v, partner(draft, v.shape, v.element)).within(CARRIED) for v in variables]
    store_unused(draft, keeping=outer)
    if len(variables) > 1 and variables[0].changed("") == variables[1].changed("") and draft.chance(0.6):
        new[:2] = variables[1], draft.one_of(variables[0], new[0])
    draft.line(f"{', '.join(map(str, variables))} = {', '.join(map(str, new))}")


def _trips(draft):
    trips = draft.weighted({0: 1, 1: 1, 2: 4, MAX_TRIPS: 4})
    return draft.number(trips) if draft.chance(0.7) else draft.let(f"{_integer(draft)} & {MAX_TRIPS}")


def for_loop(draft):
    variables, trips, counter = _variables(draft), _trips(draft), draft.name("i")
    wide = f"tl.cast({trips}, tl.int64)"
    ranges = {f"range({trips})": 5, f"range({wide})": 1, f"range({trips} - 1, -1, -1)": 1, "tl.static_range(2)": 0.5}
    ranges |= {f"range(0, {trips}, {draft.number(2)})": 1, f"tl.range(pid, {trips}, num_stages=2)": 1}
    walking = _walking_pointers(draft, variables[0]) if draft.chance(0.5) else None
    with draft.block(f"for {counter} in {draft.weighted(ranges)}:", counter):
        if walking:
            walking()
        _body(draft, variables)
    for each in variables:
        draft.offer(each)


def _walking_pointers(draft, like):
    """Gives what a loop's body does with them: load, store, and move on."""
    step = draft.one_of(1, 16, 40)
    source = place(draft, "whole", like.element, like.shape, slack=step * MAX_TRIPS)
    source = Place(draft.let(source.pointers, "p"), source.mask)
    log = draft.let(region(draft, "out", "int32", MAX_TRIPS), "p")

    def body():
        draft.keep(Value(source.load(), like.shape, like.element))
        draft.line(f"{source.pointers} += {draft.number(step)}")
        draft.line(f"tl.store({log}, {_integer(draft)})")
        draft.line(f"{log} += 1")

    return body


def while_loop(draft):
    variables, trips, counter = _variables(draft), _trips(draft), draft.let("0", "i")
    condition = f"{counter} < {trips}"
    if variables[0].shape and draft.chance(0.4):
        condition = f"({condition}) & (tl.max({variables[0]}) != 2)"
    with draft.block(f"while {condition}:", counter):
        _body(draft, variables)
        draft.line(f"{counter} += 1")
    for each in variables:
        draft.offer(each)


def branch(draft):
    variables = _variables(draft)
    for heading in [f"if {_condition(draft)}:", "else:"][: draft.one_of(1, 2)]:
        with draft.block(heading):
            _body(draft, variables)
    for each in variables:
        draft.offer(each)


def early_return(draft):
    condition = f"pid == {draft.number(1)}" if draft.chance(0.5) else f"({_integer(draft)} & 7) == 1"
    with draft.block(f"if {condition}:"):
        outer = list(draft.unused)
        store(draft, operand(draft))
        draft.line("return")
        draft.unused = outer


def call_with_return(draft):
    a = operand(draft)
    b = partner(draft, a.shape, a.element).spread(a.shape)
    text = f"{draft.calls('first_if', FIRST_IF)}({_condition(draft)}, {a}, {b})"
    draft.keep(a.changed(text, bound=max(a.bound, b.bound)))


def call_with_reduction(draft):
    a = tile(draft).to(draft.one_of("int32", "int64"))
    b = partner(draft, a.shape, a.element).spread(a.shape)
    pair = draft.let(f"{draft.calls('swapped_totals', SWAPPED_TOTALS)}({a}, {b})")
    draft.keep(a.changed(f"({pair}[0] - {pair}[1] * 3).to({spelled(a.element)})"))


def call_not_inlined(draft):
    arguments = f"{region(draft, 'out', 'int32', 1)}, {_integer(draft)}"
    draft.keep(Value(f"{draft.calls('count_down', COUNT_DOWN)}({arguments})", (), "int32"))


BLOCKS = {for_loop: 5, while_loop: 2, branch: 3}
CALLS = {call_with_return: 1, call_with_reduction: 0.6, call_not_inlined: 0.5}
