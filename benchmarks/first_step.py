"""The first training step of real layers, which is almost all tuning, on a GPU or on the stub driver."""

import contextlib
import hashlib
import math
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.launches import ROOT, Contender
from benchmarks.rows import Row
from triton_forge import progress
from triton_forge.steps import programs
from triton_forge.steps.errors import ForgeError

TITLES = {"fla": "fla's gated delta rule", "liger": "Liger's mixture of experts", "gla": "fla's gated linear attention"}
SMALL_TITLES = {"small": "Tune of two one-line kernels", "untimed": "The same, with a timer that does nothing"}
FEW_CORES = 2
SMALL_ROUNDS = 5
SAMPLE_SECONDS = 0.25
# Of the norms of the output and each gradient. Configurations add bf16 numbers in different orders.
TOLERANCE = 1e-2

Readings = dict[str, float]


@dataclass(frozen=True)
class Trial:
    contender: Contender
    layer: str
    cache: Path
    cores: Sequence[int]
    on_stub: bool
    later: bool = False


def measure(ours: Contender, upstream: Contender, layers: Sequence[str], on_stub: bool) -> tuple[list[Row], str]:
    """The rows, and the method."""
    cores = sorted(os.sched_getaffinity(0))
    distinct = _one_per_physical_core(cores)
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)

        def trial(contender: Contender, layer: str, cache: str, later: bool = False) -> Trial:
            return Trial(contender, layer, work / f"{cache}-{layer}", cores, on_stub, later)

        # A shared host's speed drifts in the minutes that upstream takes, so ours runs before it and after it.
        before = {layer: _run(trial(ours, layer, "ours")) for layer in layers}
        # Upstream takes minutes and uses one core, so the slow trials share the machine where it has room.
        slow = [trial(upstream, layer, "upstream") for layer in layers]
        slow += [trial(ours, layers[0], "few")] if len(cores) > FEW_CORES else []
        together = len(distinct) >= FEW_CORES * len(slow)
        pinned = _on_few_cores(slow, distinct if together else cores, together)
        after = {layer: _run(trial(ours, layer, "again")) for layer in layers}
        rows, equal, compiled = [], 0, 0
        for layer, baseline in zip(layers, pinned, strict=False):
            theirs = _cubins(upstream, work / f"upstream-{layer}")
            equal, compiled = equal + len(theirs & _cubins(ours, work / f"ours-{layer}")), compiled + len(theirs)
            _export_and_import(ours, work / f"ours-{layer}", work / f"imported-{layer}")
            shutil.move(work / f"upstream-{layer}", work / f"moved-{layer}")
            imported = _run(trial(ours, layer, "imported", later=True))
            moved = _run(trial(upstream, layer, "moved", later=True))
            cases = {f"empty cache, {len(cores)} cores": (_mean(before[layer], after[layer]), baseline)}
            if layer == layers[0] and len(cores) > FEW_CORES:
                cases[f"empty cache, {FEW_CORES} cores"] = pinned[-1], baseline
            cases["cache from another path"] = imported, moved
            rows += _rows(TITLES[layer], {case: {ours.name: a, upstream.name: b} for case, (a, b) in cases.items()})
        for layer, title in SMALL_TITLES.items():
            small = [
                [_run(trial(each, layer, f"{each.name}-{number}"))["seconds"] * 1000 for each in (ours, upstream)]
                for number in range(SMALL_ROUNDS)
            ]
            medians = map(statistics.median, zip(*small, strict=True))
            rows.append(Row(title, "ms", dict(zip((ours.name, upstream.name), medians, strict=True))))
    rows.append(Row("Launch of a tuned kernel", "µs", {ours.name: imported["launch"], upstream.name: moved["launch"]}))
    sharing = "ran at the same time, each" if together else "ran in turn,"
    method = f"The first steps on {FEW_CORES} cores, upstream's among them, {sharing} pinned to those cores."
    pairs = "; ".join(f"{before[layer]['seconds']:.1f} and {after[layer]['seconds']:.1f} s" for layer in layers)
    method += f" Ours on {len(cores)} cores is the mean of a run before those and one after them: {pairs}."
    if _stamp(ours) == _stamp(upstream):
        method += f" Of upstream's {compiled} distinct cubins, {equal} equal ours in every byte but the install path."
    return rows, method


def _mean(first: Readings, second: Readings) -> Readings:
    return {name: (first[name] + second[name]) / 2 for name in first}


def _site(contender: Contender) -> bytes:
    return os.fsencode(contender.env["PYTHONPATH"].partition(os.pathsep)[0])


