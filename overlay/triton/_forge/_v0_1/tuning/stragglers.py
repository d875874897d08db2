"""The rule by which a candidate was predicted to lose, and given up. The tuner no longer applies it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from triton._forge._v0_1 import retire

retire(__name__)

# How many times slower than the best the loser must be. Fewer warps only add to its spills, but a larger tile may
# make up for some: in one of fla's kernels it saves a loop, and runs 1.4 times quicker.
LOSS_FOR_FEWER_WARPS, LOSS_FOR_LARGER_TILE = 1.5, 2.0
# In 32-bit words for each thread. A quick kernel may well spill a few.
MANY_SPILLS = 32


@dataclass(frozen=True)
class Timed:
    config: Any
    milliseconds: float
    spills: int


def witness(config: Any, timed: Iterable[Timed], best: float) -> Timed | None:
    """A timed candidate which shows that `config` will lose."""
    for each in timed:
        same_tile = (config.kwargs, config.num_stages) == (each.config.kwargs, each.config.num_stages)
        loss = LOSS_FOR_FEWER_WARPS if same_tile else LOSS_FOR_LARGER_TILE
        if each.spills >= MANY_SPILLS and each.milliseconds >= best * loss and asks_more(config, each.config):
            return each
    return None


def asks_more(config: Any, other: Any) -> bool:
    """Whether `config` differs from `other` only by larger integers, such as a tile's sides, or by fewer warps."""
    ours, theirs = config.all_kwargs(), other.all_kwargs()
    if ours.keys() != theirs.keys():
        return False
    return all(_is_no_lighter(name, ours[name], theirs[name]) for name in ours)


def _is_no_lighter(name: str, value: Any, other: Any) -> bool:
    if type(value) is not int or type(other) is not int or name in ("num_ctas", "maxnreg") or min(value, other) < 1:
        return bool(value == other)
    return value <= other if name == "num_warps" else value >= other
