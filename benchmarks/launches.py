"""Runs the workloads under each Triton in turn, round after round, so that a busy moment falls on all alike."""

import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.rows import Row
from triton_forge import progress
from triton_forge.steps import programs

ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Contender:
    name: str
    python: Path
    env: Mapping[str, str]


@dataclass(frozen=True)
class Reading:
    name: str  # as the workload prints it
    title: str
    unit: str
    charted: bool = False
    summary: Callable[[list[float]], float] = statistics.median  # of the rounds


@dataclass(frozen=True)
class Run:
    workload: str
    readings: tuple[Reading, ...]


def _first_kernel(start: str) -> tuple[Run, ...]:
    return tuple(
        Run(
            "first_kernel",
            (
                Reading("seconds", f"{start} to first kernel, {cache} cache", "s", charted=True),
                Reading("megabytes", f"Peak memory, {cache} cache", "MB"),
            ),
        )
        for cache in ("empty", "warm")
    )


# A round starts with empty caches, so a workload's first run is cold and its second is warm.
# On a shared host, a whole process launches at one of two speeds, by chance. A median would report that chance.
OVERHEAD = Run("launch_overhead", (Reading("microseconds", "Launch overhead", "µs", summary=min),))
ON_STUB = (*_first_kernel("New process"), OVERHEAD)
ON_GPU = (
    *_first_kernel("`import triton`"),
    OVERHEAD,
    Run("kernel_speed", (Reading("matmul", "fp16 matmul, 4096³", "µs"), Reading("softmax", "Softmax, 4096²", "µs"))),
    Run("torch_compile", (Reading("seconds", "`torch.compile`, empty caches", "s"),)),
    Run("torch_compile", (Reading("seconds", "`torch.compile`, warm caches", "s"),)),
)


def measure(contenders: Sequence[Contender], rounds: int, on_gpu: bool) -> list[Row]:
    """A summary of `rounds` rounds, after one more that fills the page cache and is not counted."""
    samples: dict[Reading, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for number in range(rounds + 1):
        progress.say(f"round {number} of {rounds}")
        with tempfile.TemporaryDirectory() as folder:
            for run in ON_GPU if on_gpu else ON_STUB:
                for index in range(len(contenders)):
                    contender = contenders[(index + number) % len(contenders)]
                    # Inductor gets a home of its own, or it would find the driver shim already compiled.
                    home = Path(folder, str(contenders.index(contender)), str(run.workload == "torch_compile"))
                    printed = _run(contender, run.workload, home, on_gpu)
                    for reading in run.readings:
                        samples[reading][contender.name].append(printed[reading.name])
    return [
        Row(
            reading.title,
            reading.unit,
            {contender.name: reading.summary(values[contender.name][1:]) for contender in contenders},
            reading.charted,
        )
        for reading, values in samples.items()
    ]


def _run(contender: Contender, workload: str, home: Path, on_gpu: bool) -> dict[str, float]:
    caches = {"TRITON_CACHE_DIR": str(home / "triton"), "TORCHINDUCTOR_CACHE_DIR": str(home / "inductor")}
    output = programs.run(
        [contender.python, "-m", f"benchmarks.workloads.{workload}", *(["--gpu"] if on_gpu else [])],
        f"make {contender.name} able to launch a kernel; all but triton-forge need a C compiler",
        env={**contender.env, **caches, "STARTED_AT": str(time.monotonic())},
        cwd=ROOT,
    )
    return {name: float(value) for name, value in map(str.split, output.splitlines())}
