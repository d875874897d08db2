"""Where Metal source runs: the Apple GPU, or the CPU stand-in."""

import abc
import array
import contextlib
import ctypes
import functools
import itertools
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from triton_apple.errors import MPSError

MARKER = """kernel void tt_marker(device int* out [[buffer(0)]], constant long& number [[buffer(1)]]) {
  *out = (int)number;
}
"""
FIRST_MARK = 0x4D41_0000  # any number that memory is unlikely to hold by chance


class GPUAbortError(MPSError):
    """macOS gave up on work that had been sent to the GPU."""


class Device(abc.ABC):
    """Runs MSL on PyTorch's tensors of one type of device."""

    torch_type: str
    name = "Apple GPU"
    arch = "apple"
    cores = 8  # the fewest that an Apple GPU commonly has; libraries size their grids by it
    has_real_timing = True

    @abc.abstractmethod
    def compile_shader(self, source: str) -> Any:
        """As torch.mps.compile_shader: `.NAME(*arguments, threads=, group_size=)` launches a kernel.

        An argument is a tensor, an int (for a `long`), a float, or a list of ints (for an array of `long`).
        Bad source is a SyntaxError, and a kernel that cannot be built is a RuntimeError at `.NAME`.
        """

    def load(self, source: str, metallib: bytes | None) -> Any:
        """`metallib` is `source` as Apple's compiler built it."""
        return self.compile_shader(source)

    def holds(self, tensor: Any) -> bool:
        return bool(tensor.device.type == self.torch_type)

    def allocation(self, tensor: Any) -> int:
        """A number that tensors have in common if they are views of the same memory."""
        return int(tensor.untyped_storage().data_ptr())

    def holds_apart(self, tensors: Sequence[Any]) -> bool:
        """`holds` and `allocation` at once, for tensors of PyTorch's: whether all are here, and none shares memory."""
        is_here = self._is_here
        return len({each.untyped_storage().data_ptr() for each in tensors if is_here(each)}) == len(tensors)

    @functools.cached_property
    def _is_here(self) -> Callable[[Any], bool]:
        return operator.attrgetter(f"is_{self.torch_type}")

    def new_words(self, count: int, first: Sequence[int]) -> Any:
        """A buffer of unsigned 32-bit words, all zero but for the first few."""
        import torch

        words = torch.zeros(count, dtype=torch.int32, device=self.torch_type)
        words[: len(first)] = torch.tensor([ctypes.c_int32(word).value for word in first], dtype=torch.int32)
        return words

    def read_words(self, words: Any, count: int) -> Sequence[int]:
        """Waits for the kernels that were launched."""
        return [word & 0xFFFFFFFF for word in words[:count].cpu().tolist()]

    def synchronize(self) -> None:
        import torch

        getattr(torch, self.torch_type).synchronize()


class AppleGPU(Device):
    torch_type = "mps"

    def __init__(self) -> None:
        import torch

        self._mps = torch.mps
        self._marks = itertools.count(FIRST_MARK)
        self.name = torch.backends.mps.get_name()
        chip = re.search(r"\bM\d+(?: (?:Pro|Max|Ultra))?", self.name)
        if chip:  # a virtual machine's GPU has no such name
            self.arch = "apple-" + chip[0].lower().replace(" ", "-")
            with contextlib.suppress(RuntimeError):  # it asks the I/O registry, which a sandbox may hide
                self.cores = torch.backends.mps.get_core_count()

    def compile_shader(self, source: str) -> Any:
        return self._mps.compile_shader(source)

    def load(self, source: str, metallib: bytes | None) -> Any:
        if metallib and hasattr(self._mps, "load_metallib"):  # from PyTorch 2.13
            return self._mps.load_metallib(metallib)
        return self.compile_shader(source)

    @functools.cached_property
    def _marker(self) -> Any:
        return self.compile_shader(MARKER).tt_marker

    @property
    def simd_width(self) -> int:
        return int(self._marker.thread_execution_width)

    def read_words(self, words: Any, count: int) -> Sequence[int]:
        self.synchronize()  # or the log of an aborted kernel would read as if no assertion had failed
        return super().read_words(words, count)

    def synchronize(self) -> None:
        """Raises if the work that it waited for was aborted, as far as that can be told.

        PyTorch never asks whether a command buffer ran to its end. So this adds one more kernel to it, which writes a
        fresh number, and reads that back. It cannot see an abort in a buffer that PyTorch had already sent off.
        """
        import torch

        mark, number = torch.empty(1, dtype=torch.int32, device="mps"), next(self._marks)
        self._marker(mark, number, threads=1, group_size=1)
        if mark.item() != number:
            what = "the GPU did not finish its work, so the tensors that it was writing hold wrong numbers"
            fix = "macOS stops a kernel that uses a bad address or runs for seconds: check the masks, or split the work"
            raise GPUAbortError(what, fix)


class _HostWords(array.array):  # type: ignore[type-arg]
    def data_ptr(self) -> int:
        return self.buffer_info()[0]


class CPUStandIn(Device):
    """Needs no PyTorch: a tensor is anything with `dtype` and `data_ptr()`."""

    torch_type = "cpu"
    name = "CPU stand-in for an Apple GPU"
    arch = "apple-stand-in"
    has_real_timing = False

    def compile_shader(self, source: str) -> Any:
        from triton_apple import stand_in

        return stand_in.compile_shader(source)

    def holds(self, tensor: Any) -> bool:
        return str(getattr(tensor, "device", "cpu")) == "cpu"

    def allocation(self, tensor: Any) -> int:
        if hasattr(tensor, "untyped_storage"):
            return super().allocation(tensor)
        base = getattr(tensor, "base", None)  # a NumPy view's
        return self.allocation(base) if hasattr(base, "data_ptr") else int(tensor.data_ptr())

    def new_words(self, count: int, first: Sequence[int]) -> Any:
        words = _HostWords("I", bytes(4 * count))
        words[: len(first)] = array.array("I", first)
        return words

    def read_words(self, words: Any, count: int) -> Sequence[int]:
        return list(words[:count])

    def synchronize(self) -> None:
        """A launch has finished by the time that it returns."""
