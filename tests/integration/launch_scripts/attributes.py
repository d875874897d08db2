"""Prints every public name that attribute access reaches from Triton's modules, or those of a list that it does not."""

import functools
import sys
from pathlib import Path
from types import ModuleType

import triton
import triton.experimental.gluon


def names(module):
    for name, value in vars(module).items():
        is_module = isinstance(value, ModuleType)
        origin = value.__name__ if is_module else str(getattr(value, "__module__", "triton"))
        if origin.startswith("triton") and not name.startswith("_"):
            yield f"{module.__name__}.{name}"
            if is_module and origin == f"{module.__name__}.{name}":
                yield from names(value)


if len(sys.argv) == 1:
    print(*names(triton), sep="\n")
else:
    # Gluon's names go first: upstream reaches some of the compiler's modules only because Gluon imports them.
    for dotted in sorted(Path(sys.argv[1]).read_text().split(), key=lambda name: ".gluon.language" not in name):
        try:
            functools.reduce(getattr, dotted.split(".")[1:], triton)
        except AttributeError:
            print(dotted)
