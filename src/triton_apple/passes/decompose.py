"""Decomposition: writes some operations in terms of simpler ones, so that no later step needs a rule for them."""

import math
from collections.abc import Callable

from triton_apple.ir.builder import Builder
from triton_apple.ir.enums import E2M1, atomic_number
from triton_apple.ir.nodes import Block, Op, Type, Value
from triton_apple.passes import ptx
from triton_apple.shader import Unsupported


def decompose(kernel: Op) -> None:
    _decompose(kernel.body, {})


def _decompose(block: Block, replaced: dict[Value, Value]) -> None:
    old, block.ops = block.ops, []
    for op in old:
        op.operands = [replaced.get(each, each) for each in op.operands]
        rule = RULES.get(op.name)
        if rule and (results := rule(Builder.in_place_of(op, block.ops), op)) is not None:
            replaced.update(zip(op.results, results, strict=True))
        else:
            block.ops.append(op)
            for inner in op.blocks:
                _decompose(inner, replaced)


def _paired(build: Builder, first: Value, second: Value, axis: int) -> Value:
    """Both, along a new axis."""
    before, after = first.type.shape[:axis], first.type.shape[axis:]
    shape = (*before, 2, *after)
    is_first = build.along(build.compare("eq", build.count(2), 0), axis, shape)
    yes, no = (build.broadcast(build.reshape(each, (*before, 1, *after)), shape) for each in (first, second))
    return build.select(is_first, yes, no)


def _join(build: Builder, op: Op) -> list[Value]:
    first, second = op.operands
    return [_paired(build, first, second, len(first.type.shape))]


def _cat(build: Builder, op: Op) -> list[Value]:
    first, second = op.operands
    return [build.reshape(_paired(build, first, second, 0), op.result.type.shape)]


def _split(build: Builder, op: Op) -> list[Value]:
    return [build.add("tt.split", op.operands, op.result.type, half=half).result for half in (0, 1)]


def _atomic_load(build: Builder, op: Op) -> list[Value]:
    """Swapping zero for zero reads a value and changes none."""
    pointer, *mask = op.operands
    zero = build.constant(0, op.result.type)
    return build.add("tt.atomic_cas", [pointer, zero, zero, *mask], zero.type, **op.attributes).results


def _atomic_store(build: Builder, op: Op) -> list[Value]:
    build.add(
        "tt.atomic_rmw", op.operands, op.operand("value").type, atomic_rmw_op=atomic_number("xchg"), **op.attributes
    )
    return []


def _atomic_poll(build: Builder, op: Op) -> list[Value] | None:
    """A loop that reads until every element has been seen to hold what is expected."""
    pointer, expected, *timeout = op.operands
    if timeout:
        return None
    flags = op.result.type
    test, body = Block([Value(flags)]), Block([Value(flags)])
    inside = Builder(test.ops, op.location)
    zero = inside.constant(0, expected.type)
    seen = inside.add("tt.atomic_cas", [pointer, zero, zero], zero.type, **op.attributes).result
    done = inside.binary("arith.ori", test.arguments[0], inside.compare("eq", seen, expected))
    inside.add("scf.condition", [inside.any_of(inside.compare("eq", done, 0)), done])
    Builder(body.ops, op.location).add("scf.yield", body.arguments)
    loop = build.add("scf.while", [build.constant(0, flags)], flags)
    loop.blocks = [test, body]
    return loop.results


def _dot_scaled(build: Builder, op: Op) -> list[Value]:
    left, right, total, *given = op.operands
    scales = [given.pop(0) if present else None for present in op.attributes["operandSegmentSizes"][3:]]
    if not (op.attributes.get("lhs_k_pack", True) and op.attributes.get("rhs_k_pack", True)):
        raise Unsupported("tl.dot_scaled with e2m1 packed along M or N is not supported", "pack along K", op.location)
    left = _scaled(build, left, scales[0], op.attributes["a_elem_type"])
    right = build.transpose(_scaled(build, build.transpose(right), scales[1], op.attributes["b_elem_type"]))
    return build.add("tt.dot", [left, right, total], total.type).results


def _scaled(build: Builder, matrix: Value, scale: Value | None, kind: int) -> Value:
    """As float32. Each scale serves a run of elements along the last axis."""
    matrix = _from_e2m1(build, matrix) if kind == E2M1 else build.convert("arith.extf", matrix, "f32")
    if scale is None:
        return matrix
    if scale.type.is_float:
        factor = build.convert("arith.extf", scale, "f32")
    else:  # a bare exponent, in which 0 is 2**-127 and 255 is NaN
        exponent = build.convert("arith.extui", scale, "i32")
        bits = build.binary("arith.maxsi", build.binary("arith.shli", exponent, 23), 1 << 22)
        factor = build.convert("tt.bitcast", bits, "f32")
        factor = build.select(build.compare("eq", exponent, 255), build.constant(math.nan, factor.type), factor)
    runs = (*scale.type.shape, matrix.type.size // scale.type.size)
    factor = build.broadcast(build.reshape(factor, (*scale.type.shape, 1)), runs)
    return build.binary("arith.mulf", matrix, build.reshape(factor, matrix.type.shape))


def _from_e2m1(build: Builder, packed: Value) -> Value:
    """Two values to a byte, the low one first. Their bits, put in a float16's places, are the value over 2**14."""
    *outer, length = packed.type.shape
    byte = build.convert("arith.extui", packed, "i16")
    codes = _paired(build, byte, build.binary("arith.shrui", byte, 4), len(packed.type.shape))
    magnitude = build.binary("arith.shli", build.binary("arith.andi", codes, 7), 9)
    sign = build.binary("arith.shli", build.binary("arith.andi", codes, 8), 12)
    small = build.convert("tt.bitcast", build.binary("arith.ori", sign, magnitude), "f16")
    wide = build.reshape(build.convert("arith.extf", small, "f32"), (*outer, 2 * length))
    return build.binary("arith.mulf", wide, build.constant(2.0**14, Type("f32", wide.type.shape)))


def _nothing(build: Builder, op: Op) -> list[Value]:
    return []


# A rule that gives None has added nothing, and leaves the operation to be refused.
RULES: dict[str, Callable[[Builder, Op], list[Value] | None]] = {
    "tt.elementwise_inline_asm": ptx.translate,
    "tt.atomic_poll": _atomic_poll,
    "tt.join": _join,
    "tt.cat": _cat,
    "tt.split": _split,
    "tt.atomic_load": _atomic_load,
    "tt.atomic_store": _atomic_store,
    "tt.dot_scaled": _dot_scaled,
    # A hint to the optimiser, and two that let launches overlap, which ours never do.
    "llvm.intr.assume": _nothing,
    "tt.grid_dependency_wait": _nothing,
    "tt.grid_dependency_launch_dependents": _nothing,
}
