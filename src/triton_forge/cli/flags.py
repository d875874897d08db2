"""The flags that say what to build, which several commands share."""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path

from triton_forge import progress
from triton_forge.inputs.pins import Pins
from triton_forge.inputs.versions import release
from triton_forge.plan.options import BUILDERS, ORIGINS, PACKAGES, Options, Source
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import TARGETS, Target, host_target, target_named

_SEVERAL = "several with commas between, or all"


def add_line_flags(parser: argparse.ArgumentParser) -> None:
    line = parser.add_mutually_exclusive_group()
    line.add_argument("--triton", metavar="VERSION", help=f"a version such as 3.9, {_SEVERAL} (default: see pins.toml)")
    line.add_argument("--torch", metavar="VERSION", help="use the Triton that this PyTorch needs, such as 2.16")


def add_platform_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", help=f"{', '.join(TARGETS)}, {_SEVERAL} (default: this host)")
    parser.add_argument(
        "--python",
        default=os.environ.get("TRITON_FORGE_PYTHON") or None,
        help=f"a version such as 3.13 or 3.14t, {_SEVERAL} (default: $TRITON_FORGE_PYTHON, or this one)",
    )
    add_line_flags(parser)


def add_build_flags(parser: argparse.ArgumentParser) -> None:
    add_platform_flags(parser)
    add = parser.add_argument
    add(
        "--only",
        action="append",
        default=[],
        metavar="PACKAGE",
        help="build only this package and what its tests install; may be repeated",
    )
    add("--skip-patch", action="append", default=[], metavar="NNNN", help="leave out one of our patches, or `all`")
    add("--release", action="store_true", help="compress the packages harder, which takes minutes")
    add("--public", action="store_true", help="leave out the files that NVIDIA does not allow to be passed on")
    add("--builder", type=str.lower, choices=BUILDERS, default=BUILDERS[0])
    add("--no-test", action="store_true", help="skip the tests of the recipes")
    add("--allow-findings", "--allow-faults", action="store_true", help="keep packages that fail their audit")
    add(
        "--origin",
        type=str.lower,
        choices=ORIGINS,
        help="where Triton's core comes from: upstream's wheel (the default for Linux), our Python version of it "
        "(portable, the default for macOS), or a build from source",
    )
    add = parser.add_argument_group("source builds", "Each of these implies --origin source.").add_argument
    add("--source", type=Path, metavar="DIR", help="build your own checkout of Triton, without changing it")
    add("--plugin", type=Path, action="append", metavar="DIR", help="add an out-of-tree backend; may be repeated")
    add("--llvm", type=str.lower, choices=("prebuilt", "source"), help="download LLVM (the default), or compile it")
    add("--profile", type=str.lower, choices=("quick", "full"), help="compile with -O1, or with -O2 (default)")
    add("--check", action="store_true", help="also run Triton's own ctest and lit tests")


def _listed(text: str, every: tuple[str, ...]) -> tuple[str, ...]:
    return every if text.strip().lower() == "all" else tuple(dict.fromkeys(word.strip() for word in text.split(",")))


def lines(args: argparse.Namespace) -> list[Pins]:
    pins: Pins = args.project.pins
    if args.torch is not None:
        return [pins.for_pytorch(args.torch)]
    names = [pins.line] if args.triton is None else _listed(args.triton, pins.lines)
    return list({line.line: line for line in map(pins.for_line, names)}.values())


def pythons(args: argparse.Namespace, pins: Pins | None = None) -> tuple[str, ...]:
    """Among several lines, one may lack a Python that another has. It then gives fewer, or none."""
    pins = pins or args.project.pins
    if args.python is None:
        running = f"{sys.version_info[0]}.{sys.version_info[1]}"
        return (running if running in pins.forge.pythons else pins.forge.python,)
    elsewhere = {python for line in lines(args) for python in line.forge.pythons}.difference(pins.forge.pythons)
    return tuple(pins.python_named(name) for name in _listed(args.python, pins.forge.pythons) if name not in elsewhere)


