"""The functions that `torch.cuda`, `torch.xpu` and their kin have in common, for the active driver's one device.

PyTorch sends all of a Mac's work down one queue, in order. So every stream is that queue, and no wait is needed.
"""

import contextlib
import os
from dataclasses import dataclass
from typing import Any

from triton_apple.runtime import timing
from triton_apple.runtime.devices import Device
from triton_apple.shader import MAX_THREADS, THREADGROUP_BYTES


@dataclass(frozen=True)
class DeviceProperties:
    name: str
    multi_processor_count: int
    total_memory: int
    warp_size: int = 32
    max_threads_per_block: int = MAX_THREADS
    shared_memory_per_block: int = THREADGROUP_BYTES


class Event(timing.Event):
    def __init__(self, enable_timing: bool = False, *others: Any, **options: Any) -> None:
        super().__init__(active_device(), enable_timing)


class Stream:
    def __init__(self, *arguments: Any, **options: Any) -> None:
        pass

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream)

    def __hash__(self) -> int:
        return 0

    def synchronize(self) -> None:
        synchronize()

    def query(self) -> bool:
        synchronize()
        return True

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def wait_event(self, event: Event) -> None:
        pass

    def wait_stream(self, stream: "Stream") -> None:
        pass


def active_device() -> Device:
    from triton.runtime import driver

    found: Device = driver.active.device
    return found


def synchronize(device: Any = None) -> None:
    active_device().synchronize()


def current_device() -> int:
    return 0


def set_device(device: Any) -> None:
    index = str(device).partition(":")[2] or (device if isinstance(device, int) else 0)
    if int(index) > 0:
        raise ValueError(f"a Mac has one GPU, so there is no device {device}")


def device(device: Any) -> contextlib.AbstractContextManager[None]:
    set_device(device)
    return contextlib.nullcontext()


def current_stream(device: Any = None) -> Stream:
    return Stream()


default_stream = current_stream


def set_stream(stream: Stream) -> None:
    pass


def stream(stream: Stream | None) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext()


def get_device_name(device: Any = None) -> str:
    return active_device().name


def get_device_properties(device: Any = None) -> DeviceProperties:
    # The GPU shares the machine's memory.
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return DeviceProperties(get_device_name(), active_device().cores, memory)
