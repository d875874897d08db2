"""libdevice for the interpreter, which has none: each function in double precision, rounded once."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime.interpreter import interpreter_semantic

from triton_apple.interpreter.builder import numpy_type, scalar, tile

_SAME_NAME = (
    "ceil copysign cos cosh exp exp2 expm1 floor fmod hypot isinf isnan log log10 log1p log2 rint signbit sin sinh "
    "sqrt tan tanh trunc abs cbrt"
)
_DEFINITIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _SAME_NAME.split()},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    **{name: np.vectorize(getattr(math, name), otypes=[np.float64]) for name in ("erf", "erfc", "lgamma")},
    **{f"fast_{name}f": getattr(np, name) for name in ("exp", "log", "log2", "sin", "cos", "tanh", "divide")},
    "div_rn": np.divide,
    "finitef": np.isfinite,
    "llrint": np.rint,
    "nearbyint": np.rint,
    "pow": np.power,
    "round": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
}


def _on_tiles(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        tensors = [interpreter_semantic.to_tensor(each) for each in arguments]
        result = np.asarray(function(*(each.handle.data.astype(np.float64) for each in tensors)))
        element = tl.int1 if result.dtype == bool else tl.int64 if name == "llrint" else tensors[0].dtype
        if any(each.type.is_block() for each in tensors):
            return tile(result.astype(numpy_type(element)), element)
        return scalar(result.item(), element)

    return call


FUNCTIONS = {name: _on_tiles(name, function) for name, function in _DEFINITIONS.items()}
