"""Answers an old module path with a facade, and an old name with what it stands for now. Each warns once."""

import functools
import importlib
import importlib.util
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType, ModuleType
from typing import Any

from triton_forge._v0_1.names import GONE, LEFT, MODULES, NAMES

_ROOT = "triton_forge."
_replaced: dict[tuple[str, str], object] = {}  # by facade and name, what was there before a caller set it


def install() -> None:
    sys.meta_path.insert(0, _LeftNames())
    sys.meta_path.append(Importer())


def _new_path(old: str) -> str | None:
    rows = [row for row in MODULES if f"{old}.".startswith(f"{_ROOT}{row}.")]
    if not rows:
        return None
    row = max(rows, key=len)
    return _ROOT + MODULES[row] + old.removeprefix(_ROOT + row)


def _resolve(place: str) -> Any:
    module, _, name = place.partition(":")
    return getattr(importlib.import_module(_ROOT + module), name)


class _Facade(ModuleType):
    """Holds nothing but the facades below it."""

    def __getattr__(self, name: str) -> Any:
        old = self.__name__.removeprefix(_ROOT)
        if advice := GONE.get(f"{old}:{name}"):
            # `from ... import` would replace the text of an AttributeError with its own.
            raise ImportError(f"{self.__name__}.{name} is gone: {advice}")
        if name in NAMES.get(old, {}):
            return _resolve(NAMES[old][name])
        if name == "__all__":
            return [each for each in dir(self) if not each.startswith("_")]
        if name.startswith("__"):
            raise AttributeError(name)
        if "__path__" in vars(self) and Importer().find_spec(f"{self.__name__}.{name}"):
            return importlib.import_module(f"{self.__name__}.{name}")
        return getattr(self._today(), name)

    def __setattr__(self, name: str, value: object) -> None:
        """A caller who sets a limit or patches a function means the code that runs."""
        if name.startswith("__") or isinstance(value, _Facade):
            super().__setattr__(name, value)
        else:
            _replaced.setdefault((self.__name__, name), getattr(self._today(), name, None))
            setattr(self._today(), name, value)

    def __delattr__(self, name: str) -> None:
        """This is how mocking libraries undo what they set on an object that only forwarded the name."""
        if (self.__name__, name) in _replaced:
            setattr(self._today(), name, _replaced.pop((self.__name__, name)))
        else:
            super().__delattr__(name)

    def __dir__(self) -> list[str]:
        return sorted({*dir(self._today()), *NAMES.get(self.__name__.removeprefix(_ROOT), {})})

    def _today(self) -> ModuleType:
        return importlib.import_module(str(_new_path(self.__name__)))


class Importer:
    """Last among the finders, so it is asked only for paths at which there is no module."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        new = _new_path(name)
        try:
            found = importlib.util.find_spec(new) if new else None
        except ModuleNotFoundError:  # its parent is no package
            found = None
        if found is None:
            return None
        is_package = found.submodule_search_locations is not None
        return ModuleSpec(name, self, origin=found.origin, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Facade(spec.name)

    def exec_module(self, placeholder: ModuleType) -> None:
        new = str(_new_path(placeholder.__name__))
        advice = "is kept only for callers of version 0.1.0" if "._v0_1." in new else f"has moved to {new}"
        warnings.warn(f"{placeholder.__name__} {advice}", DeprecationWarning, stacklevel=2)

    def get_code(self, name: str) -> CodeType:
        """For `python -m`."""
        step = name.removeprefix(_ROOT).partition(".")[0]
        code = f"from {_ROOT}_v0_1.steps import run_step; run_step({step!r}, {_new_path(name)!r})"
        return compile(code, name, "exec")


class _LeftNames:
    """Gives each module of `LEFT` a `__getattr__` as it is loaded, which Python asks only for names that it lacks."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name, path) if name.startswith(_ROOT) and name[len(_ROOT) :] in LEFT else None
        if spec:
            run = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                vars(module)["__getattr__"] = functools.partial(_left, name)
                run(module)

            spec.loader.exec_module = exec_module
        return spec  # type: ignore[no-any-return]


@functools.cache
def _left(module: str, name: str) -> Any:
    place = LEFT[module.removeprefix(_ROOT)].get(name)
    if place is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    warnings.warn(f"{module}.{name} is kept only for callers of version 0.1.0", DeprecationWarning, stacklevel=2)
    return _resolve(place)
