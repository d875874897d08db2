"""Translates inline PTX that is a single arithmetic instruction, as libraries write for `tanh`, `ex2` and the like.

An instruction marked `.approx` gets the function that `triton.language` has for it, or the precise one.
"""

import re
import struct

from triton_apple.ir.builder import Builder
from triton_apple.ir.nodes import Op, Type, Value
from triton_apple.ir.operations import NEVER_FUSED

# For each instruction: the operation, how many operands it takes, and the modifiers that leave it that operation.
# An Apple GPU flushes subnormals of every type but float16, so `.ftz` is allowed on the others.
INSTRUCTIONS = {
    "abs": ("math.absf", 1, ()),
    "neg": ("arith.negf", 1, ()),
    "add": ("arith.addf", 2, ("rn",)),
    "sub": ("arith.subf", 2, ("rn",)),
    "mul": ("arith.mulf", 2, ("rn",)),
    "fma": ("math.fma", 3, ("rn",)),
    "min": ("arith.minnumf", 2, ()),
    "max": ("arith.maxnumf", 2, ()),
    "div": ("tt.precise_divf", 2, ("rn", "approx", "full")),
    "rcp": ("tt.precise_divf", 1, ("rn", "approx")),
    "sqrt": ("tt.precise_sqrt", 1, ("rn", "approx")),
    "rsqrt": ("math.rsqrt", 1, ("approx",)),
    "sin": ("math.sin", 1, ("approx",)),
    "cos": ("math.cos", 1, ("approx",)),
    "ex2": ("math.exp2", 1, ("approx",)),
    "lg2": ("math.log2", 1, ("approx",)),
    "tanh": ("math.tanh", 1, ("approx",)),
}
# For each of PTX's types: the element, and how many of them one register holds.
TYPES = {"f32": ("f32", 1), "f16": ("f16", 1), "bf16": ("bf16", 1), "f16x2": ("f16", 2), "bf16x2": ("bf16", 2)}
BITS = {"f32": 32, "i32": 32, "f16": 16, "bf16": 16, "i16": 16, "i64": 64, "f64": 64}
# They let one launch overlap the next, which Metal's never do.
OVERLAP_LAUNCHES = ("griddepcontrol.wait", "griddepcontrol.launch_dependents")

COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
STATEMENT = re.compile(r"[\s{]*([\w.]+)\s*([^;{}]*);[\s}]*")
FLOAT_BITS = re.compile(r"0[fF]([0-9a-fA-F]{8})")
DECIMAL = re.compile(r"-?\d+\.\d*(?:[eE][+-]?\d+)?")


def translate(build: Builder, op: Op) -> list[Value] | None:
    """The operation's result, or None if it is any other assembly."""
    statement = STATEMENT.fullmatch(COMMENT.sub("", op.attributes["asm_string"]))
    if not statement or len(op.results) != 1:
        return None
    result, pack = op.result.type, op.attributes["packed_element"]
    if statement[1] in OVERLAP_LAUNCHES:
        return [build.constant(0, result)]
    mnemonic, *modifiers, kind = statement[1].split(".") if "." in statement[1] else ("", "")
    target, *written = (word.strip() for word in statement[2].split(","))
    registers = {f"${number}": value for number, value in enumerate(op.operands, start=1)}
    widths = {BITS.get(value.type.element) for value in (op.result, *op.operands)}
    if target != "$0" or len(widths) != 1 or None in widths:
        return None

    if len(written) == 1 and written[0] in registers and pack == 1:
        source = registers[written[0]]
        if (mnemonic, modifiers) == ("mov", []) and kind[1:] == str(BITS[result.element]):
            return [build.convert("tt.bitcast", source, result.element)]
        if statement[1] == "cvt.rna.tf32.f32" and widths == {32}:
            return [build.convert("tt.bitcast", _rounded_to_tf32(build, source), result.element)]

    if mnemonic not in INSTRUCTIONS or kind not in TYPES:
        return None
    (name, count, allowed), (element, per_register) = INSTRUCTIONS[mnemonic], TYPES[kind]
    given = [registers.get(word) or (_number(word) if element == "f32" else None) for word in written]
    fits = widths == {BITS[element]} and pack == per_register and len(given) == count
    harmless = {*allowed} if element == "f16" else {*allowed, "ftz"}
    if not fits or None in given or not set(modifiers) <= harmless:
        return None
    computed = Type(element, result.shape)
    operands = [
        build.convert("tt.bitcast", each, element) if isinstance(each, Value) else build.constant(each, computed)
        for each in ([1.0, *given] if mnemonic == "rcp" else given)
        if each is not None
    ]
    # Kernels write `mul.rn` and `add.rn` in order to get each rounding.
    marks = {NEVER_FUSED: True} if "rn" in modifiers else {}
    return [build.convert("tt.bitcast", build.add(name, operands, computed, **marks).result, result.element)]


def _number(word: str) -> float | None:
    if bits := FLOAT_BITS.fullmatch(word):
        return float(struct.unpack(">f", bytes.fromhex(bits[1]))[0])
    return float(word) if DECIMAL.fullmatch(word) else None


def _rounded_to_tf32(build: Builder, value: Value) -> Value:
    """To ten bits of fraction, with ties away from zero. A NaN stays as it is, since a carry could make it zero."""
    bits = build.convert("tt.bitcast", value, "i32")
    rounded = build.binary("arith.andi", build.binary("arith.addi", bits, 1 << 12), -1 << 13)
    is_nan = build.compare("ugt", build.binary("arith.andi", bits, 0x7FFFFFFF), 0x7F800000)
    return build.select(is_nan, bits, rounded)
