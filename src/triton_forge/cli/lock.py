import argparse

from triton_forge import progress
from triton_forge.inputs import locks, toolchains
from triton_forge.inputs.conda_forge import Unsolvable
from triton_forge.run import nix
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import host_target, target_named


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "names",
        nargs="*",
        metavar="ENVIRONMENT",
        help="the names in locks/ (default: those that pins.toml has changed)",
    )
    parser.add_argument("--all", action="store_true", help="update all of them to the newest packages")
    parser.add_argument("--host", help="the platform that will build (default: this one)")


def run(args: argparse.Namespace) -> int:
    host = target_named(args.host) if args.host else host_target()
    known = [*toolchains.every(args.project.pins, host), *nix.environments(args.project.pins, host)]
    names = sorted({environment.name for environment in known})
    if unknown := set(args.names).difference(names):
        raise ForgeError(f"there is no environment {min(unknown)!r}", f"choose from {', '.join(names)}")
    failed = None
    for environment in known:
        is_behind = args.all or not locks.is_complete(args.project, environment)
        if environment.name in args.names or (is_behind and not args.names):
            try:
                outcome = f"{len(locks.update(args.project, environment).package)} packages"
            except Unsolvable as error:  # a partial mirror may still have the rest
                outcome, failed = "cannot be solved", error
            progress.say(f"{locks.path_of(args.project, environment).name}: {outcome}")
    if failed:
        raise failed
    return 0
