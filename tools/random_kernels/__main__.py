"""Runs random kernels through the Metal backend's CPU stand-in, and compares them with Triton's interpreter."""

import argparse
import functools
import sys

from tools.judge import isolation, runs
from tools.random_kernels.generator import generate
from tools.random_kernels.shrinking import shrunk
from tools.random_kernels.trials import settings, trial

# Met once in thousands: a dot of very many batches.
LIMITS = ("does not fit in threadgroup memory",)


def judged(clang, seed):
    return trial(generate(seed), clang)


def passes(verdict):
    return verdict.status == "right" or (verdict.status == "refused" and any(x in verdict.detail for x in LIMITS))


def run_many(seeds, flags):
    statuses, passed = [], True
    for seed, verdict in isolation.each(functools.partial(judged, flags.clang), seeds, runs.CPU_SECONDS):
        runs.report(f"seed {seed}", verdict := verdict or runs.DIED, flags.out)
        statuses.append(verdict.status)
        passed &= passes(verdict)
        runs.progress(statuses, len(seeds))
    print(f"{len(seeds)} kernels on {runs.core()}: {runs.counted(statuses)}")
    return passed


def run_one(flags):
    kernel = generate(flags.seed)
    verdict = trial(kernel, flags.clang)
    if flags.shrink and verdict.status != "right":
        kernel = shrunk(kernel, lambda smaller: trial(smaller, flags.clang).status == verdict.status)
        verdict = trial(kernel, flags.clang)
    print(f"# {settings(flags.seed)}\n{kernel}")
    runs.report(f"seed {flags.seed}", verdict, flags.out)
    print(runs.counted([verdict.status]))
    return passes(verdict)


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="pixi run random-mps", description=__doc__)
    parser.add_argument("--count", type=int, default=5000, help="how many kernels (default: %(default)s)")
    parser.add_argument("--first", type=int, default=0, help="the first one's seed (default: %(default)s)")
    parser.add_argument("--seed", type=int, help="print this kernel, and run it alone")
    parser.add_argument("--shrink", action="store_true", help="with --seed: drop the lines that it fails without")
    runs.add_flags(parser)
    flags = parser.parse_args(arguments)
    if flags.count < 1 or min(flags.first, flags.seed or 0) < 0:
        parser.error("--count must be positive, and a seed cannot be negative")
    if flags.shrink and flags.seed is None:
        parser.error("--shrink needs --seed")
    with runs.on_stand_in():
        seeds = range(flags.first, flags.first + flags.count)
        return int(not (run_many(seeds, flags) if flags.seed is None else run_one(flags)))


if __name__ == "__main__":
    sys.exit(main())
