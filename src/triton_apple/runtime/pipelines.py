"""Has Metal turn a kernel's source into a pipeline: the machine code that a launch runs."""

import contextlib
import re
from typing import Any

from triton.runtime.errors import OutOfResources

from triton_apple import signature
from triton_apple.errors import MPSError
from triton_apple.runtime.devices import Device
from triton_apple.shader import MAX_THREADS, Shader

# What Apple's compiler says when a kernel's tiles are too large, as in "Compute function exceeds available stack
# space" and "... exceeds available temporary registers".
TOO_LARGE = re.compile(r"exceeds available|threadgroup memory size", re.IGNORECASE)


class BuildError(MPSError, OutOfResources):  # type: ignore[misc]
    """Metal could not build a kernel. It is an OutOfResources so that the autotuner goes on to its next candidate."""

    def __init__(self, what: str, fix: str, source: str) -> None:
        self.what, self.fix, self.source = what, fix, source

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.what, self.fix, self.source)

    @property
    def is_too_large(self) -> bool:
        return bool(TOO_LARGE.search(self.what))


def build(device: Device, shader: Shader, source: str, metallib: bytes | None) -> Any:
    """The kernel, ready to call. `metallib` is `source` as Xcode built it, and is passed over if it does not load."""
    name = signature.entry_point(shader.name)
    kernel = None
    if metallib:
        with contextlib.suppress(RuntimeError):
            kernel = getattr(device.load(source, metallib), name)
    if kernel is None:
        kernel = _from_source(device, source, name)
    # Metal lowers the limit for a kernel that needs many registers.
    if shader.threads > (limit := getattr(kernel, "max_threads_per_threadgroup", MAX_THREADS)):
        raise OutOfResources(shader.threads, limit, "threads")
    return kernel


def _from_source(device: Device, source: str, name: str) -> Any:
    """Apple's compiler has two halves. The first reads the source, and the second runs when a kernel is looked up."""
    fix = "report it to triton-forge, with the kernel"
    try:
        library = device.compile_shader(source)
    except SyntaxError as error:
        raise BuildError(f"Metal shader compilation failed:\n{str(error).rstrip()}", fix, source) from None
    try:
        return getattr(library, name)
    except RuntimeError as error:
        if TOO_LARGE.search(str(error)):
            fix = "use smaller blocks, or more warps to share them"
        raise BuildError(f"Metal shader compilation failed:\n{str(error).rstrip()}", fix, source) from None
