"""The parts of the language that Triton's front end leaves to a backend."""

import functools
from typing import Any

from triton.language import core, semantic

# fp8e4b15 has float16's bias and no infinity or NaN. So its bits are a float16's, but for the exponent's highest.
LARGEST_FP8E4B15 = 0x3F00  # 1.75, as a float16
DROPPED_BITS = 7


def convert_fp8e4b15(value: Any, wanted: Any, rounding: Any, _semantic: Any) -> Any:
    """TTIR has no such type, so each backend converts it. As on NVIDIA's GPUs, it saturates and a tie rounds up."""
    do = _semantic
    if value.dtype.is_fp8e4b15():
        code = do.cast(do.bitcast(value, core.uint8), core.uint16)
        sign, size = do.shl(do.and_(code, 0x80), 8), do.shl(do.and_(code, 0x7F), DROPPED_BITS)
        return do.cast(do.bitcast(do.or_(sign, size), core.float16), wanted)

    if not value.dtype.is_fp16():  # rounding to nearest twice would move some values across a tie
        value = do.cast(do.cast(value, core.float64 if value.dtype.is_fp64() else core.float32), core.float16, "rtz")
    bits = do.bitcast(value, core.uint16)
    size = do.and_(bits, 0x7FFF)
    size = do.where(do.less_than(size, LARGEST_FP8E4B15), size, LARGEST_FP8E4B15)
    if rounding != do._str_to_rounding_mode("rtz"):
        size = do.add(size, 1 << DROPPED_BITS - 1, False)
    code = do.or_(do.lshr(do.and_(bits, 0x8000), 8), do.lshr(size, DROPPED_BITS))
    return do.bitcast(do.cast(code, core.uint8), wanted)


@functools.cache
def allow_narrow_descriptor_atomics() -> None:
    """The front end lets only NVIDIA's GPUs take the minimum or maximum of 16-bit floats, and asks no backend."""
    allowed_elsewhere = semantic.TritonSemantic._has_native_tma

    def is_allowed(self: Any) -> bool:
        return getattr(self.builder.options, "backend_name", "") == "mps" or bool(allowed_elsewhere(self))

    semantic.TritonSemantic._has_native_tma = is_allowed
