"""Triton's interpreter, corrected where it differs from compiled Triton, as a second opinion on one launch.

`triton-mps check --compare` and the project's own tests both use it. Its modules need NumPy and ml_dtypes, which
gives NumPy the narrow floats, but for `as_users_run_it`.
"""

import importlib.util

INSTALL = "pip install numpy ml_dtypes, or conda install -c conda-forge numpy ml_dtypes"


def is_available() -> bool:
    return all(importlib.util.find_spec(name) for name in ("numpy", "ml_dtypes"))
