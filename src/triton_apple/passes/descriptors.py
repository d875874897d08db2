"""Replaces each tensor descriptor with its fields, and its operations with masked loads and stores."""

import functools
import math
from collections.abc import Sequence

from triton_apple.ir.builder import Builder
from triton_apple.ir.enums import PADS_WITH_NAN, REDUCE_KINDS, RELAXED, atomic_number
from triton_apple.ir.nodes import DESCRIPTOR, POINTER, Block, Op, Type, Value


def replace_with_pointers(kernel: Op) -> None:
    """Also leaves the kernel with the attribute `divisibility`, which has one number for each of its new arguments."""
    divisibility = []
    known = kernel.attributes.get("arg_attrs") or [{}] * len(kernel.body.arguments)
    for argument, attributes in zip(kernel.body.arguments, known, strict=True):
        divisibility += [attributes.get("tt.divisibility", 1)] + [1] * (len(_field_types(argument.type)) - 1)
    kernel.attributes = {"sym_name": kernel.attributes["sym_name"], "divisibility": divisibility}
    _rewrite(kernel.body, {})


def _field_types(kind: Type) -> list[Type]:
    """The base, the shape, the strides, and whether it pads with NaN."""
    if kind.element != DESCRIPTOR:
        return [kind]
    assert kind.target is not None
    base = Type(POINTER, target=Type(kind.pointee.lstrip("su")))  # a descriptor's integers have a sign: si8, ui8
    return [base, *[Type("i64")] * 2 * len(kind.target.shape), Type("i1")]


def _rewrite(block: Block, fields: dict[Value, list[Value]]) -> None:
    def define(values: list[Value], op: Op | None) -> list[Value]:
        for value in values:
            if value.type.element == DESCRIPTOR:
                fields[value] = [Value(kind, op, value.name) for kind in _field_types(value.type)]
        return flattened(values)

    def flattened(values: list[Value]) -> list[Value]:
        return [each for value in values for each in fields.get(value, [value])]

    block.arguments = define(block.arguments, None)
    old, block.ops = block.ops, []
    for op in old:
        build = Builder.in_place_of(op, block.ops)
        if op.name == "tt.make_tensor_descriptor":
            base, *sizes = flattened(op.operands)
            nan = build.constant(int(op.attributes.get("padding") == PADS_WITH_NAN), Type("i1"))
            fields[op.result] = [base, *(build.convert("arith.extsi", each, "i64") for each in sizes), nan]
        elif op.name == "ub.poison" and op.result.type.element == DESCRIPTOR:
            fields[op.result] = [build.add("ub.poison", [], kind).result for kind in _field_types(op.result.type)]
        elif op.name.startswith("tt.descriptor_") and _is_known(op):
            loaded = _access(op, fields[op.operand("descriptor")], flattened(op.operands[1:]), build)
            fields.update(dict.fromkeys(op.results, loaded))
        else:
            op.operands, op.results = flattened(op.operands), define(op.results, op)
            block.ops.append(op)
            for inner in op.blocks:
                _rewrite(inner, fields)


def _is_known(op: Op) -> bool:
    action = op.name.removeprefix("tt.descriptor_")
    return action in ("load", "store", "gather", "scatter") or op.attributes.get("kind") in REDUCE_KINDS


def _access(op: Op, fields: list[Value], operands: list[Value], build: Builder) -> list[Value]:
    """`operands` are those after the descriptor: the offsets, and for a write the value."""
    action, descriptor = op.name.removeprefix("tt.descriptor_"), op.operand("descriptor").type
    assert descriptor.target is not None
    shape = descriptor.target.shape
    stored = None if op.results else operands.pop(-1 if action == "scatter" else 0)
    if action in ("gather", "scatter"):
        shape = (op.operand("rows").type.size, shape[1])
    *_, pads_with_nan = fields
    pointers, inside = _addresses(fields, operands, shape, build)
    if stored is None:
        kind = op.result.type.shaped(shape)
        padding = build.constant(0, kind)
        if kind.is_float:
            padding = build.select(pads_with_nan, build.constant(math.nan, kind), padding)
        loaded = build.add("tt.load", [pointers, inside, padding], kind).result
        return [build.reshape(loaded, op.result.type.shape)]
    stored = build.reshape(stored, shape)
    if action == "reduce":
        name = REDUCE_KINDS[op.attributes["kind"]]
        if stored.type.is_float and name == "add":
            name = "fadd"
        elif descriptor.pointee.startswith("u") and name in ("min", "max"):
            name = f"u{name}"
        build.add(
            "tt.atomic_rmw", [pointers, stored, inside], stored.type, atomic_rmw_op=atomic_number(name), sem=RELAXED
        )
    else:
        build.add("tt.store", [pointers, stored, inside])
    return []


def _addresses(fields: list[Value], offsets: list[Value], shape: Sequence[int], build: Builder) -> tuple[Value, Value]:
    """A block's pointers, and which of them are inside the tensor. An offset that is a vector lists the rows."""
    base, *sizes, _ = fields
    extents, strides = sizes[: len(shape)], sizes[len(shape) :]
    strides[-1] = build.constant(1, Type("i64"))  # Triton allows no other, and the analyses need to know it
    inside, steps = build.constant(1, Type("i1", tuple(shape))), []
    for axis, offset in enumerate(offsets):
        index = within_block = build.convert("arith.extsi", offset, "i64")
        if not offset.type.shape:
            # The block's corner is one scalar, so in a loop the products for its elements do not change.
            base = build.binary("tt.addptr", base, build.binary("arith.muli", index, strides[axis]))
            within_block = build.convert("arith.extsi", build.count(shape[axis]), "i64")
            index = build.binary("arith.addi", within_block, index)
        steps.append(build.along(build.binary("arith.muli", within_block, strides[axis]), axis, shape))
        fits = build.compare("ult", index, extents[axis])
        inside = build.binary("arith.andi", inside, build.along(fits, axis, shape))
    return functools.reduce(functools.partial(build.binary, "tt.addptr"), steps, build.broadcast(base, shape)), inside
