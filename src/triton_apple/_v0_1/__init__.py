"""The modules of release 0.1 that have since moved. Each is a facade, which forwards to today's code and warns once.

Nothing outside this package imports it. `paths/` holds the files that Python finds under the old names.
"""

import importlib
import importlib.machinery
import sys
import warnings
from types import ModuleType
from typing import Any

from triton_apple._v0_1.names import MODULES

ROOT = "triton_apple"


class Facade(ModuleType):
    def __init__(self, name: str) -> None:
        super().__init__(f"{ROOT}.{name}", "A facade of triton-apple 0.1.")
        self._places = MODULES[name]
        self._has_warned = False
        self.__all__ = list(self._places)

    def __getattr__(self, name: str) -> Any:
        if name not in self._places:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        if not self._has_warned:
            self._has_warned = True
            message = f"{self.__name__} has moved: see the table of stages in triton-forge's docs/internals/metal.md"
            warnings.warn(message, DeprecationWarning, stacklevel=2)
        module, new_name = self._places[name]
        return getattr(importlib.import_module(f"{ROOT}.{module}"), new_name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._places]


def stand_for(package: str) -> None:
    """Puts facades in the place of an old package, which is being imported, and of all its modules."""
    parent = Facade(package.removeprefix(f"{ROOT}."))
    parent.__path__, parent.__spec__ = [], sys.modules[package].__spec__
    for name in MODULES:
        outer, _, inner = name.partition(".")
        if f"{ROOT}.{outer}" == package and inner:
            child = sys.modules[f"{ROOT}.{name}"] = Facade(name)
            child.__spec__ = importlib.machinery.ModuleSpec(child.__name__, None)
            setattr(parent, inner, child)
    sys.modules[package] = parent
