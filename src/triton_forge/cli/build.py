import argparse
from pathlib import Path

from triton_forge.channel import dist
from triton_forge.cli import flags
from triton_forge.inputs.project import Project
from triton_forge.inputs.store import Store
from triton_forge.plan import wheel as plan
from triton_forge.plan.options import Options
from triton_forge.run import update


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="say what would be built and fetched, and do neither")
    flags.add_build_flags(parser)


def run(args: argparse.Namespace) -> int:
    (_show if args.dry_run else bring_up_to_date)(args.project, *flags.read_all(args))
    return 0


def bring_up_to_date(project: Project, choices: Options, *more: Options) -> list[Path]:
    """Returns the conda packages and wheels."""
    return update.build(project, *map(flags.buildable, (choices, *more)))


def _show(project: Project, *builds: Options) -> None:
    jobs = plan.joined(project, list(map(flags.buildable, builds)))
    stale = [job for job in jobs if dist.outputs(project, job) is None]
    for job in jobs:
        print(f"{'would build' if job in stale else 'up to date ':<12} {job.subdir}/{job.file_name}")
    downloads = plan.downloads(project, builds[0], stale) if stale else []
    missing = [each for each in downloads if not Store(project.store).path(each).exists()]
    size = sum(each.size or 0 for each in missing) / 1e6
    print(f"{len(stale)} to build, {len(jobs) - len(stale)} up to date; {len(missing)} files to fetch ({size:,.0f} MB)")
