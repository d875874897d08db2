"""What `triton.language.extra.libdevice` means on Metal.

Triton looks up every name that a kernel's module imported, used or not. So each name exists here, and one that Metal
cannot serve is refused where it is called.
"""

from functools import cache
from typing import Any

from triton.language import core

from triton_apple.emit import math_library

RESULTS = {"f32": core.float32, "i32": core.int32, "i64": core.int64, "b": core.int32}


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return _function(name)


@cache
def _function(name: str) -> Any:
    def call(*arguments: Any, _semantic: Any = None) -> Any:
        tensors = [_semantic.to_tensor(each) for each in arguments]
        types = tuple(each.dtype for each in tensors)
        known = math_library.find(name, "".join("f" if each.is_floating() else "i" for each in types))
        gives = known.gives if known else "f"
        signature = {types: (name, core.uint32 if name == "float_as_uint" else RESULTS.get(gives, types[0]))}
        result = core.extern_elementwise("", "", tensors, signature, is_pure=True, _semantic=_semantic)
        return result.to(core.int1, _semantic=_semantic) if gives == "b" else result

    call.__name__ = call.__qualname__ = name
    return core.extern(call)
