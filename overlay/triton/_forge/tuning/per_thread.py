"""An Autotuner keeps the call that it is tuning in its own attributes, where two threads would mix theirs up."""

import threading
import weakref
from typing import Any


class PerThread:
    """An attribute of which a thread reads what it set itself. If it set nothing, it reads what any thread set last."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, instance: Any, value: Any) -> None:
        instance.__dict__[self._name] = _own(instance)[self._name] = value

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        if self._name not in instance.__dict__:
            raise AttributeError(f"{type(instance).__name__!r} object has no attribute {self._name!r}")
        return _own(instance).get(self._name, instance.__dict__[self._name])

    def __delete__(self, instance: Any) -> None:
        self.__get__(instance)
        del instance.__dict__[self._name]
        _own(instance).pop(self._name, None)


def _own(instance: Any) -> dict[str, Any]:
    """This thread's values. They are kept beside the instance, where a copy of it does not share them."""
    try:
        return _locals[id(instance)].__dict__
    except KeyError:
        weakref.finalize(instance, _locals.pop, id(instance), None).atexit = False
        return _locals.setdefault(id(instance), threading.local()).__dict__


_locals: dict[int, threading.local] = {}
