"""The functions of libdevice that Metal has, or that library.metal and float64.metal supply."""

from collections.abc import Iterator
from typing import NamedTuple

from triton_apple.emit import float64
from triton_apple.ir.nodes import Op, Type, element_bits
from triton_apple.shader import Unsupported


class Function(NamedTuple):
    template: str
    takes: str = "f"  # a letter for each argument: see `letter_of`
    gives: str = "f"  # f for the first argument's type, b for an i32 that is a truth value, or a type such as u32


def letter_of(element: str) -> str:
    """i and l are integers of 32 and 64 bits, d is float64, and f is any other float."""
    return {"i32": "i", "i64": "l", "f64": "d"}.get(element, "f" if Type(element).is_float else "?")


def _calls(prefix: str, names: str, count: int = 1) -> dict[str, Function]:
    arguments = ", ".join(f"{{{i}:f}}" for i in range(count))
    return {name: Function(f"{prefix}{name}({arguments})", "f" * count) for name in names.split()}


NEXT_AFTER = Function("", "ff")  # whose template depends on the type: see `next_after`
FLOAT_FUNCTIONS = {
    "nextafter": NEXT_AFTER,
    **_calls("", "ceil floor rint round trunc"),
    **_calls("", "copysign", 2),
    **_calls("", "fma", 3),
    **_calls("precise::", "acos acosh asin asinh atan atanh cos cosh cospi exp exp10 exp2 log log10 log2"),
    **_calls("precise::", "sin sinh sinpi sqrt tan"),
    **_calls("precise::", "atan2 fmod", 2),
    **_calls("tt_", "cbrt erf erfc erfcx erfinv expm1 lgamma log1p rsqrt tanh"),
    **_calls("tt_", "hypot pow", 2),
    "abs": Function("tt_abs({0:f})"),
    "fast_exp": Function("precise::exp2({0:f} * 1.44269504f)"),  # Metal compiles its two exp2 to the same code
    "fast_log": Function("tt_fast_log2({0:f}) * 0.693147181f"),
    "fast_log2": Function("tt_fast_log2({0:f})"),
    "fast_log10": Function("tt_fast_log2({0:f}) * 0.301029996f"),
    "nearbyint": Function("rint({0:f})"),
    "normcdf": Function("0.5f * tt_erfc(-0.707106781f * {0:f})"),
    "rcbrt": Function("1.0f / tt_cbrt({0:f})"),
    "saturate": Function("fmin(fmax({0:f}, 0.0f), 1.0f)"),
    "fdim": Function("tt_maximum({0:f} - {1:f}, 0.0f)", "ff"),
    "divide": Function("{0:f} / {1:f}", "ff"),
    "add_rn": Function("{0:f} + {1:f}", "ff"),
    "sub_rn": Function("{0:f} - {1:f}", "ff"),
    "mul_rn": Function("{0:f} * {1:f}", "ff"),
    "div_rn": Function("precise::divide({0:f}, {1:f})", "ff"),
    "rcp_rn": Function("precise::divide(1.0f, {0:f})"),
    "sqrt_rn": Function("precise::sqrt({0:f})"),
    "fma_rn": Function("fma({0:f}, {1:f}, {2:f})", "fff"),
    "powi": Function("tt_pow({0:f}, (float){1})", "fi"),
    "ldexp": Function("ldexp({0:f}, {1})", "fi"),
    "scalbn": Function("ldexp({0:f}, {1})", "fi"),
    "isnan": Function("isnan({0:f})", gives="b"),
    "isinf": Function("isinf({0:f})", gives="b"),
    "finite": Function("isfinite({0:f})", gives="b"),
    "signbit": Function("signbit({0:f})", gives="i32"),
    "ilogb": Function("tt_ilogb({0:f})", gives="i32"),
    "llrint": Function("tt_to_long(rint({0:f}))", gives="i64"),
    "llround": Function("tt_to_long(round({0:f}))", gives="i64"),
}
# A name that starts with "u" is for unsigned arguments, and one that ends with "ll" for 64 bits.
INTEGER_FUNCTIONS = {
    "absi": Function("{0} < 0 ? 0 - {0:u} : {0:u}", "i"),
    "absll": Function("{0} < 0 ? 0 - {0:u} : {0:u}", "l"),
    "uabs": Function("{0}", "i"),
    "uabsll": Function("{0}", "l"),
    "clz": Function("clz({0:u})", "i", "i32"),
    "clzll": Function("tt_clz_long({0:u})", "l", "i32"),
    "popc": Function("popcount({0:u})", "i", "i32"),
    "popcll": Function("popcount((uint){0}) + popcount((uint)({0:u} >> 32))", "l", "i32"),
    "ffs": Function("{0} == 0 ? 0 : ctz({0:u}) + 1", "i", "i32"),
    "ffsll": Function("64 - tt_clz_long({0:u} & (0 - {0:u}))", "l", "i32"),
    "brev": Function("reverse_bits({0:u})", "i"),
    "brevll": Function("tt_reverse_long({0:u})", "l"),
    "byte_perm": Function("tt_byte_perm({0:u}, {1:u}, {2:u})", "iii"),
    "mulhi": Function("mulhi({0}, {1})", "ii"),
    "umulhi": Function("mulhi({0:u}, {1:u})", "ii"),
    "mulhill": Function("tt_mulhi_signed_long({0}, {1})", "ll"),
    "umulhill": Function("tt_mulhi_long({0:u}, {1:u})", "ll"),
    "mul24": Function("(uint)((int)({0:u} << 8) >> 8) * (uint)((int)({1:u} << 8) >> 8)", "ii"),
    "umul24": Function("({0:u} & 0xffffffu) * ({1:u} & 0xffffffu)", "ii"),
    "sad": Function("({0} > {1} ? {0:u} - {1:u} : {1:u} - {0:u}) + {2:u}", "iii"),
    "usad": Function("({0:u} > {1:u} ? {0:u} - {1:u} : {1:u} - {0:u}) + {2:u}", "iii"),
    "hadd": Function("((long){0} + {1}) >> 1", "ii"),
    "uhadd": Function("((ulong){0:u} + {1:u}) >> 1", "ii"),
    "rhadd": Function("((long){0} + {1} + 1) >> 1", "ii"),
    "urhadd": Function("((ulong){0:u} + {1:u} + 1) >> 1", "ii"),
}
# A name that ends with "d" is for float64.
FLOAT64_FUNCTIONS = {
    **{
        f"{name}d": Function(f"tt_f64_{name}({{0}})", "d") for name in ("abs", "ceil", "floor", "rint", "sqrt", "trunc")
    },
    "nearbyintd": Function("tt_f64_rint({0})", "d"),
    "sqrt_rnd": Function("tt_f64_sqrt({0})", "d"),
    "add_rnd": Function("tt_f64_add({0}, {1})", "dd"),
    "sub_rnd": Function("tt_f64_subtract({0}, {1})", "dd"),
    "mul_rnd": Function("tt_f64_multiply({0}, {1})", "dd"),
    "div_rnd": Function("tt_f64_divide({0}, {1})", "dd"),
    "fmodd": Function("tt_f64_fmod({0}, {1})", "dd"),
    "copysignd": Function("tt_f64_abs({0}) | tt_f64_sign({1})", "dd"),
    "nextafterd": Function("tt_nextafter({0}, {1}, 0x8000000000000000ul, tt_f64_infinity())", "dd"),
    "isnand": Function("tt_f64_isnan({0})", "d", "b"),
    "isinfd": Function("tt_f64_isinf({0})", "d", "b"),
    "isfinited": Function("tt_f64_abs({0}) < tt_f64_infinity()", "d", "b"),
    "signbitd": Function("{0} >> 63", "d", "i32"),
}
# libdevice's word for each integer type: that type, and its name in Metal.
INTEGERS = {"int": ("i32", "int"), "uint": ("u32", "uint"), "ll": ("i64", "long"), "ull": ("u64", "ulong")}
ROUNDINGS = {"rn": "rint", "rz": "trunc", "rd": "floor", "ru": "ceil"}


