"""The parts that all jobs share: a recipe with its variables, licences and locks, and the steps that it runs."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from triton_forge.inputs import locks, project_files, toolchains
from triton_forge.inputs.pins import Download, Pins
from triton_forge.inputs.project import PACKAGE, Project
from triton_forge.inputs.toolchains import Environment
from triton_forge.plan import variants
from triton_forge.plan.job import Job, digest, recipe_of
from triton_forge.plan.options import Options
from triton_forge.steps import files, sbom
from triton_forge.steps.compile import tree as trees
from triton_forge.steps.finish import patches
from triton_forge.steps.finish.parts import CORE, PARTS

# Each recipe copies steps/, and a job stages only these of it: an edit to finish/ must not compile LLVM again.
FINISH_MODULES = ("steps/*", "steps/finish/*")
ORIGIN_MODULES = ("steps/*", "steps/compile/*", "steps/finish/__init__", "steps/finish/parts", "steps/finish/wheel")
PORTABLE_LABEL = "any_portable"


def tooling(modules: tuple[str, ...]) -> dict[str, Path]:
    paths = sorted(path.relative_to(PACKAGE) for module in modules for path in PACKAGE.glob(f"{module}.py"))
    return {f"src/triton_forge/{path}": PACKAGE / path for path in paths if project_files.belongs(path)}


def python_label(python: str) -> str:
    return "py" + python.replace(".", "")


class JobBuilder:
    def __init__(self, project: Project, options: Options) -> None:
        self.project, self.options, self.target, self.host = project, options, options.target, options.host
        self.pins: Pins = options.pins(project)
        self.version = self.pins.triton.version
        if options.source and options.source.checkout:
            tree = trees.read(options.source.checkout)
            if options.source.compile_llvm:  # only the pinned commit's source has a known hash
                tree.require_llvm(self.pins.llvm.commit, options.source.checkout)
            self.pins = replace(self.pins, llvm=replace(self.pins.llvm, commit=tree.llvm_commit))
            self.version = tree.version
        # An environment that has no lock yet stands for itself.
        self.lock_key = cache(lambda environment: locks.load(project, environment, solve=False).key)
        self.row = cache(lambda python: variants.row(project.root, self.pins, options, python, self.version))
        self.values = self.row(self.pins.forge.python)

    def label(self, package: str, python: str) -> str:
        """How the build string of `triton`, or of a package split from it, starts."""
        if self.options.core == "portable":  # it holds no binary, so one package serves every Python
            return PORTABLE_LABEL
        served = "any" if PARTS[package].any_python else f"{python_label(python)}_native"
        return f"{served}_public" if self.options.public and PARTS[package].restricted else served

    def part_row(self, package: str, python: str) -> variants.Row:
        """The row of a Python, with what the recipe of the split packages must know of one of them."""
        part, values = PARTS[package], self.row(python)
        public = self.options.public and part.restricted
        flags = [] if part.any_python else [str(values["native_flags"])]
        return {
            **values,
            **variants.licenses("part", package, self.pins, self.options),
            "part": package,
            "part_summary": part.summary,
            "part_any_python": part.any_python,
            "part_public": public,
            "part_flags": " ".join([*flags, "--public"] if public else flags),
            "part_label": self.label(package, python),
        }

    def base(
        self, package: str, version: object, label: str, *environments: Environment, python: str | None = None
    ) -> Job:
        root, noarch = self.project.root, package in variants.NOARCH
        python, is_split = python or self.pins.forge.python, package in PARTS and package != CORE.name
        values = self.part_row(package, python) if is_split else self.row(python)
        notices = str(values["part_notices" if is_split else f"{package}_notices".replace("-", "_")]).split(",")
        recipe = files.read_text(root / recipe_of(package) / "recipe.yaml", files.CHUNK)
        environments += (toolchains.tools(self.pins, self.host),)
        return Job(
            package=package,
            version=str(version),
            build_number=self.pins.forge.build,
            target=self.target,
            noarch=noarch,
            label=label,
            variables=variants.named_by(recipe, values),
            environments={environment: self.lock_key(environment) for environment in environments},
            release=self.options.release and package != "triton-llvm",  # gigabytes that no user downloads
            copies=self.files(recipe_of(package)) | {f"licenses/{n}": root / "licenses" / n for n in notices},
            facts={
                "builder": self.options.builder,
                "repack": digest(PACKAGE / "channel/repack.py"),
                "date": self.pins.forge.date,
            },
            tested=self.options.test and (noarch or self.target == self.host),
        )

    def files(self, part: str) -> dict[str, Path]:
        return project_files.under(self.project.root, part)

    def with_steps(self, job: Job, modules: tuple[str, ...], python: str | None = None) -> Job:
        environment = toolchains.python(python or self.pins.forge.python, self.host)
        return self.with_environment(job.plus(copies=tooling(modules)), environment)

    def with_environment(self, job: Job, environment: Environment) -> Job:
        return job.plus(environments={environment: self.lock_key(environment)})

    def finished(self, job: Job, raw: Download | None, python: str | None = None) -> Job:
        """`job`, with what the finish step needs."""
        root, is_core = self.project.root, job.package == CORE.name
        skipped = self.options.skip_patches if is_core else ()
        series = patches.series(root / "patches" / job.package, skipped, self.pins.line)
        if is_core and not series:  # the recipe copies the directory
            job = job.plus(texts={f"patches/{job.package}/none": ""})
        return self.with_steps(job, FINISH_MODULES, python).plus(
            copies={patch.path.relative_to(root).as_posix(): patch.path for patch in series if patch.path},
            downloads={f"sources/{raw.name}": raw} if raw else {},
        )

    def tested(self, job: Job, python: str, *siblings: Job) -> Job:
        """`job`, whose tests install it with `siblings`."""
        if not job.tested:
            return job
        installed = {str(each): each for sibling in siblings for each in (*sibling.tested_with, sibling)}
        environments = [toolchains.recipe_tests(self.pins, python, self.host)]
        if any(each.package == "triton-cuda-tools" and self.options.public for each in installed.values()):
            environments.append(toolchains.nvidia_tools(self.host))
        return replace(job, tested_with=tuple(installed.values()), test_environments=tuple(environments))


def with_sbom(job: Job, components: Mapping[str, str], inputs: Mapping[str, str]) -> Job:
    """For a package with no wheel to carry it."""
    document = sbom.describe(job.package, job.version, job.target, components, inputs)
    name = f"sources/sboms/{job.package}-{job.version}-{job.target.name}.json"
    return job.plus(texts={name: json.dumps(document, indent=1) + "\n"})
