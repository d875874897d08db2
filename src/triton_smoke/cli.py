"""The triton-smoke command."""

import argparse
import contextlib
import importlib
import sys
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from triton_smoke import children, installed, report, runner
from triton_smoke.errors import SmokeError

BACKENDS = ("cuda", "metal")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="triton-smoke",
        description="Run real kernels on the installed Triton.",
        epilog="Exit status: 0 if the tests pass, 1 if one fails, 2 if they cannot run.",
    )
    parser.add_argument(
        "--backend",
        type=str.lower,
        choices=BACKENDS,
        default="metal" if sys.platform == "darwin" else "cuda",
        help="the backend to test (default: %(default)s)",
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--require-gpu", action="store_true", help="fail unless the kernels run on a GPU")
    where.add_argument(
        "--compile-only", action="store_true", help="metal: have Apple's compiler build every kernel, and run none"
    )
    parser.add_argument(
        "--liger", type=Path, metavar="WHEEL", help="metal: end by training a model with this wheel of liger-kernel"
    )
    parser.add_argument(
        "--report", type=Path, metavar="FILE", help="write the versions, the chip, the results and each failure here"
    )
    options = parser.parse_args(argv)
    if options.backend != "metal" and (options.compile_only or options.liger):
        parser.error("--compile-only and --liger need --backend metal")
    if options.compile_only and options.liger:
        parser.error("--liger runs kernels, which --compile-only does not")
    return options


@dataclass
class Run:
    """As much as is known so far, which is reported even if the run breaks off."""

    gpu: str | None = None
    verdict: str = ""
    outcomes: list[runner.Outcome] = field(default_factory=list)


@contextlib.contextmanager
def _planned(backend: str, compile_only: bool, liger: Path | None) -> Iterator[runner.Suite]:
    planner = importlib.import_module(f"triton_smoke.{backend}.suite")
    if liger is None:
        yield planner.plan_compiling() if compile_only else planner.plan()
        return
    with children.scratch() as unpacked:  # Triton reads a kernel's source from its file
        try:
            with zipfile.ZipFile(liger) as wheel:
                wheel.getinfo("liger_kernel/__init__.py")
                wheel.extractall(unpacked)
        except (OSError, KeyError, zipfile.BadZipFile) as error:
            problem = f"{liger} is no wheel of liger-kernel: {error}"
            raise SmokeError(problem, "python -m pip download --no-deps liger-kernel") from None
        yield planner.plan(unpacked)


def smoke(
    backend: str, require_gpu: bool, compile_only: bool = False, liger: Path | None = None, run: Run | None = None
) -> int:
    run = run or Run()
    folder = installed.triton_folder()
    with _planned(backend, compile_only, liger) as suite:
        run.gpu = suite.gpu
        if require_gpu and suite.gpu is None:
            raise SmokeError(f"--require-gpu was given, but {suite.why_no_gpu}", "run triton-doctor")
        print(f"Triton {installed.triton_version(folder)} in {folder}")
        print(f"GPU: {suite.gpu}" if suite.gpu else f"GPU: none ({suite.why_no_gpu})", flush=True)
        for outcome in runner.outcomes_of(suite):
            run.outcomes.append(outcome)
    counts = runner.tally(run.outcomes)
    failed = f"FAILED on {suite.gpu}." if suite.gpu else "FAILED. No GPU was used."
    run.verdict = f"{counts}\n{suite.last_line if counts.ok else failed + ' triton-doctor may say why.'}"
    print(f"\n{run.verdict}")
    return 0 if counts.ok else 1


def _smoke_and_report(options: argparse.Namespace) -> int:
    run = Run()
    if options.report:
        report.check_destination(options.report)
    try:
        return smoke(options.backend, options.require_gpu, options.compile_only, options.liger, run)
    except SmokeError as error:
        run.verdict = f"The tests could not finish: {error}"
        raise
    finally:
        if options.report and run.verdict:
            command = f"triton-smoke --backend {options.backend}{' --compile-only' * options.compile_only}"
            report.write(options.report, command, run.gpu, run.verdict, run.outcomes)


def main(argv: Sequence[str] | None = None) -> int:
    options = parse(argv)
    try:
        return _smoke_and_report(options)
    except SmokeError as error:
        print(f"triton-smoke: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
