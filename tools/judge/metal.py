"""Sends a launch through the Metal backend and its CPU stand-in, and says what came of it."""

import traceback
from dataclasses import dataclass
from unittest import mock

import torch
import triton
from triton.runtime.errors import OutOfResources

from tools import msl_check
from triton_apple.interpreter.comparison import differences
from triton_apple.interpreter.launches import TYPES, Memory
from triton_apple.shader import Unsupported

# Worst first.
STATUSES = ("WRONG", "crash", "bad MSL", "refused", "no answer", "right")


@dataclass(frozen=True)
class Verdict:
    status: str
    detail: str = ""
    msl: str = ""


def verdict(kernel, launch, answer, tolerance, clang=None, **options):
    """With `clang`, the MSL must also pass msl_check."""
    memory, sources = Memory(launch.buffers), []
    device = triton.runtime.driver.active.device
    compile_shader = device.compile_shader

    def keep(source):
        sources.append(source)
        return compile_shader(source)

    kernel.device_caches.clear()  # or a kernel that was launched before would not show its source
    try:
        with mock.patch.object(device, "compile_shader", keep):
            kernel[launch.grid](**launch.bound(lambda tensor: view(memory, tensor)), **launch.options, **options)
    except Exception as error:
        return Verdict(*_failure(error), "".join(sources[-1:]))
    msl = "".join(sources[-1:])
    if wrong := "\n".join(differences(launch, answer, memory, tolerance)):
        return Verdict("WRONG", wrong, msl)
    if clang and (found := [each for source in sources for each in msl_check.findings(source, clang)]):
        return Verdict("bad MSL", "\n".join(found), msl)
    return Verdict("right", msl=msl)


def view(memory, tensor):
    empty = torch.empty(0, dtype=getattr(torch, TYPES[tensor.element]))
    storage = torch.from_numpy(memory.buffers[tensor.buffer]).untyped_storage()
    return empty.set_(storage, tensor.offset, tensor.shape, tensor.strides)


def _failure(error):
    while error.__cause__:
        error = error.__cause__
    if isinstance(error, Unsupported | OutOfResources):
        return "refused", str(error)
    if isinstance(error, SyntaxError):
        return "bad MSL", "\n".join(line for line in str(error).splitlines() if "error" in line)
    frames = traceback.format_tb(error.__traceback__)[-3:]
    return "crash", f"{type(error).__name__}: {getattr(error, 'error_message', None) or error}\n{''.join(frames)}"
