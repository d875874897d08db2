"""`pixi run test`: starts pytest once for each environment that the tests need. All arguments go to pytest.

Most tests run under the tooling's own Python. Those of the Metal backend that import Triton or PyTorch need another
Python, or other variables. Name a directory or a file to run it alone and in the foreground, where `--pdb` works.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from tools.judge import installed
from tools.stand_ins.apple_mac import Mac
from triton_forge import cli
from triton_forge.check import smoke
from triton_forge.inputs.project import Project
from triton_forge.steps import portable
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import host_target

ROOT = Path(__file__).parents[1]
APPLE = ROOT / "tests/apple"
JOBS = 2


@dataclass(frozen=True)
class Suite:
    path: Path
    where: str
    # Takes the project and an empty directory. Gives the words that start Python, and its variables.
    environment: Callable
    is_built: bool = True  # it tests the installed packages
    skips: int | None = 0  # how many tests a whole run must skip, so that none drops out unseen. None: any number


def on_line(line):
    return lambda project, scratch: ([sys.executable], os.environ | {"TRITON_FORGE_TEST_LINE": line})


def on_the_cpu(project, scratch):
    python, variables = installed.environment(project)
    return [python], {**variables, **caches(project, scratch), "TRITON_MPS_DEVICE": "cpu"}


def on_a_simulated_mac(project, scratch):
    python = smoke.install(project, host_target(), project.pins.forge.python, "metal") / "bin/python"
    return [python], Mac().install(scratch) | caches(project, scratch) | {"PATH": os.defpath, "HOME": str(scratch)}


def as_cuda(environment):
    def through_triton_mps(project, scratch):
        (python,), variables = environment(project, scratch)
        return [python, python.with_name("triton-mps"), "run"], variables

    return through_triton_mps


def with_what_the_examples_need(project, scratch):
    prefix = smoke.install(project, host_target(), project.pins.forge.python, "metal", examples=True)
    return [prefix / "bin/python"], {"PATH": os.pathsep.join([str(prefix / "bin"), os.defpath])}


def caches(project, scratch):
    """PyTorch is installed without bytecode, and compiling it anew would be most of each run."""
    return {
        "PYTHONPYCACHEPREFIX": str(project.work / "bytecode"),
        "TRITON_CACHE_DIR": str(scratch / "kernels"),
        "TRITON_MPS_CPU_CACHE_DIR": str(scratch.parent / "stand-in"),
    }


def suites():
    yield from (Suite(APPLE / "kernels", f"on Triton {line}", on_line(line), False, None) for line in portable.LINES)
    if not host_target().is_linux:
        return  # a Mac has no need to simulate itself: `test-mps` uses its GPU
    simulated, cpu = ("on a simulated Mac", on_a_simulated_mac), ("on the CPU stand-in", on_the_cpu)
    yield Suite(APPLE / "checker", *cpu)
    yield Suite(APPLE / "checker/test_bounds.py", *simulated)
    # Each of these files changes PyTorch for the rest of its process.
    for_cuda = APPLE / "simulated_mac/test_cuda.py"
    yield from (Suite(path, *simulated) for path in sorted(APPLE.glob("simulated_mac/test_*.py")) if path != for_cuda)
    yield Suite(APPLE / "simulated_mac/test_portability.py", *cpu)
    yield Suite(for_cuda, "on a simulated Mac", as_cuda(on_a_simulated_mac))
    yield Suite(for_cuda, "on the CPU stand-in", as_cuda(on_the_cpu), skips=2)


# These take minutes, so they run only when they are named. `test-mps` runs them too.
EXAMPLES = Suite(APPLE / "examples", "as a user starts them", with_what_the_examples_need)


def plan(arguments):
    """The paths for the tooling's pytest (None if it has nothing to do), each other suite's, and the flags."""
    named = [word for word in arguments if Path(word).absolute().is_relative_to(ROOT / "tests")]
    flags = [word for word in arguments if word not in named]
    if not named:
        return [], [(suite, [str(suite.path)]) for suite in suites()], flags
    files = {word: Path(word.partition("::")[0]).absolute() for word in named}
    chosen, apart = [], {word for word, path in files.items() if path == APPLE / "simulated_mac"}
    for suite in (*suites(), EXAMPLES):
        inside = [word for word, path in files.items() if path.is_relative_to(suite.path)]
        apart.update(inside)
        if inside or (suite is not EXAMPLES and any(map(suite.path.is_relative_to, files.values()))):
            chosen.append((suite, inside or [str(suite.path)]))
    return [word for word in named if word not in apart] or None, chosen, flags


def run(project, suite, arguments, scratch, in_background):
    python, variables = suite.environment(project, Path(tempfile.mkdtemp(dir=scratch)))
    title = f"\n{suite.path.relative_to(ROOT)}, {suite.where}"
    command = [*python, "-m", "pytest", *arguments]
    if not in_background:
        print(title, flush=True)
        return subprocess.run(command, env=variables).returncode
    done = subprocess.run([*command, "-q"], env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    print(f"{title}\n{done.stdout}", end="", flush=True)
    skips = int(found[1]) if (found := re.search(r"(\d+) skipped", done.stdout)) else 0
    if arguments == [str(suite.path)] and suite.skips not in (None, skips):
        print(f"error: {skips} tests were skipped, and {suite.skips} should be", flush=True)
        return done.returncode or pytest.ExitCode.TESTS_FAILED
    return done.returncode


def main(arguments):
    paths, chosen, flags = plan(arguments)
    side_by_side = paths == [] and "--pdb" not in flags
    project, statuses = Project.find(), []
    if paths is not None:
        workers = [f"--numprocesses={JOBS}", "--dist=loadfile"] * ("--pdb" not in flags)
        command = [sys.executable, "-m", "pytest", "-m", "not slow", *workers, *(paths or ["--durations=15"]), *flags]
        statuses.append(subprocess.run(command).returncode)
    if any(suite.is_built for suite, _ in chosen) and (status := cli.main(["build"])):
        return status
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(JOBS if side_by_side else 1) as pool:
        statuses += pool.map(lambda each: run(project, each[0], [*each[1], *flags], scratch, side_by_side), chosen)
    # With -k, most suites have no test to run.
    ran = [status for status in statuses if status != pytest.ExitCode.NO_TESTS_COLLECTED]
    failed = [status for status in ran if status]
    print(f"\nRuns of pytest: {len(ran) - len(failed)} passed, {len(failed)} failed.")
    return failed[0] if failed else 0 if ran else pytest.ExitCode.NO_TESTS_COLLECTED


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except ForgeError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
