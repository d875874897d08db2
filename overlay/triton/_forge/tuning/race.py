"""Times candidates as `triton.testing.do_bench` does, but only until it is clear how each compares with the best."""

import contextlib
import functools
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

# do_bench's defaults. Whoever asks for other durations gets them.
WARMUP_MS, BUDGET_MS = 25, 100
# What the autotuner hands to its benchmark function.
LAUNCH_NAME = "Autotuner._bench.<locals>.kernel_call"

FIRST_RUNS, MOST_RUNS_AT_ONCE = 5, 64
CLEAR_LOSS = 1.15
CONTENDER_MS = 5.0
PRECISION, TIMER_RESOLUTION_MS = 0.01, 0.0001
# The cache is cleared for this long before each run, so that Python has queued the launch by the time that the GPU
# reaches the first event. On a large GPU, once is too short, and the run's time would include Python's.
COVER_MS, MOST_FLUSHES = 0.2, 4
# A GPU that has had nothing to do for this long may have lowered its clocks.
IDLE_SECONDS = 0.25

_active: ContextVar["Race | None"] = ContextVar("race", default=None)


def is_decided(samples: Sequence[float], best: float, overhead: float) -> bool:
    """Whether more runs of a candidate would tell nothing new. Noise only ever adds time to a run."""
    ordered, count = sorted(samples), len(samples)
    spent = count * (ordered[0] + overhead)
    if ordered[0] > best * CLEAR_LOSS or spent >= BUDGET_MS:
        return True
    # The median lies between these two order statistics with a confidence of about 95%.
    reach = math.ceil(math.sqrt(count))
    if count // 2 + reach >= count:
        return False
    low, high = ordered[count // 2 - reach], ordered[count // 2 + reach]
    precise = (high - low) / 2 <= max(low * PRECISION, TIMER_RESOLUTION_MS)
    return low > best or (precise and spent >= CONTENDER_MS)


class Stopwatch:
    """Times runs with the device's events, each after the L2 cache was cleared."""

    def __init__(self, driver: Any) -> None:
        self._device = driver.get_device_interface()
        buffer = driver.get_empty_cache_for_benchmark()
        self.flush = functools.partial(driver.clear_cache, buffer)

    def run(self, launch: Callable[[], object], count: int, flushes: int) -> list[float]:
        events = [[self._device.Event(enable_timing=True) for _ in ("start", "end")] for _ in range(count)]
        for start, end in events:
            for _ in range(flushes):
                self.flush()
            start.record()
            launch()
            end.record()
        self._device.synchronize()
        return [start.elapsed_time(end) for start, end in events]


class Race:
    def __init__(self) -> None:
        self.best = math.inf
        self.medians: list[float] = []  # of the candidates so far
        self.is_launching = False  # a candidate for the first time, which is when it compiles
        self._last_run = -math.inf
        self._flush_ms = 0.0

    def time(self, launch: Callable[[], object], driver: Any) -> list[float]:
        """The milliseconds that each run took."""
        self.is_launching = True
        try:
            launch()
        finally:
            self.is_launching = False
        driver.get_device_interface().synchronize()
        watch = Stopwatch(driver)
        if not self._flush_ms:
            self._flush_ms = max(min(watch.run(watch.flush, FIRST_RUNS, 1)), TIMER_RESOLUTION_MS)
        flushes = min(math.ceil(COVER_MS / self._flush_ms), MOST_FLUSHES)
        overhead = max(flushes * self._flush_ms, COVER_MS)
        if time.monotonic() - self._last_run > IDLE_SECONDS:
            watch.run(launch, int(WARMUP_MS / (watch.run(launch, 1, flushes)[0] + overhead)), flushes)
        samples = watch.run(launch, FIRST_RUNS, flushes)
        while not is_decided(samples, self.best, overhead):
            samples += watch.run(launch, min(max(FIRST_RUNS, len(samples) // 4), MOST_RUNS_AT_ONCE), flushes)
        self._last_run = time.monotonic()
        self.medians.append(statistics.median(samples))
        self.best = min(self.medians)
        return samples


@contextlib.contextmanager
def racing() -> Iterator[Race]:
    race = Race()
    token = _active.set(race)
    try:
        yield race
    finally:
        _active.reset(token)


def for_benchmark(function: object, warmup: float, rep: float) -> Race | None:
    """The race that a call of do_bench belongs to, if it has left all choices to Triton."""
    by_default = (warmup, rep) == (WARMUP_MS, BUDGET_MS) and getattr(function, "__qualname__", "") == LAUNCH_NAME
    return _active.get() if by_default else None
