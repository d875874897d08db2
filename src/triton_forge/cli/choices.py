"""The flags that say what to build, which several commands share."""

import argparse
import sys

from triton_forge.errors import ForgeError
from triton_forge.package.plan import PACKAGES, Choices
from triton_forge.pins import Pins
from triton_forge.targets import TARGETS, host_target, target_named


def add_platform_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", help=f"{', '.join(TARGETS)} (default: this host)")
    parser.add_argument("--python", help="a version, several with commas between, or all (default: this one)")


def add_build_flags(parser: argparse.ArgumentParser) -> None:
    add_platform_flags(parser)
    parser.add_argument("--only", action="append", default=[], metavar="PACKAGE", help="just this one; may be repeated")
    parser.add_argument("--skip-patch", action="append", default=[], metavar="NNNN", help="leave out a Triton patch")
    parser.add_argument("--release", action="store_true", help="the best compression, which takes minutes")


def pythons(args: argparse.Namespace) -> tuple[str, ...]:
    pins: Pins = args.project.pins
    if args.python is None:
        running = f"{sys.version_info[0]}.{sys.version_info[1]}"
        return (running if running in pins.forge.pythons else pins.forge.python,)
    if args.python.strip().lower() == "all":
        return pins.forge.pythons
    return tuple(dict.fromkeys(map(pins.python_named, args.python.split(","))))


def read(args: argparse.Namespace) -> Choices:
    host = host_target()
    only = tuple(name.lower() for name in args.only)
    if unknown := set(only).difference(PACKAGES):
        raise ForgeError(f"there is no package {min(unknown)!r}", f"choose from {', '.join(PACKAGES)}")
    return Choices(
        target=target_named(args.target) if args.target is not None else host,
        host=host,
        pythons=pythons(args),
        only=only,
        skip_patches=tuple(args.skip_patch),
        release=args.release,
    )
