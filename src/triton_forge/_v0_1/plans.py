"""The functions that run a build, with the parameters that they had."""

import functools
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from triton_forge.channel import repodata
from triton_forge.check import reproduce
from triton_forge.cli import flags as build_flags
from triton_forge.inputs import checkouts
from triton_forge.inputs.project import Project
from triton_forge.inputs.store import Store
from triton_forge.plan.cache_keys import keys
from triton_forge.plan.job import Job
from triton_forge.plan.options import Options
from triton_forge.run import build, builder, ccache, sandbox
from triton_forge.run import locked_channel as channels
from triton_forge.run.nix import flake
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import Target

# Each old parameter, with its name today.
KEYWORDS = {"choices": "options", "drafts": "builder", "folder": "directory", "seal": "sandbox", "workshop": "work"}
GAPS = {"numpy": "taking its wheel", "pytorch": "going without, since only a Mac's tests use it"}
CONDA_BUILD = """
import functools, sys
from conda_build.cli import main_build
variant = {"target_platform": sys.argv[1]} if sys.argv[1] != "noarch" else {}
main_build.get_or_merge_config = functools.partial(main_build.get_or_merge_config, variant=variant)
sys.exit(main_build.execute(sys.argv[2:]))
"""


def old_keywords(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        return function(*arguments, **{KEYWORDS.get(name, name): value for name, value in named.items()})

    return call


def cache_keys(project: Project, *arguments: Options, **named: Options) -> dict[str, str]:
    """Its second parameter was `choices` in one release and `options` in the next."""
    return dict(old_keywords(keys)(project, *arguments, **named))


@dataclass(frozen=True)
class Places:
    recipe: Path
    output: Path
    channel: Path


class Seal(sandbox.Sandbox):
    def __init__(self, workshop: Path, tools: Path, wrapper: tuple[str, ...] = (), mounted: bool = False) -> None:
        super().__init__(workshop, tools, wrapper, mounted)

    @property
    def workshop(self) -> Path:
        return self.work


def establish(workshop: Path, tools: Path, host: Target) -> Seal:
    found = sandbox.establish(workshop, tools, host)
    return Seal(found.work, found.tools, found.wrapper, found.mounted)


def buildable(choices: Options) -> Options:
    return build_flags.buildable(choices)


def as_on_its_own_host(choices: Options) -> Options:
    return build_flags.as_on_its_own_host(choices)


def run_jobs(project: Project, choices: Options, jobs: Sequence[Job]) -> None:
    build.run(project, choices, jobs)


def run(job: Job, project: Project, seal: Seal, work: Path, conda_build: Path | None = None) -> builder.Products:
    return builder.run(job, project, seal, work, conda_build)


def stage_recipe(job: Job, folder: Path) -> None:
    builder.stage_recipe(job, folder)


def stage(job: Job, store: Store, folder: Path) -> NoReturn:
    fix = "call triton_forge.run.builder.stage(job, project, root), which writes a feedstock"
    raise ForgeError("a recipe no longer has its sources in its own directory", fix)


def ccache_settings(key: str, project: Project, seal: Seal, work: Path) -> str:
    return ccache.settings(key, project, seal, work)


def staged(name: str, folder: Path) -> dict[str, Path]:
    return checkouts.staged(name, folder)


def plugin(folder: Path) -> Path:
    return checkouts.plugin(folder)


def locked_channel(job: Job, project: Project) -> Path:
    channel = project.work / "channels" / job.key[:16]
    shutil.rmtree(channel, ignore_errors=True)
    channels.locked_channel(job, project, channel)
    return channel


def is_indexed(project: Project, job: Job) -> bool:
    own, noarch = (project.channel / subdir / repodata.NAME for subdir in (job.subdir, "noarch"))
    return own.is_file() and noarch.is_file() and job.file_name in repodata.read(own)


def copy_sources(root: Path, folder: Path) -> None:
    flake.copy_sources(root, folder)


def rebuild(project: Project, folder: Path, flags: Sequence[str]) -> Any:
    return reproduce.rebuild(project, folder, flags)
