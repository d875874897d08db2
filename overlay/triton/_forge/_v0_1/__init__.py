"""What the releases of version 0.1.0 offered in `triton._forge`, and today's code no longer uses.

`triton._forge.tuning` finds the modules in `tuning/` under their old names. They give the results that they gave, but
start no thread and give up no candidate: each compilation runs on its caller's thread.
"""

import warnings


def retire(module: str) -> None:
    message = f"{module} is kept for callers of version 0.1.0. triton._forge.tuning.search compiles in parallel"
    warnings.warn(message, DeprecationWarning, stacklevel=3)
