import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import yaml

from triton_forge import progress
from triton_forge.cli import flags
from triton_forge.inputs import toolchains
from triton_forge.plan import wheel as plan
from triton_forge.plan.job import Job, recipe_of
from triton_forge.run import builder, environments, feedstock
from triton_forge.steps import files, programs
from triton_forge.steps.targets import Target, host_target


def configure(parser: argparse.ArgumentParser) -> None:
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print a JSON list in place of YAML documents")
    form.add_argument("--out", type=Path, metavar="DIR", help="write a feedstock that builds without triton-forge")
    form.add_argument("--variants", action="store_true", help="write recipe/variants.yaml again from the pins")
    flags.add_build_flags(parser)


def run(args: argparse.Namespace) -> int:
    project, builds = args.project, list(map(flags.as_on_its_own_host, flags.read_all(args)))
    if args.variants:
        files.write_text(project.root / "recipe/variants.yaml", plan.project_variants(project))
    elif args.out:
        feedstock.export(project, builds, args.out)
        target = "" if [each.target for each in builds] == [host_target()] else " --target-platform TARGET"
        progress.say(f"in {args.out}, run: rattler-build build --recipe-dir . -m variants.yaml{target}")
    else:
        tools = environments.locked(project, toolchains.tools(project.pins, host_target()))
        recipes = [_render(job, options.host, tools) for options in builds for job in plan.jobs(project, options)]
        print(json.dumps(recipes, indent=1) if args.json else yaml.safe_dump_all(recipes, sort_keys=False, width=120))
    return 0


def _render(job: Job, host: Target, tools: Path) -> Any:
    with tempfile.TemporaryDirectory() as directory:
        builder.stage_recipe(job, Path(directory))
        platforms = ["--build-platform", host.name, "--target-platform", job.target.name]
        command = [str(tools / "bin/rattler-build"), "build", "--render-only", "--recipe", ".", *platforms]
        fix = f"correct {recipe_of(job.package)}/recipe.yaml"
        (output,) = json.loads(programs.run(command, fix, cwd=Path(directory)))
    return {"subdir": job.subdir, **output["recipe"]}
