"""Mends the interpreter that TRITON_INTERPRET=1 chooses, in which upstream makes 1 + 1 = 1.7e38 in bfloat16."""

import functools
from collections.abc import Callable
from typing import Any

from triton_apple import interpreter
from triton_apple.errors import MPSError
from triton_apple.import_hooks import after_import

# These work on the bits of a bfloat16 as if they were an integer.
ARITHMETIC = ("binary_op", "unary_op", "create_fma", "create_dot")


def correct(upstream: Any) -> None:
    """`upstream` is triton.runtime.interpreter."""
    if not interpreter.is_available():
        _refuse_bfloat16(upstream)
        return
    from triton_apple.interpreter import builder, libdevice

    upstream.interpreter_builder.__class__ = builder.Builder
    upstream._get_np_dtype = builder.numpy_type
    upstream.ReduceOps.sum, upstream.ScanOps.cumsum = builder.Reductions.sum, builder.Scans.cumsum
    after_import("triton.language.extra.libdevice", lambda declared: vars(declared).update(libdevice.FUNCTIONS))


def _refuse_bfloat16(upstream: Any) -> None:
    for owner, names in ((upstream.InterpreterBuilder, ARITHMETIC), (upstream.ReduceOps, ("sum",))):
        for name in names:
            setattr(owner, name, _refusing(getattr(owner, name)))


def _refusing(operation: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(operation)
    def call(self: Any, first: Any, *others: Any) -> Any:
        if first.dtype.scalar.is_bf16():
            raise MPSError("the interpreter cannot do arithmetic in bfloat16 without ml_dtypes", interpreter.INSTALL)
        return operation(self, first, *others)

    return call
