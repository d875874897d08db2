"""Changes another package's module once it has been imported, without importing it any sooner."""

import importlib.abc
import importlib.util
import sys
import threading
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Change = Callable[[ModuleType], None]


def after_import(name: str, change: Change) -> None:
    """Calls `change` with the module: now if it is loaded, and otherwise before whoever imports it first gets it.

    A change that fails is reported, and the import goes on: a program that never needed the change must still run.
    """

    def carefully(module: ModuleType) -> None:
        try:
            change(module)
        except Exception as error:  # not as a warning, which a program may have turned into an error
            print(f"triton-apple could not adapt this version of {name}: {error!r}", file=sys.stderr)

    if module := sys.modules.get(name):
        carefully(module)
    else:
        sys.meta_path.insert(0, _Finder(name, carefully))


class _Finder(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, change: Change) -> None:
        self._name, self._change = name, change
        self._asking_the_others = threading.local()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self._name or getattr(self._asking_the_others, "now", False):
            return None
        self._asking_the_others.now = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._asking_the_others.now = False
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self._change)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, change: Change) -> None:
        self._loader, self._change = loader, change

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._change(module)