def _conversions() -> Iterator[tuple[str, Function]]:
    for word, (gives, kind) in INTEGERS.items():
        element, is_signed = f"i{gives[1:]}", gives[0] == "i"
        given, takes = "{0:s}" if is_signed else "{0:u}", letter_of(element)
        yield f"{word}2float_rn", Function(f"(float){given}", takes, "f32")
        yield f"{word}2double_rn", Function(f"tt_f64_from_{'long' if is_signed else 'ulong'}({given})", takes, "f64")
        for mode, rounded in ROUNDINGS.items():
            yield f"float2{word}_{mode}", Function(f"tt_to_{kind}({rounded}({{0:f}}))", "f", gives)
            from_double = float64.to_integer(f"tt_f64_{rounded}({{0}})", element, is_signed)
            yield f"double2{word}_{mode}", Function(from_double, "d", gives)


BITCASTS = {
    "float_as_int": Function("as_type<int>({0:f})", gives="i32"),
    "float_as_uint": Function("as_type<int>({0:f})", gives="u32"),
    "int_as_float": Function("as_type<float>({0})", "i", "f32"),
    "uint_as_float": Function("as_type<float>({0})", "i", "f32"),
    "double_as_longlong": Function("{0}", "d", "i64"),
    "longlong_as_double": Function("{0:u}", "l", "f64"),
    "double2hiint": Function("{0} >> 32", "d", "i32"),
    "double2loint": Function("{0}", "d", "i32"),
    "hiloint2double": Function("((ulong){0:u} << 32) | {1:u}", "ii", "f64"),
}
FUNCTIONS = FLOAT_FUNCTIONS | INTEGER_FUNCTIONS | FLOAT64_FUNCTIONS | BITCASTS | dict(_conversions())
# NVIDIA's symbols for the same, where they are not the name and an "f". Kernels reach them through tl.extra.cuda.
ALIASES = {
    "fabs": "abs",
    "llabs": "abs",
    "mul64hi": "mulhi",
    "umul64hi": "umulhi",
    "fdivide": "divide",
    "fmaf_rn": "fma_rn",
    **{f"{kind}{name}_rn": f"{name}_rn" for kind in "fd" for name in ("add", "sub", "mul", "div", "rcp", "sqrt")},
}
INFINITY_BITS = {"f16": 0x7C00, "bf16": 0x7F80, "f32": 0x7F800000}


