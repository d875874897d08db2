"""The functions of libdevice that Metal has, or that library.metal supplies."""

from typing import NamedTuple

from triton_apple.ir.nodes import Op, element_bits
from triton_apple.shader import Unsupported


class Function(NamedTuple):
    template: str
    takes: str = "f"  # for each argument: f is any float, and i a 32-bit integer
    gives: str = "f"  # as the first argument, i32, i64, or b for an i32 that is a truth value


def _calls(prefix: str, names: str, count: int = 1) -> dict[str, Function]:
    arguments = ", ".join(f"{{{i}:f}}" for i in range(count))
    return {name: Function(f"{prefix}{name}({arguments})", "f" * count) for name in names.split()}


FUNCTIONS = {
    **_calls("", "ceil floor rint round trunc"),
    **_calls("", "copysign", 2),
    **_calls("", "fma", 3),
    **_calls("precise::", "acos acosh asin asinh atan atanh cos cosh cospi exp exp10 exp2 log log10 log2"),
    **_calls("precise::", "rsqrt sin sinh sinpi sqrt tan tanh"),
    **_calls("precise::", "atan2 fmod", 2),
    **_calls("tt_", "cbrt erf erfc erfcx erfinv expm1 lgamma log1p"),
    **_calls("tt_", "hypot pow", 2),
    "nextafter": Function("", "ff"),  # whose template depends on the type: see `next_after`
    "abs": Function("tt_abs({0:f})"),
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
    "llrint": Function("tt_to_long(rint({0:f}))", gives="i64"),
    "llround": Function("tt_to_long(round({0:f}))", gives="i64"),
    "float2int_rn": Function("tt_to_int(rint({0:f}))", gives="i32"),
    "float2int_rz": Function("tt_to_int({0:f})", gives="i32"),
    "float2int_rd": Function("tt_to_int(floor({0:f}))", gives="i32"),
    "float2int_ru": Function("tt_to_int(ceil({0:f}))", gives="i32"),
    "float_as_int": Function("as_type<int>({0:f})", gives="i32"),
    "float_as_uint": Function("as_type<int>({0:f})", gives="i32"),
    "int_as_float": Function("as_type<float>({0})", "i", "f32"),
    "uint_as_float": Function("as_type<float>({0})", "i", "f32"),
    "absi": Function("{0} < 0 ? 0 - {0:u} : {0:u}", "i"),
    "clz": Function("clz({0:u})", "i"),
    "popc": Function("popcount({0:u})", "i"),
    "ffs": Function("{0} == 0 ? 0 : ctz({0:u}) + 1", "i"),
}
# NVIDIA's symbols for the same, where they are not the name and an "f". Kernels reach them through tl.extra.cuda.
ALIASES = {
    "fabs": "abs",
    "fdivide": "divide",
    "fmaf_rn": "fma_rn",
    **{f"f{name}_rn": f"{name}_rn" for name in ("add", "sub", "mul", "div", "rcp", "sqrt")},
}
INFINITY_BITS = {"f16": 0x7C00, "bf16": 0x7F80, "f32": 0x7F800000}


def find(symbol: str, takes: str) -> Function | None:
    """A `fast_` function is served by the precise one."""
    name = symbol.removeprefix("__nv_").removeprefix("fast_")
    stems = [ALIASES.get(stem, stem) for stem in (name, name.removesuffix("f"))]
    candidates = (FUNCTIONS.get(stem + suffix) for stem in stems for suffix in ("", "i"))
    return next((each for each in candidates if each and each.takes == takes), None)


def function_for(op: Op) -> Function:
    symbol = op.attributes["symbol"]
    takes = "".join("f" if v.type.is_float else "i" if v.type.element == "i32" else "?" for v in op.operands)
    if function := find(symbol, takes):
        return function
    types = ", ".join(value.type.element for value in op.operands)
    what = f"the library function {symbol}({types}) is not available on Metal"
    raise Unsupported(what, "write it with the functions of triton.language", op.location)


def next_after(op: Op) -> str:
    """A template for the result's bits. A step in float32 would be rounded away in any narrower type."""
    start, target = (each.type.element for each in op.operands)
    if start not in INFINITY_BITS or (start != target and start != "f32"):
        what = f"the library function nextafter({start}, {target}) is not available on Metal"
        raise Unsupported(what, "give both arguments the same type, of 16 bits or more", op.location)
    target_bits = "{1:u}" if start == target else "as_type<uint>({1:f})"
    return f"tt_nextafter({{0:u}}, {target_bits}, {1 << element_bits(start) - 1:#x}ul, {INFINITY_BITS[start]:#x}ul)"
