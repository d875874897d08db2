"""Runs many jobs in one child process, and starts another when a stray pointer or an endless loop ends it."""

import multiprocessing
import signal
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

JOBS_PER_PROCESS = 500  # compiled kernels are never unloaded


def each(function, jobs, cpu_seconds):
    """Yields each job with `function(job)`, or with None if the process died of it."""
    pending = list(jobs)[::-1]
    while pending:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            for _ in range(min(len(pending), JOBS_PER_PROCESS)):
                job = pending.pop()
                try:
                    yield job, pool.submit(_limited, function, job, cpu_seconds).result()
                except BrokenProcessPool:
                    yield job, None
                    break


def _limited(function, job, cpu_seconds):
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)  # with no handler, so that it also ends native code
    return function(job)
