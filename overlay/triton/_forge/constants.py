"""The values that a kernel reads from outside itself, for its cache key.

Upstream's key has a global `tl.constexpr` that the kernel names outright. It lacks one that is reached through a module
or a class, as `settings.GAIN`, a called function's default argument, and a plain value that a `constexpr` function
reads. After a change to one of those, upstream runs the old kernel.
"""

import enum
import re
import reprlib
from typing import Any

SCALARS = (bool, int, float, complex, str, bytes, range, enum.Enum, type(None))


@reprlib.recursive_repr()
def describe(value: Any) -> str:
    """The same text in every process. Of an object that is no plain data, only its type."""
    from triton import language

    if isinstance(value, language.constexpr):
        text, value = describe(value.value), value.value
        # It may hold a kernel or a dataclass, which the program has thereby called a constant.
        is_data = text != type(value).__qualname__
        return text if is_data else re.sub(r" at 0x\w+", "", f"{value} {getattr(value, 'cache_key', '')}")
    if isinstance(value, (*SCALARS, language.dtype)):
        return repr(value)
    if isinstance(value, tuple | list | language.tuple):
        return str([*map(describe, value)])
    if isinstance(value, set | frozenset):
        return str(sorted(map(describe, value)))
    if isinstance(value, dict):
        return str(sorted(map(describe, value.items())))
    return type(value).__qualname__
