"""Keeps the autotuner fair on a GPU that slows down as it heats up, which a Mac on battery does by up to a third.

Triton times its candidates one after another, so an early one can win only because the GPU was still cool. Here a
candidate that comes near the leader is followed at once by the leader again. If the leader now takes a fifth longer
than it did, the candidate's time is scaled down as far. So all times are as if taken when the first candidate's was.
"""

import functools
import math
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from triton.runtime.autotuner import Autotuner

from triton_apple.runtime import timing

NEAR = 1.6  # heat does not explain a candidate that is slower than the leader by more than this

# For each autotuner that is at work, its leading config and that config's time.
_leaders: WeakKeyDictionary[Any, tuple[Any, float]] = WeakKeyDictionary()


@functools.cache
def adapt_the_autotuner() -> None:
    """A tune starts by pruning its candidates, and then times each with `_bench`."""
    prune, bench = Autotuner.prune_configs, Autotuner._bench

    @functools.wraps(prune)
    def start_afresh(tuner: Any, *arguments: Any, **keywords: Any) -> Any:
        _leaders.pop(tuner, None)
        return prune(tuner, *arguments, **keywords)

    @functools.wraps(bench)
    def bench_fairly(tuner: Any, /, *arguments: Any, config: Any, **meta: Any) -> Any:
        def times_of(candidate: Any) -> Any:
            return bench(tuner, *arguments, config=candidate, **meta)

        return _beside_the_leader(tuner, config, times_of) if _uses_our_clock(tuner) else times_of(config)

    Autotuner.prune_configs, Autotuner._bench = start_afresh, bench_fairly


def _uses_our_clock(tuner: Any) -> bool:
    """A timer of the user's own is called just as upstream calls it."""
    return getattr(tuner.do_bench, "func", None) is timing.do_bench and bool(tuner.do_bench.args[0].has_real_timing)


def _beside_the_leader(tuner: Any, config: Any, times_of: Callable[[Any], list[float]]) -> list[float]:
    """The median comes first among a candidate's times."""
    times, (leader, at_first) = times_of(config), _leaders.get(tuner, (None, math.inf))
    if leader is not None and times[0] <= at_first * NEAR and math.isfinite(now := times_of(leader)[0]):
        times = [each * at_first / now for each in times]
    if times[0] < at_first:
        _leaders[tuner] = config, times[0]
    return times
