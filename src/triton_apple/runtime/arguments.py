"""Turns the arguments of a launch into one value for each parameter of the shader."""

import ctypes
import operator
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from triton_apple.shader import Unsupported, bfloat_bits

Signature = Mapping[Any, Any]  # Triton's: the type of each argument by its name, with a tuple of types for a tuple


def flattener(signature: Signature) -> Callable[[Sequence[Any]], list[Any]]:
    """A function that leaves out the constants, and takes tuples and tensor descriptors apart."""
    types = tuple(signature.values())
    if any(isinstance(kind, tuple) or kind.startswith("tensordesc") for kind in types):
        return lambda arguments: list(_flatten(types, arguments))
    kept = [index for index, kind in enumerate(types) if kind != "constexpr"]
    return lambda arguments: [arguments[index] for index in kept]


def picker(indices: Sequence[int]) -> Callable[[Sequence[Any]], Sequence[Any]]:
    """As `operator.itemgetter`, which is quick, but it gives a sequence for one index or none too."""
    if len(indices) > 1:
        return operator.itemgetter(*indices)
    return operator.itemgetter(slice(indices[0], indices[0] + 1) if indices else slice(0))


def passes_unchanged(kind: Any, value: Any) -> bool:
    """Whether every argument of this one's Python type reaches the kernel as it is, for a parameter of `kind`."""
    if isinstance(kind, str) and kind.startswith("*"):
        return hasattr(value, "untyped_storage") and hasattr(value, "is_cpu")  # a tensor of PyTorch's
    return (kind, type(value)) in (("i32", int), ("i64", int), ("u1", bool), ("fp32", float))


def _flatten(kind: Any, value: Any) -> Iterator[Any]:
    if isinstance(kind, tuple):
        for part in zip(kind, value, strict=False):
            yield from _flatten(*part)
    elif kind.startswith("tensordesc"):
        if getattr(value, "round_f32_to_tf32", False):
            raise Unsupported("a tensor descriptor cannot round to TF32 on Metal", "pass round_f32_to_tf32=False")
        # The descriptor itself, and then the shape and strides that Triton passes beside every descriptor.
        yield from (value.base, *value.shape, *value.strides, value.padding == "nan", *value.shape, *value.strides)
    elif kind != "constexpr":
        yield value


def name_of(tensor: Any, signature: Signature, arguments: Sequence[Any]) -> str:
    """For a message: the argument that is this tensor, or holds it."""
    for (name, kind), value in zip(signature.items(), arguments, strict=False):
        if any(unwrap(part) is tensor for part in _flatten(kind, value)):
            return str(name)
    return "?"


def unwrap(tensor: Any) -> Any:
    """The tensor inside what `triton.reinterpret` returns."""
    return tensor.base if type(tensor).__name__ == "TensorWrapper" else tensor


def encoder(element: str, is_packed: bool) -> Callable[[Any], int | float]:
    """A function that gives a scalar as the signature expects it."""
    if element == "f32" and not is_packed:
        return float
    encoders = {"f64": _double_bits, "f32": _float_bits, "f16": _half_bits, "bf16": bfloat_bits, "i64": _long}
    return encoders.get(element, operator.index)


def _long(value: Any) -> int:
    """PyTorch takes no int from 2**63 up."""
    return ctypes.c_int64(operator.index(value)).value


def _double_bits(value: Any) -> int:
    return ctypes.c_int64.from_buffer(ctypes.c_double(value)).value


def _float_bits(value: Any) -> int:
    return ctypes.c_uint32.from_buffer(ctypes.c_float(value)).value


def _half_bits(value: Any) -> int:
    try:
        return int.from_bytes(struct.pack("<e", value), "little")
    except OverflowError:
        return _half_bits(value * float("inf"))
