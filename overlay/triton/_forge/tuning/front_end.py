"""Takes a candidate as far as its first IR, in the caller: the kernel and its `constexpr` functions are Python."""

import copy
import functools
import hashlib
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from triton._C.libtriton import get_cache_invalidating_env_vars, ir
from triton._forge.tuning import hooks
from triton.compiler import make_backend
from triton.runtime.autotuner import Heuristics
from triton.runtime.cache import get_cache_key
from triton.runtime.jit import JITFunction


@dataclass(frozen=True)
class Compilation:
    source: Any
    target: Any
    options: Any

    @functools.cached_property
    def digest(self) -> str:
        """The hash under which `triton.compile` would store it."""
        key = get_cache_key(self.source, make_backend(self.target), self.options, get_cache_invalidating_env_vars())
        return hashlib.sha256(key.encode()).hexdigest()


class Module(NamedTuple):
    text: str
    prints: list[Callable[[], None]]
    seconds: float
    options_read: dict[str, Any]


def jit_function(kernel: Any) -> Any:
    """None behind an unknown wrapper or a second autotuner, which may run the kernel when asked only to compile it."""
    while type(kernel) is Heuristics:
        kernel = kernel.fn
    return kernel if isinstance(kernel, JITFunction) else None


def dry_run(kernel: Any, launch: Callable[[Any], object]) -> list[Compilation]:
    """What `launch(kernel)` would compile: one kernel or none. It runs on a copy, which calls no hook."""
    function, found = jit_function(kernel), []

    def note(key: str, signature: Any, device: int, constants: Any, options: Any, attrs: Any, warmup: bool) -> None:
        source = function.ASTSource(function, signature, constants, attrs)
        found.append(Compilation(source, function.device_caches[device][2], options))

    outer = inner = copy.copy(kernel)
    while type(inner) is Heuristics:
        inner.fn = copy.copy(inner.fn)
        inner = inner.fn
    inner.pre_run_hooks, inner._do_compile = [], note
    launch(outer)
    return found


class FrontEnd:
    """Candidates that differ only in options that the front end did not read, as `num_stages`, share one run of it."""

    def __init__(self) -> None:
        self._made: dict[str, list[Module]] = {}

    def run(self, compilation: Compilation) -> Module:
        source, options = compilation.source, compilation.options
        # Triton's hash does not tell the constants 1 and "1" apart.
        made = self._made.setdefault(f"{source.hash()} {source.constants}", [])
        for module in made:
            if all(getattr(options, name) == value for name, value in module.options_read.items()):
                return module
        made.append(_make(source, compilation.target, _Watched(options)))
        return made[-1]


class _Watched:
    def __init__(self, options: Any) -> None:
        self.options, self.read = options, dict[str, Any]()

    def __getattr__(self, name: str) -> Any:
        return self.read.setdefault(name, getattr(self.options, name))


def _make(source: Any, target: Any, options: _Watched) -> Module:
    start, backend, context = time.monotonic(), make_backend(target), ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    prints: list[Callable[[], None]] = []
    token = hooks.held_prints.set(prints)
    try:
        functions = backend.get_codegen_implementation(options)
        module = source.make_ir(target, options, functions, backend.get_module_map(), context)
    finally:
        hooks.held_prints.reset(token)
    # MLIR's usual form leaves out the locations of a loop's arguments, which reach the cubin's line information. Its
    # generic form has them. The bindings print that only for a module that does not verify, as with this attribute.
    module.set_attr("generic", ir.builder(context).get_unit_attr())
    text = re.sub(r"\n}\) {generic(, )?", "\n}) {", str(module))
    return Module(text, prints, time.monotonic() - start, options.read)
