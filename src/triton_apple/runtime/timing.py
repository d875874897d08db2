"""Times kernels by the host's clock. PyTorch's MPS events can hang, or come back in the wrong order."""

import functools
import math
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from triton_apple.runtime.devices import Device, GPUAbortError

SAMPLES = 10
WARM_UP_MS = 50  # an Apple GPU reaches its full clock after about this much work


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
    warmup: float = WARM_UP_MS,
    rep: float = 100,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """The autotuner's timer, in milliseconds. A round trip takes longer than many kernels, so a sample is a batch."""
    from triton.testing import _summarize_statistics

    device.synchronize()  # an abort of earlier work is not this call's, and must reach the user
    try:
        call()
        rival = Rival(call, device.synchronize)
        (times,) = in_turns([rival], warmup, rep) if device.has_real_timing else [[rival.milliseconds_each(1)]]
    except GPUAbortError as error:
        # Having stopped early, it would otherwise look like the quickest candidate.
        warnings.warn(f"While a kernel was being timed, {error}", RuntimeWarning, stacklevel=2)
        return [math.inf] * len(quantiles) if quantiles and len(quantiles) > 1 else math.inf
    return _summarize_statistics(times, quantiles, return_mode)


class Rival(NamedTuple):
    call: Callable[[], object]  # which queues the work
    wait: Callable[[], object]

    def milliseconds_each(self, count: int) -> float:
        self.wait()
        start = time.perf_counter()
        for _ in range(count):
            self.call()
        self.wait()
        return (time.perf_counter() - start) * 1000 / count

    def warm_up(self, milliseconds: float) -> float:
        """Goes by the clock, since one call's time is mostly the round trip. Gives the time of a call in a batch."""
        count, spent = 1, 0.0
        while True:
            each = self.milliseconds_each(count)
            if (spent := spent + each * count) >= milliseconds:
                return each
            count = min(2 * count, math.ceil((milliseconds - spent) / each) + count // 2)


def in_turns(rivals: Sequence[Rival], warmup: float, rep: float, least_samples: int = 1) -> list[list[float]]:
    """Each rival's times for a call, from `rep` milliseconds of batches. They take turns, so that heat slows all."""
    estimates = [rival.warm_up(warmup) for rival in rivals]
    samples = max(least_samples, min(SAMPLES, int(rep / max(estimates))))
    times: list[list[float]] = [[] for _ in rivals]
    turns = list(zip(rivals, estimates, times, strict=True))
    for _ in range(samples):
        for rival, estimate, own in turns:
            own.append(rival.milliseconds_each(max(1, math.ceil(rep / samples / estimate))))
        turns.reverse()
    return times
