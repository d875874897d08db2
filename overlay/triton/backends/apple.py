"""The Apple backend under the name that an in-tree one would have. It is the package triton-apple.

This is a module and not a package, since Triton imports every package in backends/ to compute its cache key.
"""

import importlib
import importlib.util
import sys

_BACKEND = "triton_apple.backend"

if importlib.util.find_spec("triton_apple") is None:
    raise ModuleNotFoundError(
        f"{__name__} is in the package triton-apple. Install triton-mps, which brings it, from the channel or the "
        "index that triton came from.",
        name=__name__,
    )
for module in ("compiler", "driver"):
    sys.modules[f"{__name__}.{module}"] = importlib.import_module(f"{_BACKEND}.{module}")
sys.modules[__name__] = sys.modules[_BACKEND]
