import argparse
from dataclasses import replace
from pathlib import Path

from triton_forge import progress
from triton_forge.check import smoke
from triton_forge.cli import flags
from triton_forge.cli.build import bring_up_to_date
from triton_forge.inputs.store import Store
from triton_forge.plan import variants
from triton_forge.plan.options import Options
from triton_forge.steps.errors import ForgeError

_BOTH = ("triton", "triton-cuda-tools", "triton-apple", "triton-smoke")
NEEDED = {"cuda": _BOTH, "metal": (*_BOTH, "triton-msl", "triton-mps")}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend", type=str.lower, choices=NEEDED, help="default: metal on the portable core or macOS, else cuda"
    )
    parser.add_argument("--require-gpu", action="store_true", help="fail if there is no GPU")
    parser.add_argument("--compile-only", action="store_true", help="have Apple's compiler compile every kernel")
    parser.add_argument("--report", type=Path, metavar="FILE", help="write the versions and results here")
    parser.add_argument("--build", action="store_true", help="first build what the tests need, with the flags below")
    parser.add_argument(
        "--examples", action="store_true", help="also run the checkout's examples/, on the Metal backend"
    )
    flags.add_build_flags(parser)


def run(args: argparse.Namespace) -> int:
    project, builds = args.project, _served(args)
    machines = {options.target: smoke.machine(project, options.target, options.host) for options in builds}
    runs = [(options, python) for options in builds for python in options.pythons]
    if args.report and len(runs) > 1:
        raise ForgeError("a report covers one Triton, one Python and one target", "run the command once for each")
    if args.examples and not (project.root / smoke.EXAMPLE_TESTS).is_dir():
        raise ForgeError(f"{project.root} has no {smoke.EXAMPLE_TESTS}", "give --project a checkout of triton-forge")
    if args.examples and any(_backend(args, options) != "metal" for options in builds):
        raise ForgeError("the examples are for the Metal backend", "add --backend metal")
    examples = args.examples and not args.compile_only
    for options in builds if args.build else ():
        made = variants.packages(options.pins(project), options)
        bring_up_to_date(project, replace(options, only=tuple(n for n in NEEDED[_backend(args, options)] if n in made)))
    failed = []
    for options, python in runs:
        target, machine = options.target, machines[options.target]
        origin = options.origin if args.origin or args.build or options.source else None
        triton = smoke.built(project, target, python, options.line, origin)
        prefix = smoke.install(project, target, python, _backend(args, options), options.line, origin, examples)
        title = f"Triton {triton.version} ({triton.origin} origin) with Python {python} on {target.name}"
        progress.say(f"testing {title}{' under qemu' if machine.wrapper else ''}")
        status = smoke.run(prefix, machine, _arguments(args, options))
        if (examples and smoke.run_examples(project, prefix, machine)) or status:
            failed.append(title)
    for title in failed if len(runs) > 1 else ():
        progress.say(f"failed: {title}")
    return 1 if failed else 0


def _backend(args: argparse.Namespace, options: Options) -> str:
    return str(args.backend or ("cuda" if options.target.is_linux and options.core == "native" else "metal"))


def _served(args: argparse.Namespace) -> list[Options]:
    builds = flags.read_all(args)
    if args.backend == "cuda" and any(each.core == "portable" or not each.target.is_linux for each in builds):
        raise ForgeError(
            "the CUDA backend needs a Linux package with upstream's C++ library", "leave out --backend cuda"
        )
    lacking = [each for each in builds if _backend(args, each) == "metal" and not each.pins(args.project).triton.apple]
    if lacking == builds:
        raise ForgeError(
            f"the Metal backend does not support Triton {lacking[0].line}", "choose a later version with --triton"
        )
    for line in dict.fromkeys(each.line for each in lacking):
        progress.say(f"note: the Metal backend does not support Triton {line}, so that is left out")
    return [each for each in builds if each not in lacking]


def _arguments(args: argparse.Namespace, options: Options) -> list[str]:
    backend = _backend(args, options)
    words = ["--backend", backend, *["--require-gpu"] * args.require_gpu, *["--compile-only"] * args.compile_only]
    if args.report:
        args.report.parent.mkdir(parents=True, exist_ok=True)
        words += ["--report", str(args.report.resolve())]
    if backend == "metal" and not args.compile_only:
        words += ["--liger", str(Store(args.project.store).get(args.project.pins.library_wheel("liger-kernel")))]
    return words
