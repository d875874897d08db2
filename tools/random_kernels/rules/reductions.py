"""Reductions, scans, histograms and dots."""

from tools.random_kernels.addressing import load, partner, tile
from tools.random_kernels.draft import EXACT, FP8, Value, spelled

# A reduction's function must be commutative as well as associative. A scan's need not be.
SUM_AND_MAX = """
@triton.jit
def sum_and_max(total, top, other_total, other_top):
    return total + other_total, tl.maximum(top, other_top).to(top.dtype)
"""
LEAST_WITH_COUNT = """
@triton.jit
def least_with_count(a, m, b, n):
    return tl.where(a < b, a, b), tl.where(a == b, m + n, tl.where(a < b, m, n))
"""
LARGER_BY_BRANCH = """
@triton.jit
def larger_by_branch(a, b):
    if a < b:
        a = b
    return a
"""
EITHER_TRUE = """
@triton.jit
def either_true(a, b):
    return a | b
"""
COMPOSE = """
@triton.jit
def compose(scale, shift, next_scale, next_shift):
    return scale * next_scale, shift * next_scale + next_shift
"""
LAST_POSITIVE = """
@triton.jit
def last_positive(a, b):
    return tl.where(b > 0, b, a)
"""


def _summable(value, count):
    if not value.is_float:
        return value
    value = value if count * 4 <= EXACT[value.element] else value.to("fp32")
    value = value.within(EXACT[value.element] // count)
    return value.changed(value.text, bound=value.bound * count)


def _axis(draft, value):
    """A reduction's last arguments, the shape that it gives, and how many elements it combines."""
    axis, keep = draft.random.randrange(len(value.shape)), draft.chance(0.4)
    shape = (*value.shape[:axis], *([1] if keep else []), *value.shape[axis + 1 :])
    return f"axis={axis}, keep_dims={keep}", shape, value.shape[axis]


def _keep_both(draft, text, first, second):
    first, second = first.changed(draft.name("v")), second.changed(draft.name("v"))
    draft.line(f"{first}, {second} = {text}")
    draft.offer(first)
    draft.offer(second)


def reduce(draft):
    a = tile(draft).numeric()
    along, shape, count = ("axis=None", (), a.size) if draft.chance(0.15) else _axis(draft, a)
    name = draft.weighted({"sum": 5, "max": 2, "min": 1, "xor_sum": 0 if a.is_float else 1})
    a = _summable(a, count) if name == "sum" else a
    draft.keep(a.changed(f"tl.{name}({a}, {along}).to({spelled(a.element)})", shape=shape))


def position_of_extreme(draft):
    a = tile(draft).numeric()
    along, shape, _ = _axis(draft, a)
    draft.keep(Value(f"tl.{draft.one_of('argmax', 'argmin')}({a}, {along})", shape, "int32"))


def reduce_with_function(draft):
    a = tile(draft).numeric()
    along, shape, count = _axis(draft, a)
    if a.size <= 128 and draft.chance(0.3):  # the interpreter takes a branch one element at a time
        function = draft.calls("larger_by_branch", LARGER_BY_BRANCH)
    elif draft.chance(0.2):
        a, function = a.changed(f"({a} == 3)", element="int1"), draft.calls("either_true", EITHER_TRUE)
    else:
        b = partner(draft, a.shape, draft.element()).numeric().spread(a.shape)
        if draft.chance(0.5):
            a, function = _summable(a, count), draft.calls("sum_and_max", SUM_AND_MAX)
        else:
            b, function = _summable(b, count), draft.calls("least_with_count", LEAST_WITH_COUNT)
        text = f"tl.reduce(({a}, {b}), combine_fn={function}, {along})"
        return _keep_both(draft, text, a.changed("", shape=shape), b.changed("", shape=shape))
    draft.keep(a.changed(f"tl.reduce({a}, combine_fn={function}, {along})", shape=shape))


def scan(draft):
    a = tile(draft).numeric()
    axis = draft.random.randrange(len(a.shape))
    along, form = f"axis={axis}, reverse={draft.chance(0.3)}", draft.weighted({"sum": 3, "last": 1, "pair": 2})
    if form == "sum":
        a = _summable(a, a.shape[axis])
        draft.keep(a.changed(f"tl.cumsum({a}, {along}).to({spelled(a.element)})"))
    elif form == "last":
        function = draft.calls("last_positive", LAST_POSITIVE)
        draft.keep(a.changed(f"tl.associative_scan({a}, combine_fn={function}, {along})"))
    elif a.is_float:
        b, function = partner(draft, a.shape, "int32").spread(a.shape), draft.calls("sum_and_max", SUM_AND_MAX)
        _keep_both(draft, f"tl.associative_scan(({b}, {a}), combine_fn={function}, {along})", b, a)
    else:
        b, function = partner(draft, a.shape, a.element).spread(a.shape), draft.calls("compose", COMPOSE)
        _keep_both(draft, f"tl.associative_scan(({a} | 1, {b}), combine_fn={function}, {along})", a, b)


def histogram(draft):
    a, bins = tile(draft).to("int32"), draft.weighted({2: 2, 8: 2, 32: 2, 256: 2, 2048: 0.5})
    flat = draft.let(f"tl.reshape({a}, [{a.size}])")
    draft.keep(
        Value(f"tl.histogram({flat} & {bins - 1}, {bins}, {draft.one_of(None, f'{flat} % 3 != 0')})", (bins,), "int32")
    )


def dot(draft):
    element = draft.weighted({"fp32": 4, "fp16": 4, "bf16": 3, "int8": 1, "fp8e4nv": 0.5, "fp8e5": 0.5})
    sizes = {1: 0.5, 4: 0.5, 8: 2, 16: 8, 32: 4, 64: 1.5, 128: 1 if draft.bits > 11 else 0}
    a = draft.pick(lambda v: len(v.shape) in (2, 3) and 16 <= v.shape[-1] <= 128 and v.size <= 16 * v.shape[-1] ** 2)
    if not a or a.size // a.shape[-1] > 256:
        batch = (draft.one_of(1, 2, 4),) if draft.chance(0.15) else ()
        a = load(draft, (*batch, draft.weighted(sizes), draft.weighted({16: 4, 32: 3, 64: 1})), element)
    *batch, rows, depth = a.shape
    if depth < 32 and element in ("int8", *FP8):  # CUDA's least depth for them
        element = "fp16"
    columns = draft.weighted(sizes)
    if draft.chance(0.3):
        b = load(draft, (*batch, columns, depth), element)
        b = b.changed(f"tl.permute({b}, {[0, 2, 1] if batch else [1, 0]})")
    else:
        b = partner(draft, (*batch, depth, columns), element).spread((*batch, depth, columns))
    total = "int32" if element == "int8" else "fp16" if element == "fp16" and draft.chance(0.2) else "fp32"
    a, b = (each.to(element).within(3 if total == "fp16" else 64) for each in (a, b))
    shape = (*batch, rows, columns)
    start = partner(draft, shape, total).within(64).spread(shape) if draft.chance(0.5) else None
    precision = draft.one_of(None, "ieee", "tf32", "tf32x3") if element == "fp32" else None
    text = f"tl.dot({a}, {b}, {start}, {precision!r}, out_dtype={spelled(total)})"
    draft.keep(Value(text, shape, total, bound=a.bound * b.bound * depth + 64))


RULES = {reduce: 11, position_of_extreme: 2, reduce_with_function: 3, scan: 4, histogram: 1, dot: 5}
