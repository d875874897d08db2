"""Runs a launch on Triton's interpreter, in a process that also compiles kernels."""

import ast
import contextlib
import dataclasses
import functools
import itertools
import types
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numpy as np
import triton.language as tl
from triton.language import core
from triton.language.extra import libdevice as declared_libdevice
from triton.runtime import interpreter as upstream
from triton.runtime.jit import JITFunction

from triton_apple.interpreter import libdevice
from triton_apple.interpreter.builder import Builder, NotScalar, Reductions, Scans, numpy_type, scalar
from triton_apple.interpreter.elements import NUMPY
from triton_apple.interpreter.launches import Answer, Descriptor, Launch, Memory, Tensor, converted, filler, type_code

# Kernels compare types with `is`, so these must be Triton's own objects.
ELEMENTS = {each.name: each for each in vars(tl).values() if type(each) is tl.dtype}


class _Recording(Builder):
    """Keeps a launch inside its copy of the memory, and records which bytes it reads and stores."""

    def __init__(self, memory: Memory) -> None:
        super().__init__()
        self.options: Any = dataclasses.replace(self.options, sanitize_overflow=False)
        self.memory = memory
        self.read = np.zeros(len(memory.bytes), np.uint8)  # where the launch's input matters
        self.stored = np.zeros(len(memory.bytes), np.uint8)

    def _touch(self, pointers: Any, mask: Any, reads: bool, writes: bool) -> None:
        element = pointers.get_element_ty()
        size = numpy_type(element).itemsize
        addresses = pointers.data[np.broadcast_to(mask, pointers.data.shape).astype(bool)]
        offsets = addresses.view(np.int64) - self.memory.bytes.ctypes.data
        if offsets.size and not 0 <= offsets.min() <= offsets.max() < len(self.stored):
            raise IndexError("the kernel reaches outside its tensors and their margins")
        at, stored = offsets // size, self.stored.view(f"u{size}")
        each_byte = int.from_bytes(b"\1" * size, "little")
        if reads:
            self.read.view(f"u{size}")[at[stored[at] == 0]] = each_byte
        if writes:
            stored[at] = each_byte * type_code(element.name)

    def create_masked_load(self, ptrs: Any, mask: Any, *more: Any, **named: Any) -> Any:
        self._touch(ptrs, mask.data, reads=True, writes=False)
        return super().create_masked_load(ptrs, mask, *more, **named)

    def create_masked_store(self, ptrs: Any, value: Any, mask: Any, *more: Any) -> Any:
        self._touch(ptrs, mask.data, reads=False, writes=True)
        return super().create_masked_store(ptrs, value, mask, *more)

    def create_atomic_cas(self, ptr: Any, expected: Any, value: Any, *more: Any) -> Any:
        self._touch(ptr, True, reads=True, writes=True)
        return super().create_atomic_cas(ptr, expected, value, *more)

    def create_atomic_rmw(self, operation: Any, ptr: Any, value: Any, mask: Any, *more: Any) -> Any:
        self._touch(ptr, mask.data, reads=True, writes=True)
        return super().create_atomic_rmw(operation, ptr, value, mask, *more)


def interpret(kernel: Any, launch: Launch) -> tuple[Launch, Answer]:
    """The answer, and the launch with filler in every byte that the kernel does not read. That way no output holds
    its right value beforehand, and a load that ignores its mask changes the result."""
    memory = Memory(launch.buffers)
    builder = _Recording(memory)
    grid = (*launch.grid, 1, 1)[:3]
    builder.set_grid_dim(*grid)

    def pointer(tensor: Tensor) -> Any:
        address = memory.buffers[tensor.buffer].ctypes.data + tensor.offset * NUMPY[tensor.element].itemsize
        return scalar(address, tl.pointer_type(ELEMENTS[tensor.element]))

    with _interpreting(builder):
        given = launch.bound(pointer)
        arguments = {each.name: _argument(each, given[each.name]) for each in kernel.params if each.name in given}
        # In the backend's order, since a program may wait for an earlier one.
        for z, y, x in itertools.product(*map(range, reversed(grid))):
            builder.set_grid_idx(x, y, z)
            kernel(**arguments)
    if memory.overrun():
        raise IndexError("the kernel writes outside its tensors")

    before, after, stored = [], [], [builder.stored[where].copy() for where in memory.slices]
    for index, where in enumerate(memory.slices):
        before.append(np.where(builder.read[where], launch.buffers[index], np.uint8(filler(index))))
        after.append(np.where(stored[index], memory.bytes[where], before[index]))
    return dataclasses.replace(launch, buffers=before), Answer(after, stored)


def _argument(parameter: Any, value: Any) -> Any:
    if parameter.is_constexpr:
        return value
    if parameter.annotation_type and isinstance(value, int | float):
        return scalar(value, tl.str_to_ty(parameter.annotation_type, None))
    if isinstance(value, Descriptor):
        shape, strides = ([_scalar_argument(each) for each in sizes] for sizes in (value.shape, value.strides))
        block, strides[-1] = list(map(tl.constexpr, value.block_shape)), tl.constexpr(1)
        return upstream.interpreter_semantic.make_tensor_descriptor(value.base, shape, strides, block, value.padding)
    return converted(value, _scalar_argument)


