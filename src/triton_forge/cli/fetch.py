import argparse

from triton_forge import progress
from triton_forge.cli import choices as flags
from triton_forge.package.plan import Planner
from triton_forge.store import Store


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_build_flags(parser)


def run(args: argparse.Namespace) -> int:
    paths = Store(args.project.store).get_all(Planner(args.project, flags.read(args)).downloads())
    size = sum(path.stat().st_size for path in paths)
    progress.say(f"{len(paths)} files ({size / 1e6:,.0f} MB) are in {args.project.store}; this build needs no network")
    return 0
