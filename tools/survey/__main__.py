"""Runs third-party kernels through the Metal backend's CPU stand-in, and compares them with Triton's interpreter."""

import argparse
import collections
import contextlib
import dataclasses
import functools
import json
import re
import sys
import traceback
import warnings
from pathlib import Path

from triton.runtime.errors import OutOfResources

from benchmarks.msl_counts import shapes
from tools.judge import isolation, runs
from tools.judge.metal import STATUSES, Verdict, verdict, view
from tools.survey import recorder
from tools.survey.recordings import LIBRARIES, Cache, cases_of
from tools.survey.tolerance import is_vacuous
from triton_apple.checking import checking
from triton_apple.interpreter.comparison import tolerance_of
from triton_apple.interpreter.launches import Memory

RECORDING_SECONDS = 600  # for one case
VACUOUS = "but vacuous: it stores nothing that a factor of 1.25 would show in"


def record(cache, case):
    """Why it failed, or an empty string."""
    try:
        cache.write(case, recorder.record(case))
    except Exception:
        return traceback.format_exc(-3)
    return ""


def record_missing(cache, cases):
    """Gives the cases that could not be recorded."""
    missing, failed = [case for case in cases if not cache.path(case).exists()], []
    if missing:
        print(f"Recording {len(missing)} cases on the interpreter, into {cache.root}", flush=True)
    for case, error in isolation.each(functools.partial(record, cache), missing, RECORDING_SECONDS):
        if error != "":
            runs.report(case, Verdict("not recorded", error or "the process died"), None)
            failed.append(case)
    return failed


@functools.lru_cache(maxsize=1)
def recordings_of(cache, case):
    return cache.read(case)


def replay(cache, clang, job):
    recording = recordings_of(cache, job.case)[job.index]
    if isinstance(recording.answer, str):
        return Verdict("no answer", recording.answer)
    launch, answer = recording.launch, recording.answer
    found = verdict(recording.function(), launch, answer, tolerance_of(launch), clang)
    if found.status != "right":
        return found
    slow = {f"but a dot has {rule}" for dot in shapes.dots(found.msl) for rule in dot.broken_rules()}
    return dataclasses.replace(found, detail="\n".join([VACUOUS] * is_vacuous(launch, answer) + sorted(slow)))


def check(cache, job):
    """What `triton-mps check` finds in one launch, with the libraries' files named from their packages down."""
    recording = recordings_of(cache, job.case)[job.index]
    launch, memory = recording.launch, Memory(recording.launch.buffers)
    with checking(raises=False) as findings, contextlib.suppress(OutOfResources):
        recording.function()[launch.grid](**launch.bound(functools.partial(view, memory)), **launch.options)
    return [(each.kind, each.identity, re.sub(r"\S*/libraries/[^/]+/", "", str(each))) for each in findings]


def check_all(cache, jobs):
    """Prints each finding once, and then a tally. The libraries' bugs are no failure of ours, but a crash is."""
    seen, kernels, died = set(), collections.defaultdict(set), []
    for job, findings in isolation.each(functools.partial(check, cache), jobs, runs.CPU_SECONDS):
        died += [job.name] * (findings is None)
        for kind, identity, text in findings or ():
            kernels[job.library, kind].add(job.kernel)
            if (job.kernel, identity) not in seen:
                seen.add((job.kernel, identity))
                print(f"== {job.name}\n{text}", flush=True)
    print(f"\n{runs.core()}: {len(jobs)} launches of {len({(job.library, job.kernel) for job in jobs})} kernels")
    for (library, kind), names in sorted(kernels.items()):
        print(
            f"{library:12} {kind:10} {len(names):3} kernels: {', '.join(sorted(n.rpartition(':')[2] for n in names))}"
        )
    print(*(f"{runs.DIED.detail}: {name}\n" for name in died), sep="", end="")
    return int(bool(died))


def print_tally(statuses):
    """A kernel counts by its worst launch."""
    rows = collections.defaultdict(lambda: collections.defaultdict(list))
    for job, status in statuses.items():
        for row in (job.library, "all"):
            rows[row][job.library, job.kernel].append(status)
    print(f"\n{runs.core()}")
    for row in sorted(rows, key=[*LIBRARIES, "all"].index):
        kernels = [min(each, key=STATUSES.index) for each in rows[row].values()]
        launches = [status for each in rows[row].values() for status in each]
        print(f"{row:12} {len(kernels):3} kernels: {runs.counted(kernels):40} launches: {runs.counted(launches)}")


def parse(arguments):
    parser = argparse.ArgumentParser(prog="pixi run survey-mps", description=__doc__)
    parser.add_argument("pattern", nargs="?", type=re.compile, default="", help="only the cases that match this regex")
    parser.add_argument("--kernel", type=re.compile, default="", help="only the kernels that match this regex")
    parser.add_argument("--failed", action="store_true", help="only the launches that failed last time")
    parser.add_argument("--cache", type=Path, required=True, help="the directory of the recordings")
    parser.add_argument("--check", action="store_true", help="list what `triton-mps check` finds, and compare nothing")
    runs.add_flags(parser)
    flags = parser.parse_args(arguments)
    flags.cases = [case for library in LIBRARIES for case in cases_of(library) if flags.pattern.search(case)]
    if not flags.cases:
        parser.error(f"no case matches {flags.pattern.pattern}; their names are like liger/geglu/float32")
    return flags


@runs.on_stand_in()
def main(arguments=None):
    warnings.simplefilter("ignore")  # the libraries' own
    flags = parse(arguments)
    cache = Cache(flags.cache)
    unrecorded = record_missing(cache, flags.cases)
    failures_file = cache.root / "failed.json"
    failures = set(json.loads(failures_file.read_text())) if failures_file.exists() else set()
    jobs = [job for case in flags.cases if case not in unrecorded for job in cache.entries(case)]
    jobs = [job for job in jobs if flags.kernel.search(job.name) and (job.name in failures or not flags.failed)]
    if not jobs:
        print("No launch is left to run")
        return int(bool(unrecorded) or not flags.failed)
    if flags.check:
        return check_all(cache, jobs)
    statuses = {}
    for job, found in isolation.each(functools.partial(replay, cache, flags.clang), jobs, runs.CPU_SECONDS):
        runs.report(job.name, found := found or runs.DIED, flags.out)
        statuses[job] = found.status
        runs.progress(list(statuses.values()), len(jobs))
    failures -= {job.name for job in jobs}
    failed = {job.name for job in jobs if statuses[job] != "right"}
    failures_file.write_text(json.dumps(sorted(failures | failed)))
    print_tally(statuses)
    return int(bool(unrecorded or failed))


if __name__ == "__main__":
    sys.exit(main())
