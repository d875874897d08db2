"""Names that modules of version 0.1.0 had and today's lack. Each is forwarded to its new place, and warns once."""

import functools
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_STAND_IN = "triton_apple.stand_in"
LEFT = {
    "triton_smoke.doctor.nvidia": {"INIT_FIXES": "triton_smoke.doctor.drivers:INIT_FIXES"},
    "triton_smoke.doctor.pytorch": {"EARLIER_PAIRS": f"{__name__}:EARLIER_PAIRS"},
    "triton_smoke.metal.cpu_stand_in": {
        **{name: f"{_STAND_IN}:{name}" for name in ("ATTRIBUTE", "Extent", "KERNEL", "SHARED_VARIABLE")},
        **{name: f"{_STAND_IN}.build:{name}" for name in ("FLAGS", "SEARCH_PATHS")},
        "HEADERS": f"{_STAND_IN}.build:HERE",
        "METAL_SEMANTICS": f"{_STAND_IN}.build:SEMANTICS",
    },
}
# The Triton of each PyTorch before 2.14. `doctor.pytorch.pairs()` has all of them.
EARLIER_PAIRS = {(2, torch): (3, triton) for torch, triton in enumerate((0, 1, 2, 3, 4, 5, 6, 6, 7, 7), start=4)}


def install() -> None:
    sys.meta_path.insert(0, _LeftNames())


class _LeftNames:
    """Gives each module of `LEFT` a `__getattr__` as it is loaded, which Python asks only for names that it lacks."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name in LEFT else None
        if spec:
            run = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                vars(module)["__getattr__"] = functools.partial(_left, name)
                run(module)

            spec.loader.exec_module = exec_module
        return spec  # type: ignore[no-any-return]


@functools.cache
def _left(module: str, name: str) -> Any:
    if name not in LEFT[module]:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    warnings.warn(f"{module}.{name} is kept only for callers of version 0.1.0", DeprecationWarning, stacklevel=2)
    return pkgutil.resolve_name(LEFT[module][name])
