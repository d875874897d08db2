"""Lets layers that were written for CUDA tune on CPU tensors and the stub driver, which runs nothing.

The compiler's work is real. The GPU's is made up: each kernel takes between 0.05 and 0.15 ms, by a hash of its options
and constants, and `synchronize` sleeps until the work that was queued would have ended.
"""

import contextlib
import time
import zlib
from types import SimpleNamespace
from typing import Any

import torch
import triton

CLEAR_CACHE_MS, SHORTEST_KERNEL_MS, KERNEL_SPREAD_MS = 0.1, 0.05, 0.1
H100 = SimpleNamespace(name="NVIDIA H100", major=9, minor=0, multi_processor_count=132, total_memory=80 << 30)


class Stream:
    def __init__(self) -> None:
        self.milliseconds = 0.0  # of all work so far
        self._ends_at = 0.0

    def queue(self, milliseconds: float) -> None:
        self.milliseconds += milliseconds
        self._ends_at = max(self._ends_at, time.monotonic()) + milliseconds / 1000

    def synchronize(self, device: object = None) -> None:
        time.sleep(max(0, self._ends_at - time.monotonic()))


STREAM = Stream()


class Event:
    def __init__(self, enable_timing: bool) -> None:
        self._at = 0.0

    def record(self) -> None:
        self._at = STREAM.milliseconds

    def elapsed_time(self, end: "Event") -> float:
        return end._at - self._at


def install() -> None:
    answers = {
        "is_available": True,
        "current_device": 0,
        "device_count": 1,
        "get_device_capability": (H100.major, H100.minor),
        "get_device_name": H100.name,
        "get_device_properties": H100,
        "current_stream": SimpleNamespace(cuda_stream=0),
        "device": contextlib.nullcontext(),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    torch.cuda.Event, torch.cuda.synchronize = Event, STREAM.synchronize
    torch.empty = torch.ones  # no kernel fills a tensor here, and Liger reads a size to allocate from one
    driver = triton.runtime.driver.active
    driver.get_empty_cache_for_benchmark = lambda: None
    driver.clear_cache = lambda _: STREAM.queue(CLEAR_CACHE_MS)
    driver.launcher_cls = _launcher


def _launcher(source: Any, metadata: Any) -> Any:
    identity = f"{source.constants} {metadata.num_warps} {metadata.num_stages}"
    milliseconds = SHORTEST_KERNEL_MS + KERNEL_SPREAD_MS * zlib.crc32(identity.encode()) / 2**32
    return lambda *_: STREAM.queue(milliseconds)
