"""How each element type is held in MSL. Arithmetic on a narrow float is done in `float`, and rounded once."""

import math
import struct
from typing import NamedTuple

from triton_apple.ir.nodes import FLOAT64, POINTER, element_bits
from triton_apple.shader import STORAGE, bfloat_bits


class Element(NamedTuple):
    msl: str
    bytes: int
    to_float: str = ""  # for floats of up to 32 bits
    from_float: str = ""
    toward_zero: str = ""


def _fp8(name: str, mantissa: int, bias: int, largest: int) -> Element:
    has_one_zero = "true" if name.endswith("UZ") else "false"
    form = f"{mantissa}, {bias}, {largest}, {has_one_zero}"
    nearest, toward_zero = (f"tt_to_fp8({{}}, {form}, {to_nearest})" for to_nearest in ("true", "false"))
    return Element(STORAGE[name], 1, f"tt_from_fp8({{}}, {form})", nearest, toward_zero)


ELEMENTS = {
    "i1": Element("bool", 1),
    "i8": Element("char", 1),
    "i16": Element("short", 2),
    "i32": Element("int", 4),
    "i64": Element("long", 8),
    POINTER: Element("long", 8),  # a distance in bytes: see analysis/points_to.py
    FLOAT64: Element("ulong", 8),  # its bits, which never pass through a float: see float64.py
    "f32": Element("float", 4, "{}", "{}", "{}"),
    "f16": Element("half", 2, "(float){}", "(half)({})", "tt_half_toward_zero({})"),
    "bf16": Element("ushort", 2, "tt_from_bf16({})", "tt_to_bf16({})", "tt_bf16_toward_zero({})"),
    "f8E4M3FN": _fp8("f8E4M3FN", 3, 7, 0x7E),
    "f8E5M2": _fp8("f8E5M2", 2, 15, 0x7B),
    "f8E4M3FNUZ": _fp8("f8E4M3FNUZ", 3, 8, 0x7F),
    "f8E5M2FNUZ": _fp8("f8E5M2FNUZ", 2, 16, 0x7F),
}
UNSIGNED = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong"}


def msl(element: str) -> str:
    return ELEMENTS[element].msl


def bits_of(text: str, element: str) -> str:
    """As an unsigned number of the same size."""
    held = ELEMENTS[element]
    unsigned = UNSIGNED[held.bytes]
    return f"as_type<{unsigned}>({text})" if held.msl in ("half", "float") else f"({unsigned}){text}"


def from_bits(text: str, element: str) -> str:
    held = ELEMENTS[element]
    if held.msl in ("half", "float"):
        return f"as_type<{held.msl}>(({UNSIGNED[held.bytes]})({text}))"
    return f"({held.msl})({text})"


def integer_range(element: str, is_signed: bool) -> tuple[int, int]:
    count = 1 << element_bits(element)
    return (-count // 2, count // 2 - 1) if is_signed else (0, count - 1)


def literal(value: float, element: str) -> str:
    held = ELEMENTS[element]
    if element == FLOAT64:
        bits = int.from_bytes(struct.pack("<d", value), "little") if isinstance(value, float) else value
        return f"{bits:#x}ul"
    if isinstance(value, float) and element == "bf16":  # as its bits, so that no compiler has to fold the cast
        value = bfloat_bits(value)
    if isinstance(value, float):
        return held.from_float.format(_float_literal(value))
    if element == "i1":
        return "true" if value else "false"
    if held.to_float or abs(value) >= 1 << 31:
        suffix = "ul" if held.bytes == 8 else "u"
        return from_bits(f"{value % 256**held.bytes:#x}{suffix}", element)
    number = f"({value})" if value < 0 else str(value)
    return number if element == "i32" else f"({held.msl}){number}"


def _float_literal(value: float) -> str:
    if abs(value) >= 2.0**128 - 2.0**103:  # rounds to infinity
        value = math.copysign(math.inf, value)
    packed = struct.pack("<f", value)
    (single,) = struct.unpack("<f", packed)
    if not math.isfinite(single) or 0 < abs(single) < 2.0**-126:
        return f"as_type<float>({int.from_bytes(packed, 'little'):#x}u)"
    shortest = float(f"{single:.9g}")  # nine digits tell any two float32 values apart
    text = f"{shortest!r}f"
    return f"({text})" if text.startswith("-") else text


class Operand(NamedTuple):
    """In a template, {0} is the value as it is held, {0:f} the same as a float, and {0:bits} the width of its type.

    {0:s} and {0:u} are the value as a signed and as an unsigned number, at least 32 bits wide.
    """

    text: str
    element: str

    def __format__(self, view: str) -> str:
        held = ELEMENTS[self.element]
        if view == "f":
            return held.to_float.format(self.text)
        if view == "s" and held.bytes < 4:
            return f"(-(int){self.text})" if self.element == "i1" else f"(int){self.text}"
        if view == "u":
            widen = "(uint)" if held.bytes < 4 else ""
            return widen + bits_of(self.text, self.element)
        if view == "bits":
            return "1" if self.element == "i1" else str(8 * held.bytes)
        return self.text
