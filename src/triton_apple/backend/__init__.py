"""The entry point: Triton imports `compiler` and `driver` from here whenever it is itself imported.

CUDA users pay for that too, so those two import the rest of this package only once they are used.
"""

import contextlib
import platform

# If this package is imported first, Triton must not come looking for classes in a module that is half loaded.
import triton  # noqa: F401

from triton_apple import errors, settings
from triton_apple.backend import selection

selection.make_way()
# A bad value of a variable is reported when a driver is looked for, rather than by `import triton`.
with contextlib.suppress(errors.MPSError):
    if (settings.uses_the_cpu() or platform.system() == "Darwin") and not settings.uses_triton_msl():
        from triton_apple import portability

        portability.install()