def _stamp(contender: Contender) -> tuple[int, int]:
    """What must agree for equal code to give equal cubins."""
    return len(_site(contender)), int(os.stat(_site(contender) + b"/triton/language/standard.py").st_mtime)


def _cubins(contender: Contender, cache: Path) -> set[bytes]:
    contents = (path.read_bytes().replace(_site(contender), b"") for path in cache.glob("*/*.cubin"))
    return {hashlib.sha256(content).digest() for content in contents}


def _rows(title: str, cases: Mapping[str, Mapping[str, Readings]]) -> list[Row]:
    def row(label: str, unit: str, trials: Mapping[str, Readings], reading: str) -> Row:
        return Row(f"{title}: {label}", unit, {name: readings[reading] for name, readings in trials.items()})

    for case, trials in cases.items():
        ours, theirs = ({name: value for name, value in each.items() if "norm" in name} for each in trials.values())
        if not all(math.isclose(ours[name], theirs[name], rel_tol=TOLERANCE) for name in theirs):
            raise ForgeError(f"{title}, {case}: the results differ, {ours} and {theirs}", "report this as a bug")
    last = list(cases.values())[-1]
    return [
        *(row(f"first step, {case}", "s", trials, "seconds") for case, trials in cases.items()),
        *([row("GPU time of a later step", "µs", last, "gpu")] if all("gpu" in each for each in last.values()) else []),
        *(row(f"peak memory, {case}", "MB", trials, "megabytes") for case, trials in cases.items()),
    ]


def _on_few_cores(trials: Sequence[Trial], cores: Sequence[int], together: bool) -> list[Readings]:
    pinned = [
        replace(trial, cores=cores[index * FEW_CORES * together :][:FEW_CORES]) for index, trial in enumerate(trials)
    ]
    with ThreadPoolExecutor(len(pinned) if together else 1) as pool:
        return list(pool.map(_run, pinned))


def _one_per_physical_core(cores: Sequence[int]) -> list[int]:
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    paths = {core: Path(siblings.format(core)) for core in cores}
    return list({path.read_text() if path.exists() else core: core for core, path in paths.items()}.values())


def _export_and_import(ours: Contender, source: Path, destination: Path) -> None:
    archive = source.with_suffix(".zip")
    for action, cache in (("export", source), ("import", destination)):
        command: list[str | Path] = [ours.python, "-m", "triton._forge.cache.cli", action, "--cache", cache, archive]
        progress.say(programs.run(command, "give our Triton first", env=ours.env).strip())
    shutil.rmtree(source)


def _run(trial: Trial) -> Readings:
    pin = ["taskset", "-c", ",".join(map(str, trial.cores))]
    flags = ["--later"] * trial.later + ["--stub"] * trial.on_stub
    workload = ["-m", "benchmarks.workloads.first_step", trial.layer, *flags]
    env = {**trial.contender.env, "TRITON_CACHE_DIR": str(trial.cache), "TRITON_CACHE_AUTOTUNING": "1"}
    peak = 0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        command = [*pin, str(trial.contender.python), *workload]
        with subprocess.Popen(command, env=env, cwd=ROOT, stdout=output, stderr=errors) as process:
            while process.poll() is None:
                # The profiler that follows the first step is not counted.
                if trial.layer in TITLES and not os.fstat(output.fileno()).st_size:
                    peak = max(peak, _memory(process.pid, f"TRITON_CACHE_DIR={trial.cache}\0".encode()))
                time.sleep(SAMPLE_SECONDS)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            problem = f"{trial.layer} failed under {trial.contender.name}\n{programs.tail(errors.read())}"
            raise ForgeError(problem, "use a Python whose PyTorch sees a GPU with bf16")
        readings = {name: float(value) for name, value in map(str.split, output)}
    readings["megabytes"] = peak / 1e6
    progress.say(f"{trial.cache.name}: {', '.join(f'{name} {value:.5g}' for name, value in readings.items())}")
    return readings


def _memory(main: int, mark: bytes) -> int:
    """Bytes in the processes that have `mark` in their environment, as the workers are not the program's children.

    A page that several share is divided among them, where the kernel tells which those are.
    """
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark not in (process / "environ").read_bytes():
                continue
            # A child that has yet to `exec` would count the program's memory again.
            command = (process / "cmdline").read_bytes()
            if process.name != str(main) and command == Path(f"/proc/{main}/cmdline").read_bytes():
                continue
            sizes = process / ("smaps_rollup" if (process / "smaps_rollup").exists() else "status")
            kilobytes = re.search(r"^(?:Pss|VmRSS):\s+(\d+)", sizes.read_text(), re.MULTILINE)
            total += int(kilobytes[1]) * 1024 if kilobytes else 0
    return total
