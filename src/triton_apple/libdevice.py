"""What `triton.language.extra.libdevice` means on Metal.

Triton looks up every name that a kernel's module imported, used or not. So each name exists here, and one that Metal
cannot serve is refused where it is called.
"""

from functools import cache
from typing import Any

from triton.language import core

from triton_apple.emit import math_library

RESULTS = {
    "i32": core.int32,
    "u32": core.uint32,
    "i64": core.int64,
    "u64": core.uint64,
    "f32": core.float32,
    "f64": core.float64,
    "b": core.int32,
}


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return _function(name)


@cache
def _function(name: str) -> Any:
    def call(*arguments: Any, _semantic: Any = None) -> Any:
        tensors = [_semantic.to_tensor(each) for each in arguments]
        types = tuple(each.dtype for each in tensors)
        takes = "".join(_letter_of(each) for each in types)
        # TTIR's integers have no sign, so the symbol must say it.
        is_unsigned = bool(types) and types[0].is_int_unsigned() and math_library.find(f"u{name}", takes)
        symbol = f"u{name}" if is_unsigned else name
        gives = known.gives if (known := math_library.find(symbol, takes)) else "f"
        signature = {types: (symbol, RESULTS.get(gives, types[0]))}
        result = core.extern_elementwise("", "", tensors, signature, is_pure=True, _semantic=_semantic)
        return result.to(core.int1, _semantic=_semantic) if gives == "b" else result

    call.__name__ = call.__qualname__ = name
    return core.extern(call)


def _letter_of(kind: Any) -> str:
    return math_library.letter_of(f"{'f' if kind.is_floating() else 'i'}{kind.primitive_bitwidth}")
