"""Decides which jobs a build has. It reads the project, and changes nothing."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from triton_forge import locks, sbom, tables, toolchains
from triton_forge.files import files_under
from triton_forge.finish import patches
from triton_forge.finish.parts import CORE, SPLIT, Part
from triton_forge.package.jobs import Job
from triton_forge.pins import Download
from triton_forge.project import PACKAGE, Project
from triton_forge.targets import Target
from triton_forge.toolchains import Environment

# What the finish step imports. Recipes get a copy of these, and an edit to any other module rebuilds nothing.
FINISH_MODULES = (
    *("__init__.py", "archives.py", "errors.py", "files.py", "pins.py", "programs.py", "reporting.py"),
    *("sbom.py", "tables.py", "targets.py", "finish/*.py"),
)
PACKAGES = (CORE.name, *(part.name for part in SPLIT), "triton-msl", "triton-smoke", "triton-mps")


@dataclass(frozen=True)
class Choices:
    target: Target
    host: Target
    pythons: tuple[str, ...]
    only: tuple[str, ...] = ()
    skip_patches: tuple[str, ...] = ()
    release: bool = False


def tooling(*patterns: str) -> dict[str, Path]:
    paths = sorted(path for pattern in patterns for path in PACKAGE.glob(pattern))
    return {f"tooling/triton_forge/{path.relative_to(PACKAGE)}": path for path in paths}


def folder(name: str, source: Path) -> dict[str, Path]:
    paths = (path for path in files_under(source) if "__pycache__" not in path.parts)
    return {f"{name}/{path.relative_to(source)}": path for path in paths}


class Planner:
    def __init__(self, project: Project, choices: Choices) -> None:
        self.project, self.pins, self.choices = project, project.pins, choices
        self.target, self.host = choices.target, choices.host
        self.lock = cache(lambda environment: locks.load(project, environment))

    def jobs(self) -> list[Job]:
        """In the order of building."""
        return list(self._jobs())

    def downloads(self) -> list[Download]:
        """All that the build takes from the store."""
        jobs = self.jobs()
        used = [self.lock(toolchains.tools(self.pins, self.host)), *(lock for job in jobs for lock in job.locks)]
        locked = [package.download for lock in used for package in lock.package]
        return [*(download for job in jobs for download in job.downloads.values()), *locked]

    def wants(self, package: str) -> bool:
        return not self.choices.only or package in self.choices.only

    def _jobs(self) -> Iterator[Job]:
        if self.target.is_linux:
            for python in self.choices.pythons:
                yield from (self._part(p, python) for p in (CORE, *SPLIT) if not p.any_python and self.wants(p.name))
            yield from (self._nvidia(part) for part in SPLIT if part.any_python and self.wants(part.name))
        makers = {"triton-msl": self._msl, "triton-smoke": self._smoke, "triton-mps": self._mps}
        yield from (make() for package, make in makers.items() if self.wants(package))

    def _base(self, package: str, version: str, label: str, *environments: Environment, noarch: bool = False) -> Job:
        target = None if noarch else self.target
        return Job(
            package=package,
            version=version,
            build_number=self.pins.forge.build,
            target=self.target,
            noarch=noarch,
            label=label,
            variables={"license": sbom.license_expression(package, target)},
            locks=tuple(map(self.lock, environments)),
            copies={
                "recipe.yaml": self.project.root / "recipe" / package / "recipe.yaml",
                **{f"licenses/{n}": self.project.root / "licenses" / n for n in sbom.license_files(package, target)},
            },
            texts={},
            facts={
                "release": self.choices.release,
                "tools": self.lock(toolchains.tools(self.pins, self.host)).key,
                "repack": (PACKAGE / "package/repack.py").read_text(encoding="utf-8"),
            },
        )

    def _finished(self, job: Job, python: str) -> Job:
        """`job`, with what recipe/finish.sh needs."""
        target = self.host if job.noarch else self.target
        arguments = [f"--target={target.name}", f"--tool-prefix={target.triple}-"]
        arguments += [f"--level={9 if self.choices.release else 1}"]
        skipped = self.choices.skip_patches if job.package == CORE.name else ()
        series = self.project.root / "patches" / job.package
        pythons = (toolchains.python(python, platform) for platform in dict.fromkeys((self.host, target)))
        described = sbom.describe(
            job.package, job.version, None if job.noarch else target, self.pins, {"triton-.whl": ""}
        )
        return replace(
            _with(job, python=python),
            locks=(*map(self.lock, pythons), *job.locks),
            copies={
                **job.copies,
                **tooling(*FINISH_MODULES),
                **{f"patches/{job.package}/{p.name}": series / p.name for p in patches.series(series, skipped)},
                "finish.sh": self.project.root / "recipe/finish.sh",
            },
            texts={**job.texts, "finish.args": "\n".join(arguments), "pins.json": json.dumps(tables.encode(self.pins))},
            unkeyed=job.unkeyed | {"pins.json"},
            facts={**job.facts, "pins": described},
        )

    def _triton_variables(self) -> dict[str, str]:
        floor = {"glibc": self.pins.linux.glibc} if self.target.is_linux else {"macos": self.pins.metal.macos.min}
        return {"homepage": self.pins.triton.repository, "tools_version": self.pins.triton.version, **floor}

    def _part(self, part: Part, python: str) -> Job:
        label = "py" + python.replace(".", "")
        job = self._base(part.name, self.pins.triton.version, label, toolchains.cc(self.pins, self.target, self.host))
        wheel = self.pins.triton_wheel(self.target, python)
        job = replace(job, downloads={f"raw/{wheel.name}": wheel}, facts={**job.facts, "cuda": self.pins.cuda.tools})
        return self._finished(_with(job, **self._triton_variables()), python)

    def _nvidia(self, part: Part) -> Job:
        """Every Python's wheel holds the same NVIDIA files, so one that the build needs anyway will do."""
        job = self._base(part.name, self.pins.triton.version, "any")
        wheel = self.pins.triton_wheel(self.target, self.choices.pythons[0])
        job = replace(
            _with(job, **self._triton_variables(), cuda_major=self.pins.cuda.tools.get("ptxas", "0").split(".")[0]),
            downloads={f"raw/{wheel.name}": wheel},
            unkeyed=frozenset({f"raw/{wheel.name}"}),
            facts={**job.facts, "wheels": tables.encode(self.pins.triton.wheels[self.target.name].python)},
        )
        return self._finished(job, self.pins.forge.python)

    def _msl(self) -> Job:
        msl, wheel = self.pins.triton_msl, self.pins.triton_msl_wheel()
        job = _with(
            self._base("triton-msl", msl.version, self.target.name.partition("-")[0], noarch=True),
            system=self.target.system,
            homepage=msl.repository,
            oldest_python=self.pins.forge.pythons[0],
            pytorch=str(self.pins.pytorch.accepts),
            msl_triton=str(msl.triton),
            pyobjc=msl.pyobjc,
            macos=self.pins.metal.macos.min,
        )
        return self._finished(replace(job, downloads={f"raw/{wheel.name}": wheel}), self.pins.forge.python)

    def _smoke_version(self) -> str:
        return str(tables.read(self.project.root / "src/triton_smoke/pyproject.toml")["project"]["version"])

    def _smoke(self) -> Job:
        builder = toolchains.hatchling(self.pins, self.host)
        job = self._base("triton-smoke", self._smoke_version(), "any", builder, noarch=True)
        root = self.project.root
        source = folder("source", root / "src/triton_smoke")
        source |= {f"source/{name}": root / name for name in ("pins.toml", "LICENSE")}
        job = replace(_with(job, oldest_python=self.pins.forge.pythons[0]), copies={**job.copies, **source})
        return self._finished(job, self.pins.forge.python)

    def _mps(self) -> Job:
        job = _with(
            self._base("triton-mps", self.pins.triton.version, "any"),
            homepage=self.pins.triton_msl.repository,
            msl_version=self.pins.triton_msl.version,
            smoke_version=self._smoke_version(),
            pytorch=str(self.pins.pytorch.accepts),
            macos=self.pins.metal.macos.min,
        )
        return replace(job, texts={"sbom.json": self._sbom(job, {})})

    def _sbom(self, job: Job, inputs: Mapping[str, str]) -> str:
        return json.dumps(sbom.describe(job.package, job.version, self.target, self.pins, inputs), indent=1) + "\n"


def _with(job: Job, **variables: str) -> Job:
    return replace(job, variables={**job.variables, **variables})
