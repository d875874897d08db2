"""What an Autotuner calls in place of its loops over the candidates. They keep upstream's order, and skip none."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from triton import knobs
from triton._forge.cache.timings import StoredTimings
from triton._forge.tuning import gpu_model, hooks, policy, race, resources
from triton._forge.tuning.lookahead import Lookahead
from triton._forge.tuning.progress import Progress
from triton.runtime.driver import driver


def timings(tuner: Any, configs: Sequence[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[Any, Any]:
    """Each candidate's timing, in the order of `configs`."""

    def bench(config: Any) -> Any:
        return tuner._bench(*args, config=config, **kwargs)

    def launch(kernel: Any, config: Any) -> None:
        kernel.run(*args, **{**kwargs, **config.all_kwargs(), "warmup": True})

    if policy.is_serial():
        return {config: bench(config) for config in configs}
    configs, overlaps, stored = list(configs), policy.overlaps(), None
    # Upstream stores nothing for configs with a hook. Ranks that wait for each other must all time the same ones.
    if tuner.cache_results and not any(config.pre_hook for config in configs) and not resources.is_distributed():
        stored = StoredTimings(tuner, kwargs, gpu_model.current(driver.active))
    known = stored.of(configs) if stored else {}
    new = [config for config in configs if config not in known]
    # A hook may set a descriptor's block shape, which is part of the signature, and hooks run only in their turn.
    hooked = tuner.user_defined_pre_hook or any(config.pre_hook for config in configs)
    by_tile = hooked and any(hasattr(value, "block_shape") for value in (*args, *kwargs.values()))
    with race.racing() as contest:
        # Our timer bears busy cores. One of the user's may not.
        found = _in_turn(tuner, new, bench, launch, lambda: overlaps and contest.is_launching, by_tile)
    known.update(zip(new, found, strict=True))
    if stored:
        stored.add(known)
    return {config: known[config] for config in configs}


def warm_up(tuner: Any, configs: Sequence[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
    """Each candidate's kernel, for `Autotuner.warmup`."""

    def launch(kernel: Any, config: Any) -> Any:
        return kernel.warmup(*args, **kwargs, **config.all_kwargs())

    if policy.is_serial():
        return [launch(tuner.fn, config) for config in configs]
    return _in_turn(tuner, configs, lambda config: launch(tuner.fn, config), launch, lambda: True, by_tile=False)


def _in_turn(
    tuner: Any,
    configs: Sequence[Any],
    visit: Callable[[Any], Any],
    launch: Callable[[Any, Any], object],
    may_overlap: Callable[[], bool],
    by_tile: bool,
) -> list[Any]:
    """What `visit` gives for each config, while workers compile the later ones. `by_tile`: only those of its kwargs."""
    unseen, results = dict(enumerate(configs := list(configs))), list[Any]()

    def later() -> list[Any]:
        current = configs[len(results)]
        return [unseen.pop(at) for at in list(unseen) if not by_tile or unseen[at].kwargs == current.kwargs]

    progress = Progress(tuner.base_fn.__name__, wanted=not knobs.autotuning.print)
    lookahead = Lookahead(tuner.fn, launch, later, may_overlap, progress)
    token = hooks.lookahead.set(lookahead)
    with contextlib.closing(progress), contextlib.closing(lookahead):
        try:
            for at, config in enumerate(configs):
                unseen.pop(at, None)
                results.append(visit(config))
                progress.show("timed", len(results), len(configs))
        finally:
            hooks.lookahead.reset(token)
    return results
