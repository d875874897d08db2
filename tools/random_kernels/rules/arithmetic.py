"""Elementwise operations."""

from tools.random_kernels.addressing import index, load, operand, partner, store
from tools.random_kernels.draft import EXACT, INTEGERS, Value, broadcast, spelled


def combined(draft, a, b):
    """Some operation on two values of one type."""
    a, b = a.numeric(), b.numeric()
    result = a.changed("", shape=broadcast(a.shape, b.shape))
    if not a.is_float:
        return result.changed(_on_integers(draft, a, b))
    limit, form = EXACT[a.element], draft.weighted({"+": 4, "-": 3, "*": 3, "fma": 1, "%": 0.5, "min": 1, "max": 1})
    if form in ("min", "max"):
        return result.changed(f"tl.{form}imum({a}, {b}).to({spelled(a.element)})", bound=max(a.bound, b.bound))
    if form == "%":
        return result.changed(f"({a} % (tl.abs({b.within(8)}) + 2)).to({spelled(a.element)})", bound=10)
    if form in ("+", "-"):
        a, b = a.within(limit // 2), b.within(limit // 2)
        return result.changed(f"({a} {form} {b})", bound=a.bound + b.bound)
    a, b = (each.within(int(limit**0.5) - 1) for each in (a, b))
    text = f"({a} * {b})" if form == "*" else f"tl.fma({a.spread(result.shape)}, {b.spread(result.shape)}, {a})"
    return result.changed(text, bound=a.bound * (b.bound + 1))


def _on_integers(draft, a, b):
    bits = int(a.element.partition("int")[2])
    divisor = f"(({b} & 7) {'- 9' if a.element[0] == 'i' and draft.chance(0.4) else '+ 1'})"
    forms = {f"({a} {operator} {b})": weight for operator, weight in zip("+-*^&|", (4, 3, 2, 2, 1, 1), strict=True)}
    forms |= {f"({a} {operator} {divisor})": 1 for operator in ("//", "%")}
    forms |= {f"({a} {operator} ({b} & {bits - 1}))": 1 for operator in ("<<", ">>")}
    forms |= {f"tl.{function}({a}, {b})": 1 for function in ("minimum", "maximum")}
    if a.element in ("uint32", "uint64") and a.shape == b.shape:
        forms[f"tl.umulhi({a}, {b})"] = 4
    return draft.weighted(forms)


def binary(draft):
    a = operand(draft).numeric()
    wider = tuple(draft.one_of(2, 4, 8) if size == 1 else size for size in a.shape)
    shape = wider if Value("", wider, "").size <= 1 << draft.bits else a.shape
    pair = [a, partner(draft, shape, a.element)]
    draft.random.shuffle(pair)
    draft.keep(combined(draft, *pair))


def unary(draft):
    a = operand(draft).numeric()
    if a.is_float:
        a = a.within(EXACT[a.element] // 4)
        forms = (f"(-{a})", f"tl.abs({a})", f"({a} * 2 - 1)", f"tl.clamp({a}, -2.0, 3.0).to({spelled(a.element)})")
    else:
        forms = (f"(-{a})", f"tl.abs({a})", f"(~{a})", f"({a} * 5 + 3)", f"({a} // 3)", f"({a} % 16)", f"({a} >> 2)")
    draft.keep(a.changed(draft.one_of(*forms), bound=2 * a.bound + 3))


def comparison(draft, shape):
    a = partner(draft, shape, draft.element()).numeric()
    b = partner(draft, shape, a.element) if draft.chance(0.6) else Value("1", (), a.element)
    operator = draft.one_of("<", "<=", ">", ">=", "==", "!=")
    return Value(f"({a} {operator} {b})", broadcast(a.shape, b.shape), "int1")


def logic(draft):
    a = operand(draft).to("int1")
    draft.keep(a.changed(f"({draft.one_of('', '~')}{a} {draft.one_of(*'&|^')} {comparison(draft, a.shape)})"))


def select(draft):
    a = operand(draft).numeric()
    b = partner(draft, a.shape, a.element)
    draft.keep(a.changed(f"tl.where({comparison(draft, a.shape)}, {a}, {b})", bound=max(a.bound, b.bound)))


def cast(draft):
    draft.keep(operand(draft).to(draft.element()))


def positions(draft):
    """A tile that depends on no memory, which a code generator may work out again wherever it needs it."""
    shape = draft.shape(draft.one_of(1, 2, 2, 3))
    terms = [f"{index(shape, axis)} * {draft.number(draft.random.randint(1, 40))}" for axis in range(len(shape))]
    text = f"({' + '.join(terms)} + pid){draft.one_of('', ' // 3', ' % 5', ' - 9')}"
    draft.keep(Value(text, shape, "int32"))


def constant(draft):
    shape, element = draft.shape(), draft.one_of("int32", "fp32", "fp16", "bf16", "int64", "uint8")
    fill = draft.number(draft.one_of(0, 2, 3) * (1.0 if element in EXACT else 1))
    draft.keep(Value(f"tl.full({list(shape)}, {fill}, {spelled(element)})", shape, element))


def random_bits(draft):
    offsets = operand(draft).to("int32")
    draft.keep(offsets.changed(f"tl.randint({draft.number(123)}, {offsets}, 2).to(tl.int32)"))


def rounding(draft):
    """One operation on fractions. IEEE 754 fixes its result, which is widened to show that it was rounded."""
    element = draft.one_of("fp32", "fp32", "fp16", "bf16")
    a = load(draft, None, element, "real")
    narrower = {"fp32": ("fp16", "bf16", "fp8e5", "fp8e4nv"), "fp16": ("bf16", "fp8e4nv"), "bf16": ("fp16", "fp8e5")}
    forms = {f"{a}.to({spelled(each)})": 2 for each in narrower[element]}
    forms |= {f"{a}.to({each})": 1 for each in ("tl.int32", "tl.int64", "tl.int16")}
    forms |= {f"({a} {operator} {{}})": 2 for operator in "+-*"}
    if element == "fp32":
        forms |= {f"{a}.to({spelled(each)}, fp_downcast_rounding='rtz')": 1 for each in ("fp16", "bf16")}
        forms |= {f"tl.floor({a})": 1, f"tl.ceil({a})": 1, f"tl.sqrt_rn(tl.abs({a}))": 1, f"tl.div_rn({a}, {{}})": 1}
    if "{}" in (form := draft.weighted(forms)):
        form = form.format(load(draft, a.shape, element, "real"))
    store(draft, a.changed(f"{form}.to(tl.float32)", element="fp32"))


def large_integers(draft):
    a = operand(draft).to(draft.one_of(*INTEGERS))
    store(draft, a.changed(f"{a}.to(tl.float32)", element="fp32"))


def bits(draft):
    element, integer = draft.one_of(("fp32", "int32"), ("fp32", "uint32"), ("fp16", "int16"), ("bf16", "uint16"))
    a = load(draft, None, element, "real")
    a = draft.keep(a.changed(f"{a}.to({spelled(integer)}, bitcast=True)", element=integer))
    store(draft, a.changed(f"({a} ^ 5).to({spelled(element)}, bitcast=True)", element=element))


def not_a_number(draft):
    shape, element = draft.shape(), draft.one_of("fp32", "fp32", "fp16", "bf16")
    a, b = (load(draft, shape, element, "special") for _ in range(2))
    forms = [f"({a} {operator} {b})" for operator in ("<", "<=", ">", ">=", "==", "!=", "+")]
    for propagate in ("NONE", "ALL"):
        forms += [f"tl.{each}({a}, {b}, tl.PropagateNan.{propagate})" for each in ("minimum", "maximum")]
    forms += [f"tl.clamp({a}, -1.0, 1.0, tl.PropagateNan.ALL)", f"{a}.to(tl.bfloat16)", f"{a}.to(tl.float16)"]
    store(draft, a.changed(f"{draft.one_of(*forms)}.to(tl.float32)", element="fp32"))


def function(draft):
    a = load(draft, None, "fp32", "real")
    forms = [f"tl.{name}({a} % 8.0)" for name in ("exp", "exp2", "sin", "cos", "erf", "sigmoid")]
    forms += [f"tl.{name}(tl.abs({a}) + 0.01)" for name in ("log", "log2", "sqrt", "rsqrt")]
    store(draft, a.changed(draft.one_of(*forms, f"(3.0 / {a})")), "near")


RULES = {
    binary: 16,
    unary: 3,
    logic: 2,
    select: 4,
    cast: 4,
    positions: 4,
    constant: 1,
    random_bits: 0.3,
    rounding: 2,
    large_integers: 0.5,
    bits: 0.7,
    not_a_number: 1,
    function: 1,
}
