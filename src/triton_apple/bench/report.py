"""The results as Markdown, for a user to send."""

import importlib.metadata
import platform
import statistics
import textwrap
from collections.abc import Sequence

import torch
import triton

from triton_apple import settings
from triton_apple.bench.measuring import RIVALS, TRITON, Result, mlx
from triton_apple.runtime.devices import AppleGPU
from triton_apple.safety import self_check

TABLE_HEAD = f"| Work | Type | Unit | {' | '.join(RIVALS)} | Triton's share of the best rival |\n|{'---|' * 7}"
METHOD = """
Each figure is from the median of up to 10 batches of calls, and in brackets from the quickest batch. Higher is better.
The rivals took turns, after each had run for 50 ms and its numbers had been compared with PyTorch's."""


def heading(device: AppleGPU) -> str:
    versions = {
        "macOS": platform.mac_ver()[0],
        "Triton": triton.__version__,
        "triton-apple": importlib.metadata.version("triton-apple"),
        "PyTorch": torch.__version__,
        "MLX": mlx().__version__ if mlx() else "not installed",
    }
    found = self_check.verdict(device)
    amiss = [*(f"without {each}" for each in found.without), *(f"wrong in {each}" for each in found.wrong)]
    verdict = ", ".join(amiss) or ("passed" if settings.runs_self_check() else "not run")
    return (
        f"# triton-mps bench on {device.name}, with {device.cores} cores\n\n"
        f"{', '.join(f'{name} {version}' for name, version in versions.items())}.\n"
        f"Self-check: {verdict}.{' Kernels ran unoptimized.' * settings.uses_plain_placement()}\n"
    )


def row(result: Result) -> str:
    contest, times = result.contest, result.milliseconds
    medians = {name: statistics.median(each) for name, each in times.items()}

    def rate(milliseconds: float) -> str:
        return f"{contest.amount * 1000 / milliseconds:.3g}"

    def cell(name: str) -> str:
        if name in times:
            return f"{rate(medians[name])} ({rate(min(times[name]))})"
        return "failed" if name in result.problems else ""

    others = [median for name, median in medians.items() if name != TRITON]
    share = f"{min(others) / medians[TRITON]:.0%}" if TRITON in medians else ""
    return f"| {' | '.join([contest.title, _type(result), contest.unit, *map(cell, RIVALS), share])} |"


def notes(results: Sequence[Result]) -> str:
    problems = (
        f"\n{name} failed in {result.contest.title}, {_type(result)}:\n\n{textwrap.indent(problem, '    ')}"
        for result in results
        for name, problem in result.problems.items()
    )
    return "\n".join([METHOD, *problems])


def _type(result: Result) -> str:
    return str(result.contest.dtype).removeprefix("torch.")
