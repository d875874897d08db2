"""The compilations of one autotuner's candidates, one after another."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from triton._forge._v0_1 import retire
from triton._forge.tuning import front_end, handover  # type: ignore[attr-defined]
from triton._forge.tuning.progress import Progress
from triton._forge.tuning.workers import Job, Pool

retire(__name__)

MODULE_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg", "waves_per_eu", "matrix_instr_nonkdim", "kpack")


class Batch:
    is_busy = False  # nothing runs in the background

    def __init__(self, compilations: dict[Any, Any], progress: Progress) -> None:
        self.offered = {each.identity: Job(each.run) for each in compilations.values()}
        self.jobs = {config: self.offered[each.identity] for config, each in compilations.items()}
        self._pool, self._progress = Pool(1), progress
        self._pool.add(self.offered.values())

    def is_ready(self, config: Any) -> bool:
        return config not in self.jobs or self.jobs[config].done

    def kernel(self, config: Any) -> Any:
        return self.jobs[config].result if config in self.jobs else None

    @property
    def is_half_idle(self) -> bool:
        return bool(self._pool.is_half_idle)

    def serve(self, wait: bool) -> None:
        self._pool.serve(wait)
        self._progress.show("compiled", sum(job.done for job in self.jobs.values()), len(self.jobs))

    def finish(self) -> None:
        while not self.is_half_idle:
            self.serve(wait=True)

    def close(self) -> None:
        self._pool.close()


@contextlib.contextmanager
def compiling(
    tuner: Any, configs: Sequence[Any], dry_run: Callable[[Any], object], progress: Progress
) -> Iterator[Batch]:
    function = front_end.jit_function(tuner.fn)
    found = {
        config: function and handover.intercept(function, functools.partial(dry_run, config)) for config in configs
    }
    with contextlib.closing(Batch({config: each for config, each in found.items() if each}, progress)) as batch:
        yield batch
