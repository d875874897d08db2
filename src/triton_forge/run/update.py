"""Brings dist/, or only the store, up to date with a plan."""

import time
from pathlib import Path

from triton_forge import progress
from triton_forge.channel import dist
from triton_forge.check import gate
from triton_forge.inputs import locks
from triton_forge.inputs.project import Project
from triton_forge.inputs.store import Store
from triton_forge.plan import wheel as plan
from triton_forge.plan.job import Job
from triton_forge.plan.options import Options
from triton_forge.steps import files


def planned(project: Project, *builds: Options) -> list[Job]:
    """The jobs, after solving each of their environments whose lock is missing or lacks something."""
    jobs = plan.joined(project, builds)
    unlocked = [each for each in plan.environments(project, builds[0], jobs) if not locks.is_complete(project, each)]
    for environment in unlocked:
        locks.load(project, environment)
    return planned(project, *builds) if unlocked else jobs


def fetch(project: Project, *builds: Options) -> list[Path]:
    """Fills the store with all that the builds take from it."""
    from triton_forge.run import feedstock

    jobs = [feedstock.checked(project, job) for job in planned(project, *builds)]
    return Store(project.store).get_all(plan.downloads(project, builds[0], jobs))


def build(project: Project, *builds: Options) -> list[Path]:
    """Returns the conda packages and wheels. The builds may differ in their target, line and Pythons."""
    start = time.monotonic()
    with files.locked(project.dist / ".lock", lambda: progress.say(f"waiting for another build into {project.dist}")):
        jobs = planned(project, *builds)
        stale = [job for job in jobs if dist.outputs(project, job) is None]
        if stale:
            from triton_forge.run.build import run  # its imports take longer than a build with nothing to do

            run(project, builds[0], stale)
        gate.settle(project, builds[0], jobs)
        paths = [path for job in jobs for path in dist.outputs(project, job) or ()]
    counts = f"{len(stale)} built, {len(jobs) - len(stale)} up to date"
    progress.say(f"{counts}, in {time.monotonic() - start:.1f} s: {project.channel} and {project.wheels}")
    return [path for path in paths if not path.is_relative_to(dist.raw(project))]
