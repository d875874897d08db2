"""The triton-smoke command."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from triton_smoke import installed, runner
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
        help="default: %(default)s",
    )
    parser.add_argument("--require-gpu", action="store_true", help="fail unless the kernels run on a GPU")
    return parser.parse_args(argv)


def smoke(backend: str, require_gpu: bool) -> int:
    folder = installed.triton_folder()
    suite: runner.Suite = importlib.import_module(f"triton_smoke.{backend}.suite").plan()
    if require_gpu and suite.gpu is None:
        raise SmokeError(f"--require-gpu was given, but {suite.why_no_gpu}", "run triton-doctor")
    print(f"Triton {installed.triton_version(folder)} in {folder}")
    print(f"GPU: {suite.gpu}" if suite.gpu else f"GPU: none ({suite.why_no_gpu})", flush=True)
    counts = runner.run(suite)
    print(f"\n{counts}")
    if counts.ok:
        print(suite.last_line)
        return 0
    print(f"FAILED on {suite.gpu}." if suite.gpu else "FAILED. No GPU was used.", "triton-doctor may say why.")
    return 1


def main(argv: Sequence[str] | None = None) -> int:
    options = parse(argv)
    try:
        return smoke(options.backend, options.require_gpu)
    except SmokeError as error:
        print(f"triton-smoke: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
