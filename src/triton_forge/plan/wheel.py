"""Decides which jobs a build has."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from triton_forge.inputs import excerpts, locks, toolchains
from triton_forge.inputs.pins import Download
from triton_forge.inputs.project import Project
from triton_forge.inputs.toolchains import Environment
from triton_forge.plan import source, variants
from triton_forge.plan.job import Job
from triton_forge.plan.job_builder import JobBuilder, with_sbom
from triton_forge.plan.options import Options, Source
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.finish.parts import CORE, PARTS, SPLIT
from triton_forge.steps.targets import TARGETS


def jobs(project: Project, options: Options, solve: bool = False) -> list[Job]:
    """In the order of building, with whatever the wanted ones need. `solve` is taken for callers of 0.1.0."""
    planner = _Planner(project, options)
    # triton-msl is no part of a portable build, but any host can make it for a Mac that has the native core.
    names = [name for name in dict.fromkeys([*planner.made, *options.only]) if options.wants(name)]
    names = [name for name in names if name in (*planner.made, *variants.NOARCH)]
    return _ordered(planner.job(name, python) for name in names for python in options.pythons)


def joined(project: Project, builds: Sequence[Options]) -> list[Job]:
    """The jobs of several targets and lines, each once."""
    found = _ordered(job for options in builds for job in jobs(project, options))
    if missing := set(builds[0].only).difference(job.package for job in found):
        made = ", ".join(variants.packages(builds[0].pins(project), builds[0]))
        raise ForgeError(f"this build has no package {min(missing)}", f"choose from {made}")
    return found


def variants_of(project: Project, builds: Iterable[Options]) -> str:
    return variants.document((options.target, row) for options in builds for row in _rows(project, options))


def project_variants(project: Project) -> str:
    """recipe/variants.yaml: the default line and origins, and what triton-llvm's recipe needs besides."""
    rows = []
    for target in TARGETS.values():
        options = Options(target, target, project.pins.forge.pythons)
        compiled = JobBuilder(project, replace(options, source=Source())).values
        rows += [(target, {**compiled, **row}) for row in _rows(project, options)]
    return variants.document(rows)


def _rows(project: Project, options: Options) -> Iterator[variants.Row]:
    """One for each split package that the build makes, and at least one for each Python."""
    builder = JobBuilder(project, options)
    wanted = (
        [job.package for job in jobs(project, options)] if options.only else variants.packages(builder.pins, options)
    )
    for python in options.pythons:
        parts = [p for p in SPLIT if p.name in wanted and (not p.any_python or python == options.pythons[0])]
        yield from [builder.part_row(part.name, python) for part in parts] or [builder.row(python)]


def _ordered(wanted: Iterable[Job]) -> list[Job]:
    found: dict[str, Job] = {}

    def add(job: Job) -> None:
        for earlier in (*job.needs, *job.tested_with):
            add(earlier)
        found.setdefault(str(job), job)

    for job in wanted:
        add(job)
    return list(found.values())


def environments(project: Project, options: Options, planned: Iterable[Job]) -> list[Environment]:
    used = [environment for job in planned for environment in (*job.environments, *job.test_environments)]
    return list(dict.fromkeys([*toolchains.builder(project.pins, options.builder, options.host), *used]))


def downloads(project: Project, options: Options, planned: list[Job]) -> list[Download]:
    """All that the jobs take from the store, but for a prebuilt LLVM."""
    used = (locks.load(project, each, solve=False) for each in environments(project, options, planned))
    declared = [
        each for job in planned for each in (*job.downloads.values(), job.tree and job.tree.origin, job.metal_pytorch)
    ]
    locked = [package.download for lock in used for package in lock.package]
    return list(dict.fromkeys(each for each in (*declared, *locked) if isinstance(each, Download)))


class _Planner(JobBuilder):
    def __init__(self, project: Project, options: Options) -> None:
        super().__init__(project, options)
        self.made = variants.packages(self.pins, options)
        self.job = cache(self._job)

    def _job(self, package: str, python: str) -> Job:
        if package in PARTS:
            return self._shared_part(package) if PARTS[package].any_python else self._part(package, python)
        if package == "triton-llvm" and self.options.source:
            return source.llvm(self, self.options.source)
        if package in ("triton-cuda", "triton-mps"):
            return self._metapackage(package)
        return self._msl() if package == "triton-msl" else self._ours(package)

    def _tools(self) -> list[Environment]:
        return [toolchains.cc(self.pins, self.target, self.host)] if self.options.core == "native" else []

    def _part(self, package: str, python: str) -> Job:
        """A package cut from the raw wheel of one Python."""
        if self.options.core == "portable":
            python = self.pins.forge.python
        label = self.label(package, python)
        job = self.base(package, self.version, label, *self._tools(), python=python)
        siblings = [self.job(name, python) for name in PARTS[package].needs if name in self.made]
        raw = variants.wheel(self.pins, self.options, python)
        if package == CORE.name:
            siblings += [self.job("triton-apple", python)] if self.pins.triton.apple else []
            return self.tested(self._core(self.finished(job, raw, python), python), python, *siblings)
        core = self.job(CORE.name, python)
        if self.options.source:
            job, raw = replace(job.plus(texts={source.INPUTS: core.texts[source.INPUTS]}), needs=(core,)), None
        job = self.finished(job, raw, python)
        return self.tested(job, python, core, *siblings) if package == "triton-proton" else job

    def _core(self, job: Job, python: str) -> Job:
        job = job.plus(copies=self.files("overlay"))
        if self.options.core == "portable":
            return job.plus(copies=self.files("src/triton_core"))
        job = self.with_environment(job, toolchains.python(python, self.target))
        if self.options.source:
            return source.compiled(self, job, python, self.options.source, self.job("triton-llvm", python))
        return job

    def _shared_part(self, package: str) -> Job:
        job = self.base(package, self.pins.triton.version, self.label(package, self.pins.forge.python))
        job = self.finished(job, variants.shared_wheel(self.pins, self.options))
        return self.tested(job, self.pins.forge.python) if package == "triton-disasm" else job

    def _msl(self) -> Job:
        job = self.base("triton-msl", self.values["msl_version"], str(self.values["system"]))
        return self.finished(job, self.pins.triton_msl_wheel())

    def _ours(self, package: str) -> Job:
        """A package from src/, for every line and target."""
        version = self.values[f"{package.removeprefix('triton-')}_version"]
        job = self.finished(self.base(package, version, "any", toolchains.hatchling(self.pins, self.host)), None)
        copies = self.files(f"src/{package.replace('-', '_')}")
        job = job.plus(copies={name: path for name, path in copies.items() if path.name != "pins.toml"})
        if package == "triton-smoke":
            job = job.plus(texts={"sources/pins.json": excerpts.for_smoke(self.pins)})
            return self.tested(job, self.pins.forge.python, self.job("triton-apple", self.pins.forge.python))
        return job

    def _metapackage(self, package: str) -> Job:
        label = self.options.core if package == "triton-mps" else "any"
        job = with_sbom(self.base(package, self.version, label), {}, {})
        return job if self.target.is_linux else replace(job, metal_pytorch=self.pins.pytorch_wheel())
