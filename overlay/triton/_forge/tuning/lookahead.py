"""Has workers compile the candidates that upstream's loop has yet to reach.

When the loop meets a kernel that is not in the cache, that one and the later ones go to the workers. Each launch then
waits for its own entry. Whatever no worker made is compiled in its turn, which is also where its error is met.
"""

import dataclasses
import math
import os
import time
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from triton import knobs
from triton._forge import notices, oserrors
from triton._forge.cache import groups
from triton._forge.tuning import front_end, policy, pool, worker
from triton._forge.tuning.front_end import Compilation
from triton._forge.tuning.progress import Progress
from triton.compiler import CompiledKernel, make_backend
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.cache import get_cache_manager


class Job(NamedTuple):
    name: str
    module: front_end.Module
    settings: worker.Settings


@dataclasses.dataclass
class Lookahead:
    wrapped: Any  # the JITFunction, or the heuristics around it
    launch: Callable[[Any, Any], object]  # of such a kernel with a config, as a warm-up
    later: Callable[[], list[Any]]  # the configs after the current one that it has not given yet
    may_overlap: Callable[[], bool]  # whether the current candidate may be timed while others compile
    progress: Progress

    def __post_init__(self) -> None:
        self.function = front_end.jit_function(self.wrapped)
        self._server: Any = None
        self._jobs: dict[str, Job] = {}  # by the kernel's hash
        self._submitted: set[str] = set()

    def kernel(self, source: Any, target: Any, options: Any) -> Any:
        current, kernel = Compilation(source, target, options), None
        if target.backend in policy.TARGETS and not policy.compiler_is_observed():
            if current.digest not in self._jobs and _is_missing(current):
                self._look_ahead(current)
            kernel = self._take(current)
        kernel = kernel or self.function.compile(source, target=target, options=options.__dict__)
        if self._jobs and not self.may_overlap():
            if len(self._jobs) == 1 and not self._server.is_ready():
                self.close()  # the kernels are small, so the last is compiled sooner than the server starts
            self._wait(self._submitted)
        return kernel

    def close(self) -> None:
        self._jobs.clear()
        for name in self._submitted:
            self._server.withdraw(name)
        if self._server:
            self._server.starter.wait()

    def _look_ahead(self, current: Compilation) -> None:
        configs = self.later()
        if not configs or policy.compiler_is_patched(self.function, make_backend(current.target)):
            return
        if (workers := policy.workers()) < 2 or (server := pool.server()) is None:
            return
        self._server, modules, settings = server, front_end.FrontEnd(), worker.Settings.current()

        def submit(each: Compilation) -> None:
            if each.digest not in self._jobs and _is_missing(each):
                module = modules.run(each)
                self._submitted.add(name := pool.new_name(workers))
                server.submit(name, worker.Request.of(each, module.text, settings))
                self._jobs[each.digest] = Job(name, module, settings)

        def submit_config(config: Any) -> None:
            for each in front_end.dry_run(self.wrapped, lambda kernel: self.launch(kernel, config)):
                submit(each)

        # While the server starts, the caller has nothing better to do than to compile the current one.
        if server.is_ready() and not _attempt(submit, current):
            return
        # The slowest decides when the tune ends, so it starts first.
        for config in sorted(configs, key=_likely_compile_time, reverse=True):
            if not _attempt(submit_config, config):
                return

    def _take(self, current: Compilation) -> Any:
        """The kernel that a worker compiled, announced as if it had been compiled here and now."""
        source, digest = current.source, current.digest
        if (job := self._jobs.get(digest)) is None:
            return None
        if self._server.is_ready():
            self._wait({job.name})
        result = self._server.result(job.name)
        self._server.withdraw(self._jobs.pop(digest).name)
        if result is None and self._server.is_ready():
            self._wait(self._submitted)  # it may have lacked the memory that the others hold
        if result is None or result.metadata is None:
            return None
        cache = get_cache_manager(digest)
        if job.settings != worker.Settings.current():  # a hook has changed one, which the key may not cover
            with oserrors.suppressed():
                os.remove(cache.get_file(groups.PREFIX + _group(source)) or "")
            return None
        try:
            kernel = (files := cache.get_group(_group(source))) and CompiledKernel(source, files, digest)
        except FileNotFoundError:  # pruned this moment
            return None
        if kernel:
            _announce(kernel, job.module, result)
        return kernel

    def _wait(self, names: Collection[str]) -> None:
        while True:
            unfinished = self._server.unfinished() & self._submitted
            self.progress.show("compiled", len(self._submitted - unfinished), len(self._submitted))
            if unfinished.isdisjoint(names):
                return
            time.sleep(pool.POLL_SECONDS)


def _attempt(step: Callable[[Any], None], candidate: Any) -> bool:
    """False after an error that ends the tune in this candidate's turn. One that will not come again is raised now."""
    try:
        step(candidate)
    except CompileTimeAssertionFailure:
        pass  # upstream's loop goes on after this one
    except Exception as error:
        # Only a second try tells a candidate's own error from a signal handler's, which can come at any line.
        try:
            step(candidate)
        except Exception as again:
            if _kinds(again) == _kinds(error):
                return False
        raise
    return True


def _kinds(error: BaseException | None) -> list[type]:
    return [type(error), *_kinds(error.__cause__)] if error else []


def _announce(kernel: Any, module: front_end.Module, result: worker.Result) -> None:
    for held in module.prints:
        held()
    for message in result.notices:
        notices.warn_once(message)
    if result.output:
        with oserrors.suppressed():
            os.write(2, result.output)
    if listener := knobs.compilation.listener:
        times = dataclasses.replace(result.times, ir_initialization=int(module.seconds * 1e6))
        files = kernel.metadata_group
        listener(src=kernel.src, metadata=result.metadata, metadata_group=files, times=times, cache_hit=False)


def _group(source: Any) -> str:
    return f"{source.name[:150]}.json"


def _is_missing(compilation: Compilation) -> bool:
    name = groups.PREFIX + _group(compilation.source)
    return knobs.compilation.always_compile or not get_cache_manager(compilation.digest).has_file(name)


def _likely_compile_time(config: Any) -> tuple[float, int]:
    """It follows the code that each thread runs, which grows with the tile, and faster still with fewer warps."""
    tile = math.prod(size for size in config.kwargs.values() if type(size) is int and size > 0)
    return tile / (config.num_warps or 1) ** 2, config.num_stages or 0