def _for_any_python(pins: Pins) -> Pins:
    """The portable core has no binary, so it also serves the Pythons for which upstream has no wheel of this line."""
    served = tuple(python for python in pins.all_pythons if release(python) >= release(pins.forge.pythons[0]))
    return replace(pins, forge=replace(pins.forge, pythons=served))


def read_all(args: argparse.Namespace) -> list[Options]:
    """One for each target and line. A pair that does not exist is an error, unless others do."""
    host = host_target()
    targets = [host] if args.target is None else dict.fromkeys(map(target_named, _listed(args.target, tuple(TARGETS))))
    only = tuple(name.lower() for name in args.only)
    if unknown := set(only).difference(PACKAGES):
        raise ForgeError(f"there is no package {min(unknown)!r}", f"choose from {', '.join(PACKAGES)}")
    builds, gaps = [], []
    for target in targets:
        for pins in lines(args):
            source = _source(args, target)
            is_portable = not source and (args.origin == "portable" or not target.is_linux)
            options = Options(
                target=target,
                host=host,
                pythons=pythons(args, _for_any_python(pins) if is_portable else pins),
                source=source,
                only=only,
                skip_patches=tuple(args.skip_patch),
                release=args.release,
                builder=args.builder,
                allow_faults=args.allow_findings,
                line=pins.line,
                portable=args.origin == "portable",
                public=args.public,
                test=not args.no_test,
            )
            if options.core == "portable" and not pins.triton.apple:
                gaps.append(f"the portable core does not serve Triton {pins.line}")
            elif not options.pythons:
                gaps.append(f"Triton {pins.line} has no Python {args.python}")
            else:
                builds.append(options)
    if not builds:
        served = ", ".join(pins.line for pins in args.project.pins.every_line() if pins.triton.apple)
        raise ForgeError(gaps[0], f"choose one of {served} with --triton")
    for gap in dict.fromkeys(gaps):
        progress.say(f"note: {gap}, so that is left out")
    return builds


def read(args: argparse.Namespace) -> Options:
    options, *others = read_all(args)
    if others:
        raise ForgeError("this command takes one target and one version of Triton", "run it once for each")
    return options


def _source(args: argparse.Namespace, target: Target) -> Source | None:
    given = [f"--{name}" for name in ("source", "plugin", "llvm", "profile", "check") if getattr(args, name)]
    compiled = {"triton-llvm", *([] if target.is_linux else ["triton-dev"])}
    given += [f"--only {name}" for name in args.only if name.lower() in compiled]
    if given and args.origin in ("wheel", "portable"):
        raise ForgeError(f"{given[0]} is for source builds", f"leave out --origin {args.origin}")
    if args.origin == "wheel" and not target.is_linux:
        raise ForgeError(f"upstream publishes no wheel for {target.name}", "leave out --origin wheel")
    if not given and args.origin != "source":
        return None
    for directory in filter(None, (args.source, *(args.plugin or ()))):
        if not directory.is_dir():
            raise ForgeError(
                f"{directory} is not a directory",
                "correct the path; under pixi, a relative path starts at the top of the checkout",
            )
    return Source(
        checkout=args.source and args.source.resolve(),
        plugins=tuple(plugin.resolve() for plugin in args.plugin or ()),
        compile_llvm=args.llvm == "source",
        quick=args.profile == "quick",
        check=args.check,
    )


def buildable(options: Options) -> Options:
    """Refuses at once what this host cannot build."""
    target, host = options.target, options.host
    if options.source and target != host:
        machine = f"a {target.name} host" if target.is_linux else "a Mac with Apple Silicon"
        raise ForgeError(
            f"a source build for {target.name} needs {machine}, and this host is {host.name}",
            f"build there; `triton-forge render --target {target.name} --origin source` shows the recipes on any host",
        )
    if options.origin == "wheel" and not host.is_linux:
        raise ForgeError(f"a build for {target.name} needs a Linux host", "build there, or in a Linux container")
    return options


def as_on_its_own_host(options: Options) -> Options:
    """What a host of the target would build. That differs from this host's plan only for the source origin."""
    return replace(options, host=options.target) if options.source else options
