"""Jobs and their planning, from when each job carried its locks and its own copy of a recipe."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NoReturn

from triton_forge.inputs import locks
from triton_forge.inputs.pins import Download, Pins
from triton_forge.inputs.project import Project
from triton_forge.inputs.toolchains import Environment
from triton_forge.plan import job as today
from triton_forge.plan import source as source_plan
from triton_forge.plan import variants, wheel
from triton_forge.plan.job_builder import JobBuilder
from triton_forge.plan.options import Options, Source
from triton_forge.steps import sbom
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.files import files_under


def _no_jobs_by_hand() -> NoReturn:
    fix = "take it from triton_forge.plan.wheel.jobs, and change it with Job.plus or dataclasses.replace"
    raise ForgeError("a job can no longer be put together by hand, since the recipes take other variables", fix)


@dataclass(frozen=True)
class Job(today.Job):
    locks: tuple[Any, ...] = ()
    unkeyed: frozenset[str] = frozenset()
    late_steps: tuple[Callable[["Job"], "Job"], ...] = ()

    def __new__(cls, *arguments: Any, **named: Any) -> "Job":
        if (arguments or named) and "environments" not in named:  # a copy is made with none, and `replace` names all
            _no_jobs_by_hand()
        return super().__new__(cls)

    def plus(self, keyed: bool = True, **tables: Mapping[Any, Any]) -> Any:  # type: ignore[override]
        """Every entry now counts towards the key."""
        return super().plus(**tables)

    def late(self, step: Callable[["Job"], "Job"]) -> "Job":
        """Planning no longer waits for anything, so the step is taken at once."""
        return step(self)

    def resolved(self) -> "Job":
        return self


def _with_locks(job: today.Job, project: Project) -> Job:
    its_locks = tuple(locks.load(project, environment, solve=False) for environment in job.environments)
    return Job(**{each.name: getattr(job, each.name) for each in fields(today.Job)}, locks=its_locks)


class Drafts:
    def __init__(self, project: Project, choices: Options, solve: bool = True, pins: Pins | None = None) -> None:
        if pins:
            project = replace(project)
            vars(project)["pins"] = pins
        self.project, self.choices, self.solve = project, choices, solve
        self.builder = JobBuilder(project, choices)
        self.pins, self.target, self.host = self.builder.pins, choices.target, choices.host

    def lock(self, environment: Environment) -> locks.Lock:
        return locks.load(self.project, environment, self.solve)

    def base(self, package: str, version: str, label: str, *environments: Environment, noarch: bool = False) -> Job:
        return replace(
            _with_locks(self.builder.base(package, version, label, *environments), self.project), noarch=noarch
        )

    def with_python(self, job: Job, python: str, script: str, modules: tuple[str, ...]) -> Job:
        _no_jobs_by_hand()

    def finished(self, job: Job, python: str, *arguments: str) -> Job:
        _no_jobs_by_hand()

    def part(self, package: str, version: str, python: str, *arguments: str) -> Job:
        _no_jobs_by_hand()

    def triton_variables(self) -> dict[str, str]:
        pinned = {"homepage": self.pins.triton.repository, "tools_version": self.pins.triton.version}
        return pinned | {"origin": self.choices.origin} | self.runtime_variables(self.choices.source is not None)

    def runtime_variables(self, compiled_here: bool) -> dict[str, str]:
        compiled = compiled_here or not self.target.is_linux
        values = JobBuilder(self.project, replace(self.choices, source=Source() if compiled else None)).values
        return {name: str(values[name]) for name in ("glibc", "libstdcxx", "macos", "libcxx") if name in values}

    def sbom(self, job: Job, inputs: Mapping[str, str]) -> dict[str, str]:
        components = variants.components(self.pins, self.choices)
        document = sbom.describe(job.package, job.version, self.target, components, inputs)
        return {"sbom.json": json.dumps(document, indent=1) + "\n"}


def folder(name: str, source: Path) -> dict[str, Path]:
    paths = (path for path in files_under(source) if "__pycache__" not in path.parts)
    return {f"{name}/{path.relative_to(source)}": path for path in paths}


def jobs(project: Project, choices: Options, solve: bool = True) -> list[Job]:
    return [_with_locks(job, project) for job in wheel.jobs(project, choices)]


def downloads(project: Project, choices: Options, planned: list[today.Job]) -> list[Download]:
    return wheel.downloads(project, choices, planned)


def source_jobs(drafts: Drafts, source: Source) -> list[Job]:
    compiled = ("triton-llvm", "triton", "triton-dev", "triton-proton")
    return [job for job in jobs(drafts.project, replace(drafts.choices, source=source)) if job.package in compiled]


def llvm_job(drafts: Drafts, archive: Download | None, quick: bool, *arguments: str) -> Job:
    return _with_locks(source_plan.llvm_job(drafts.builder, archive, quick, *arguments), drafts.project)