def _scalar_argument(value: Any) -> Any:
    return scalar(value, tl.float32) if isinstance(value, float) else upstream._implicit_cvt(value)


@contextlib.contextmanager
def _interpreting(builder: Builder) -> Iterator[None]:
    """While this lasts, calling a @triton.jit function interprets it."""
    functions: dict[Any, Any] = {}

    def call(function: Any, *arguments: Any, **named: Any) -> Any:
        if function.fn not in functions:
            functions[function.fn] = _as_python(function)
        return functions[function.fn](*arguments, **named)

    with contextlib.ExitStack() as stack:
        stack.callback(upstream._patch_lang(types.SimpleNamespace(__globals__={"tl": tl, "core": core})).restore)
        for target, changes in (
            (upstream, {"_get_np_dtype": numpy_type, "ReduceOps": Reductions, "ScanOps": Scans}),
            (upstream.interpreter_semantic, {"builder": builder}),
            (tl, {"range": _counted}),
            (tl.dtype, {"value": property(lambda kind: kind)}),  # the compiler passes a type to a callee as a constexpr
            (tl.tensor, _members()),
            (JITFunction, {"__call__": call}),
            (declared_libdevice, libdevice.FUNCTIONS),
        ):
            stack.enter_context(mock.patch.multiple(target, create=True, **changes))
        stack.enter_context(np.errstate(all="ignore"))
        yield


def _members() -> dict[str, Any]:
    """`x.sum()` and its kin, which the compiler binds to `x` by itself."""
    found = {name: each for name, each in vars(tl.tensor).items() if isinstance(each, JITFunction)}
    return {name: lambda *a, function=function, **k: function(*a, **k) for name, function in found.items()}


def _as_python(function: Any) -> Any:
    """On a copy of its globals, so that the compiler still sees the real ones."""
    scope: dict[str, Any] = {"range": _counted, "min": _folding(min, "minimum"), "max": _folding(max, "maximum")}
    for name, value in function.get_capture_scope().items():
        if isinstance(value, types.ModuleType) and value.__name__.endswith("libdevice"):
            value = declared_libdevice
        elif isinstance(value, types.FunctionType) and str(value.__module__).endswith("libdevice"):
            value = libdevice.FUNCTIONS.get(value.__name__, value)
        scope[name] = value
    scope |= {
        "interpreter_semantic": upstream.interpreter_semantic,
        "_logical": _logical,
        "_not": _not,
        "_truth": _truth,
    }
    defined: dict[str, Any] = {}
    exec(_compiled(function.src, function.__name__), scope, defined)
    return defined.popitem()[1]


@functools.lru_cache(maxsize=256)
def _compiled(source: str, name: str) -> Any:
    return compile(ast.fix_missing_locations(_Rewriter().visit(ast.parse(source))), f"<{name}>", "exec")


class _Rewriter(upstream.ASTTransformer):  # type: ignore[misc]
    def visit_Assign(self, node: Any) -> Any:
        node.value = self.visit(node.value)
        return super().visit_Assign(node)

    def visit_If(self, node: Any) -> Any:
        self.generic_visit(node)
        node.test = ast.Call(ast.Name("_truth", ast.Load()), [node.test], [])
        return node

    visit_IfExp = visit_If

    def visit_UnaryOp(self, node: Any) -> Any:
        self.generic_visit(node)
        return ast.Call(ast.Name("_not", ast.Load()), [node.operand], []) if isinstance(node.op, ast.Not) else node

    def visit_BoolOp(self, node: Any) -> Any:
        operands = ", ".join(f"lambda: ({ast.unparse(self.visit(each))})" for each in node.values)
        return ast.parse(f"_logical({isinstance(node.op, ast.And)}, {operands})", mode="eval").body


def _logical(is_and: bool, *operands: Callable[[], Any]) -> Any:
    """`and` and `or`: elementwise on tensors, and short-circuit on constants."""
    tensors = []
    for operand in operands:
        if isinstance(value := operand(), tl.tensor):
            tensors.append(value)
        elif bool(value) != is_and:
            return value
    return functools.reduce(tl.tensor.logical_and if is_and else tl.tensor.logical_or, tensors) if tensors else value


def _not(value: Any) -> Any:
    return value == 0 if isinstance(value, tl.tensor) else not value


def _folding(builtin: Callable[..., Any], name: str) -> Callable[..., Any]:
    def call(*values: Any) -> Any:
        has_tensor = any(isinstance(each, tl.tensor) for each in values)
        return functools.reduce(getattr(tl, name), values) if has_tensor else builtin(*values)

    return call


def _truth(value: Any) -> bool:
    if isinstance(value, tl.tensor) and value.handle.data.size > 1:
        raise NotScalar
    return bool(value)


def _counted(*bounds: Any, step: Any = None, **_hints: Any) -> Iterator[Any]:
    """A loop's counter is a tensor when compiled, as wide as the widest bound."""
    bounds = (*bounds, step) if step is not None else bounds
    is_wide = any(isinstance(each, tl.tensor) and each.dtype.primitive_bitwidth == 64 for each in bounds)
    return (scalar(value, tl.int64 if is_wide else tl.int32) for value in range(*bounds))
