"""Times kernels by the host's clock. PyTorch's MPS events can hang, or come back in the wrong order."""

import functools
import math
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from triton_apple.runtime.devices import Device, GPUAbortError

SAMPLES = 10


class Event:
    """Waits for the GPU as it is recorded, so a time between two includes one round trip to it."""

    def __init__(self, device: Device, enable_timing: bool = True) -> None:
        self.synchronize = device.synchronize
        self._is_timed = enable_timing
        self._seconds: float | None = None

    def record(self, stream: Any = None) -> None:
        if self._is_timed:
            self.synchronize()
            self._seconds = time.perf_counter()

    def wait(self, stream: Any = None) -> None:
        """There is one queue, so later work waits by itself."""

    def query(self) -> bool:
        self.synchronize()
        return True

    def elapsed_time(self, end: "Event") -> float:
        if self._seconds is None or end._seconds is None:
            raise ValueError("to be timed, both events must be made with enable_timing=True, and recorded")
        return (end._seconds - self._seconds) * 1000


class DeviceInterface:
    """As much of torch.cuda as `triton.testing.do_bench` uses, for a driver of your own. Ours has device_module."""

    def __init__(self, device: Device) -> None:
        self.synchronize = device.synchronize
        self.Event = functools.partial(Event, device)


def do_bench(
    device: Device,
    call: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """The autotuner's timer, in milliseconds. A round trip takes longer than many kernels, so a sample is a batch."""
    from triton.testing import _summarize_statistics

    device.synchronize()  # an abort of earlier work is not this call's, and must reach the user
    try:
        times = _samples(device, call, warmup, rep)
    except GPUAbortError as error:
        # Having stopped early, it would otherwise look like the quickest candidate.
        warnings.warn(f"While a kernel was being timed, {error}", RuntimeWarning, stacklevel=2)
        return [math.inf] * len(quantiles) if quantiles and len(quantiles) > 1 else math.inf
    return _summarize_statistics(times, quantiles, return_mode)


def _samples(device: Device, call: Callable[[], object], warmup: float, rep: float) -> list[float]:
    def milliseconds_each(count: int) -> float:
        start, end = Event(device), Event(device)
        start.record()
        for _ in range(count):
            call()
        end.record()
        return start.elapsed_time(end) / count

    call()
    times = [milliseconds_each(1)]
    if device.has_real_timing:
        estimate = milliseconds_each(max(1, int(warmup / times[0])))
        calls = max(1, int(rep / estimate))
        samples = min(SAMPLES, calls)
        times = [milliseconds_each(calls // samples) for _ in range(samples)]
    return times
