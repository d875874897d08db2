"""Prints every public name that attribute access reaches after each import, one after another.

Those that a module only imports count too: other packages use them.
"""

import importlib
import sys
from types import ModuleType

# Each imports more, so a name that comes late on one Triton and early on another shows.
IMPORTS = ("triton", "triton.experimental.gluon", "triton.runtime.interpreter", "triton.profiler")


def names(module):
    for name, value in vars(module).items():
        if not name.startswith("_") or name == "_C":
            yield f"{module.__name__}.{name}"
            if isinstance(value, ModuleType) and value.__name__ == f"{module.__name__}.{name}":
                yield from names(value)


for imported in IMPORTS:
    importlib.import_module(imported)
    for name in names(sys.modules["triton"]):
        print(f"{imported}:{name}")
