"""Metal as PyTorch offers it, run by the CPU stand-in.

A kernel's call follows _mps_MetalKernel in PyTorch's torch/csrc/mps/Module.cpp, and errors follow MetalShaderLibrary in
aten/src/ATen/native/mps/OperationUtils.mm. A test makes this Mac misbehave by replacing the functions of `Faults`.
"""

import itertools
import re
from types import SimpleNamespace

import numpy as np
import torch

from simulated_mps import extension
from triton_apple import stand_in

MAX_BUFFERS = 31
INDUCTORS_KERNEL = "kernel void generated_kernel"

compiled = []  # every source that reached the compiler
loaded = []  # every library that was built beforehand


class Faults:
    @staticmethod
    def miscompile(source):
        """What Apple's compiler takes the source to say."""
        return source

    @staticmethod
    def source_error(source):
        """What the compiler's front end objects to, if anything."""

    @staticmethod
    def pipeline_error(source):
        """Why no machine code can be made of the source, if none can."""

    @staticmethod
    def aborts(source):
        """Whether macOS kills the kernel, as it does one that faults or runs too long."""


class Kernel:
    max_threads_per_threadgroup = 1024
    thread_execution_width = 32
    _aborted_at = None

    def __init__(self, run, source):
        self._run, self._source = run, source

    def __call__(self, *arguments, threads, group_size=None):
        if group_size is not None and np.size(threads) != np.size(group_size):
            raise RuntimeError("Expected threads->size() == group_size->size() to be true")
        if len(arguments) > MAX_BUFFERS:
            raise RuntimeError(f"Metal has {MAX_BUFFERS} buffers")
        bound = [_bind(argument) for argument in arguments]
        # An abort takes the rest of its command buffer with it, and PyTorch never looks at that buffer's status.
        command_buffer = extension.library().waits()
        if Faults.aborts(self._source):
            Kernel._aborted_at = command_buffer
        if Kernel._aborted_at != command_buffer:
            self._run(*bound, threads=threads, group_size=group_size or 1)


class Library:
    def __init__(self, source):
        self._source = source
        understood = Faults.miscompile(_without_c10(source) if INDUCTORS_KERNEL in source else source)
        # Others' source leans on what GPUs let pass. Ours is held to the letter of the specification.
        self._kernels = stand_in.compile_shader(understood, strict="kernel void tt_" in source)

    def __getattr__(self, name):
        """Metal makes the machine code only now."""
        if not hasattr(self._kernels, name):
            raise RuntimeError(f"Failed to create function state object for: {name}")
        if error := Faults.pipeline_error(self._source):
            raise RuntimeError(f"Failed to created pipeline state object, error: {error}")
        return Kernel(getattr(self._kernels, name), self._source)


def compile_shader(source):
    # It is read with NSASCIIStringEncoding. PyTorch's own headers get away with other characters in their comments.
    compiled.append(source.encode("utf-8" if INDUCTORS_KERNEL in source else "ascii"))
    if error := Faults.source_error(source):
        raise SyntaxError(error)
    return Library(source)


def load_metallib(library):
    loaded.append(library)
    return Library(library.decode().partition("\n")[2])  # as apple_tools.py writes it


def _bind(argument):
    """A tensor is its buffer and its offset, even if it has no elements."""
    if isinstance(argument, torch.Tensor):
        if not argument.is_mps:
            if argument.dim():
                raise RuntimeError("Passed CPU tensor to MPS op")
            return argument.float() if argument.dtype == torch.float64 else argument  # a scalar goes by its value
        start = extension.library().contents(argument.untyped_storage().data_ptr()) or 0
        first = start + argument.storage_offset() * argument.element_size()
        return SimpleNamespace(data_ptr=lambda: first, host_extent=(start, start + argument.untyped_storage().nbytes()))
    values = argument if isinstance(argument, list | tuple) else [argument]
    if not values or not all(isinstance(value, int | float) for value in values):
        raise RuntimeError("Unsupported argument type")
    if any(isinstance(value, int) and not -(2**63) <= value < 2**63 for value in values):
        raise RuntimeError("Unable to cast Python instance of type <class 'int'> to C++ type 'long'")
    return argument


def _without_c10(source):
    """Inductor starts with PyTorch's Metal headers, which the stand-in cannot compile and simple kernels do not use.

    It also leaves the numbering of buffers to Metal, while the stand-in wants it written out.
    """

    def number_buffers(kernel):
        slots = itertools.count()
        return re.sub(r"\b(device|constant) [^,]+", lambda found: f"{found[0]} [[buffer({next(slots)})]]", kernel[0])

    return stand_in.KERNEL.sub(number_buffers, source[source.index(INDUCTORS_KERNEL) :])
