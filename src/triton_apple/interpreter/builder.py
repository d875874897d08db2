"""The operations of Triton's interpreter, corrected where they differ from compiled Triton.

Upstream does bfloat16 arithmetic on the raw bits, and its conversions do not round to even.
"""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
import triton.language as tl
from numpy.typing import NDArray
from triton._C.libtriton import ir
from triton.runtime.interpreter import (
    InterpreterBuilder,
    ReduceOps,
    ScanOps,
    TensorHandle,
    _get_np_dtype,
    interpreter_semantic,
)

from triton_apple.interpreter.elements import NUMPY, rounded

Array = NDArray[Any]


class NotScalar(Exception):
    """A kernel branched on a whole tile, which upstream's interpreter takes as true."""


def numpy_type(kind: Any) -> Any:
    """A pointer, and a float that NumPy lacks, stay the integers that upstream holds them as."""
    return NUMPY[kind.scalar.name] if kind.scalar.name in NUMPY else _get_np_dtype(kind)


def tile(data: Array, element: Any) -> Any:
    return tl.tensor(TensorHandle(data, element), tl.block_type(element, list(data.shape)))


def scalar(value: Any, element: Any) -> Any:
    return tl.tensor(TensorHandle(np.array([value]).astype(numpy_type(element)), element), element)


class Builder(InterpreterBuilder):  # type: ignore[misc]
    """It has no state of its own, so that upstream's one builder can be turned into one of these."""

    def create_atomic_cas(self, ptr: Any, expected: Any, value: Any, *more: Any) -> Any:
        return super().create_atomic_cas(*_dense(ptr, expected, value), *more)

    def create_atomic_rmw(self, operation: Any, ptr: Any, value: Any, mask: Any, *more: Any) -> Any:
        ptr, value, mask = _dense(ptr, value, mask)
        if operation == ir.ATOMIC_OP.XCHG:  # upstream exchanges only integers
            bits = TensorHandle(value.data.view(f"u{value.data.itemsize}"), value.dtype)
            return self.create_bitcast(super().create_atomic_rmw(operation, ptr, bits, mask, *more), value.dtype)
        if not (ptr.get_element_ty().is_bf16() and operation == ir.ATOMIC_OP.FADD):
            return super().create_atomic_rmw(operation, ptr, value, mask, *more)
        old = np.zeros_like(value.data)
        for index in zip(*np.nonzero(mask.data), strict=True):
            cell = np.frombuffer((ctypes.c_char * 2).from_address(int(ptr.data[index])), value.data.dtype)
            old[index] = cell[0]
            cell += value.data[index]
        return TensorHandle(old, tl.bfloat16)

    def get_bf16(self, value: float) -> Any:
        return scalar(value, tl.bfloat16).handle

    def get_all_ones_value(self, kind: Any) -> Any:
        return scalar(-1, kind.scalar).handle

    def cast_impl(self, source: Any, kind: Any) -> Any:
        return TensorHandle(source.data.astype(numpy_type(kind)), kind.scalar)

    def create_fp_to_fp(self, source: Any, kind: Any, mode: Any) -> Any:
        if source.dtype.scalar.name not in NUMPY or kind.scalar.name not in NUMPY:
            return super().create_fp_to_fp(source, kind, mode)
        return TensorHandle(rounded(source.data, kind.scalar.name, mode == ir.ROUNDING_MODE.RTZ), kind.scalar)

    def binary_op(self, lhs: Any, rhs: Any, op: Any) -> Any:
        result = super().binary_op(lhs, rhs, op)
        # Upstream labels a comparison with its operands' type, and a splat then widens it.
        return TensorHandle(result.data, tl.int1) if result.data.dtype == bool else result

    def create_fma(self, x: Any, y: Any, z: Any) -> Any:
        return TensorHandle((x.data.astype(np.float64) * _wide(y.data) + _wide(z.data)).astype(z.data.dtype), z.dtype)

    def create_dot(self, a: Any, b: Any, total: Any, *more: Any) -> Any:
        if a.dtype.scalar.name not in NUMPY or b.dtype.scalar.name not in NUMPY:
            return super().create_dot(_as_upstream(a), _as_upstream(b), total, *more)
        product = a.data.astype(np.float64) @ b.data.astype(np.float64)
        if total.data.dtype.kind == "i":  # whose sum wraps
            product = product.astype(np.int64)
        return TensorHandle((product + _wide(total.data)).astype(total.data.dtype), total.dtype.scalar)

    def create_dot_scaled(self, *operands: Any) -> Any:
        return super().create_dot_scaled(*(_as_upstream(a) if isinstance(a, TensorHandle) else a for a in operands))


def _as_upstream(handle: Any) -> Any:
    return TensorHandle(handle.data.view(_get_np_dtype(handle.dtype)), handle.dtype)


def _dense(*handles: Any) -> list[Any]:
    """Upstream's atomics ignore an array's strides, and so misread a broadcast one."""
    return [TensorHandle(np.ascontiguousarray(each.data), each.dtype) for each in handles]


def _wide(data: Array) -> Array:
    return data if data.dtype.kind in "biu" else data.astype(np.float64)


def _combined(function: Any, elements: Sequence[Any], left: list[Array], right: list[Array]) -> list[Array]:
    """Applies a combine function to whole arrays at once."""
    results = function(*map(tile, left, elements), *map(tile, right, elements))
    results = results if isinstance(results, tuple | tl.tuple) else (results,)
    return [np.broadcast_to(interpreter_semantic.to_tensor(each).handle.data, left[0].shape) for each in results]


class Reductions(ReduceOps):  # type: ignore[misc]
    """Upstream calls a combine function once for each element, which is too slow for tiles of real size."""

    def sum(self, tensor: Any) -> Any:
        data = _wide(tensor.handle.data)
        return self.to_tensor(np.sum(data, self.axis, data.dtype, keepdims=self.keep_dims), tensor.dtype)

    def generic_reduce(self, tensors: Sequence[Any]) -> Any:
        elements, shape = [each.dtype for each in tensors], tensors[0].handle.data.shape
        arrays = [each.handle.data for each in tensors]
        arrays = [each.ravel() if self.axis is None else np.moveaxis(each, self.axis, 0) for each in arrays]
        try:
            while len(arrays[0]) > 1:
                arrays = _combined(self.combine_fn, elements, [a[::2] for a in arrays], [a[1::2] for a in arrays])
        except NotScalar:
            return super().generic_reduce(tensors)
        kept = np.empty(shape, bool).any(axis=self.axis, keepdims=self.keep_dims).shape
        return [self.to_tensor(a.reshape(kept), element) for a, element in zip(arrays, elements, strict=True)]


class Scans(ScanOps):  # type: ignore[misc]
    def cumsum(self, tensor: Any) -> Any:
        return [self.to_tensor(np.cumsum(_wide(tensor.handle.data), axis=self.axis), tensor.dtype)]

    def generic_scan(self, tensors: Sequence[Any]) -> Any:
        elements = [each.dtype for each in tensors]
        arrays = [np.moveaxis(each.handle.data, self.axis, -1) for each in tensors]
        position = np.arange(arrays[0].shape[-1])
        try:
            for step in (1 << bit for bit in range(len(position).bit_length() - 1)):
                longer = _combined(self.combine_fn, elements, [np.roll(a, step, -1) for a in arrays], arrays)
                arrays = [np.where(position >= step, new, old) for new, old in zip(longer, arrays, strict=True)]
        except NotScalar:
            return super().generic_scan(tensors)
        return [tile(np.moveaxis(a, -1, self.axis), element) for a, element in zip(arrays, elements, strict=True)]
