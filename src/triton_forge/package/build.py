"""Runs the jobs whose results are not in dist/ yet."""

import shutil
import tempfile
import os
from collections.abc import Sequence
from pathlib import Path

from triton_forge import environments, files, progress, toolchains
from triton_forge.audit import audit
from triton_forge.errors import ForgeError
from triton_forge.package import builder, dist, seal
from triton_forge.package.jobs import Job
from triton_forge.package.plan import Choices
from triton_forge.package.repack import repack
from triton_forge.project import Project


def run(project: Project, choices: Choices, jobs: Sequence[Job]) -> None:
    tools = environments.locked(project, toolchains.tools(project.pins, choices.host))
    sealed = seal.establish(project.workshop, tools, choices.host)
    for job in jobs:
        with files.scratch(_bench(project, sealed)) as work, files.scratch(project.dist) as drafts:
            products = builder.run(job, project, sealed, work)
            package = drafts / job.file_name
            with progress.step(f"packing {job.file_name}"):
                repack(products.package, package, choices.release)
                wheels = [Path(shutil.move(wheel, drafts)) for wheel in products.wheels]
                _audit(project, job, [package, *wheels])
            dist.publish(project, job, package, wheels)


def _bench(project: Project, sealed: seal.Seal) -> Path:
    """Conda's compilers do not work under a path with a space. Inside a full seal no path has one."""
    plain = sealed.mounted or " " not in str(project.workshop)
    return project.workshop / "work" if plain else Path(tempfile.gettempdir(), f"triton-forge-{os.getuid()}")


def _audit(project: Project, job: Job, paths: Sequence[Path]) -> None:
    if faults := audit(paths, project.pins):
        listing = "\n".join(f"    {fault}" for fault in faults)
        raise ForgeError(f"{job} fails its audit, and stays out of dist:\n{listing}", "see docs/audit.md for each rule")