def find(symbol: str, takes: str) -> Function | None:
    """A `fast_` function that has no row of its own is served by the precise one."""
    names = symbol.removeprefix("__nv_"), symbol.removeprefix("__nv_").removeprefix("fast_")
    stems = [ALIASES.get(stem, stem) for name in names for stem in (name, name.removesuffix("f"))]
    candidates = (FUNCTIONS.get(stem + suffix) for stem in stems for suffix in ("", "i", "ll", "d"))
    return next((each for each in candidates if each and each.takes == takes), None)


def function_for(op: Op) -> Function:
    symbol = op.attributes["symbol"]
    takes = "".join(letter_of(value.type.element) for value in op.operands)
    if function := find(symbol, takes):
        return function
    types = ", ".join(value.type.element for value in op.operands)
    what = f"the library function {symbol}({types}) is not available on Metal"
    fix = float64.FIX if "d" in takes else "write it with the functions of triton.language"
    raise Unsupported(what, fix, op.location)


def next_after(op: Op) -> str:
    """A template for the result's bits. A step in float32 would be rounded away in any narrower type."""
    start, target = (each.type.element for each in op.operands)
    if start not in INFINITY_BITS or (start != target and start != "f32"):
        what = f"the library function nextafter({start}, {target}) is not available on Metal"
        raise Unsupported(what, "give both arguments the same type, of 16 bits or more", op.location)
    target_bits = "{1:u}" if start == target else "as_type<uint>({1:f})"
    return f"tt_nextafter({{0:u}}, {target_bits}, {1 << element_bits(start) - 1:#x}ul, {INFINITY_BITS[start]:#x}ul)"
