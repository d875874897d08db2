"""Each candidate's timing on its own, so that a tune with one more candidate need time only that one.

Upstream's tuning result is keyed by the whole list of candidates. This one is keyed by all of the arguments instead,
and not only those of the tuning key, since a timing at one size cannot be compared with a timing at another.
"""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from triton._C.libtriton import get_cache_invalidating_env_vars
from triton._forge import constants
from triton._forge.cache import groups
from triton.compiler import make_backend
from triton.runtime.cache import get_cache_manager, triton_key
from triton.runtime.driver import driver
from triton.runtime.jit import JITFunction


class StoredTimings:
    def __init__(self, tuner: Any, kwargs: Mapping[str, Any], gpu_model: str) -> None:
        function = tuner.fn
        while not isinstance(function, JITFunction):
            function = function.fn
        arguments = {name: _describe(value) for name, value in {**tuner.nargs, **kwargs}.items()}
        keys = {name: str({**tuner.nargs, **kwargs}.get(name)) for name in tuner.keys}
        timer = getattr(tuner.do_bench, "__qualname__", type(tuner.do_bench).__qualname__)
        compiler = triton_key(), make_backend(driver.active.get_current_target()).hash()
        variables = sorted(get_cache_invalidating_env_vars().items())
        key = str((compiler, variables, gpu_model, function.cache_key, arguments, keys, timer))
        self._cache = groups.Verifying(get_cache_manager(hashlib.sha256(key.encode()).hexdigest()))
        self._name = f"{function.__name__[:150]}.timings"

    def of(self, configs: Sequence[Any]) -> dict[Any, Any]:
        """Those that are stored, but only if some candidate is new: who deletes a tuning result wants a new tune."""
        stored = json.load(file) if (file := self._cache.open(self._name)) else {}
        if all(_name(config) in stored for config in configs):
            return {}
        # One that failed is tried again, as the cause may have passed.
        return {config: timing for config in configs if (timing := stored.get(_name(config)))}

    def add(self, timings: Mapping[Any, Any]) -> None:
        stored = {_name(config): timing if _has_run(timing) else None for config, timing in timings.items()}
        self._cache.put(json.dumps(stored), self._name, binary=False)


def _name(config: Any) -> str:
    return f"{config} {config.ir_override}"


def _has_run(timing: object) -> bool:
    return isinstance(timing, list) and all(isinstance(each, int | float) and math.isfinite(each) for each in timing)


def _describe(value: Any) -> str:
    if isinstance(value, tuple | list):
        return str([*map(_describe, value)])
    strides = value.stride() if callable(getattr(value, "stride", None)) else getattr(value, "strides", None)
    tensor = getattr(value, "base", None) if hasattr(value, "block_shape") else value
    layout = getattr(tensor, "dtype", None), getattr(value, "shape", None), strides
    return f"{constants.describe(value)} {getattr(value, 'cache_key', '')} {layout}"
