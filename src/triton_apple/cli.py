"""The command `triton-mps`."""

import argparse
import os
import platform
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from triton_apple import bench, cuda_compatibility
from triton_apple.checking import KINDS, command
from triton_apple.checking.sessions import Request
from triton_apple.errors import MPSError
from triton_apple.shader import Unsupported

RUN = """Runs a Python program that was written for CUDA. To the program and its libraries, "cuda", is_cuda and
torch.cuda mean the Apple GPU, or the CPU stand-in if TRITON_MPS_DEVICE is cpu. All that follows `run` is passed to
Python as it is."""
CHECK = """Runs a program as `run` does, and checks each kernel that it launches for accesses outside its tensors. On
the CPU stand-in, which is the default away from a Mac, it also looks for races between programs and for undefined
values that reach memory. The exit status is not 0 if anything was found."""
REPLAY = "Runs a launch that `check --compare` saved, and compares it again with the interpreter's answer."
BENCH = """Times Triton's matmul, attention and memory-bound kernels on this Mac's GPU, beside PyTorch's own, and beside
MLX's if that is installed. It takes about a minute. Please send us the report: we have no Mac to measure on."""
BENCH_SIZES = tuple(1 << power for power in range(6, 14))
CHECKS_FLAGS = {"--compare": 0, "--ignore": 1, "--save-in": 1}  # each with its number of values


def main(arguments: Sequence[str] | None = None) -> int:
    ours, pythons = _split(list(sys.argv[1:] if arguments is None else arguments))
    parser = _parser()
    flags = parser.parse_args(ours)
    try:
        if flags.command == "bench":
            return bench.run(flags.size, flags.report)
        if flags.command != "run" and platform.system() != "Darwin" and not os.environ.get("TRITON_MPS_DEVICE"):
            os.environ["TRITON_MPS_DEVICE"] = "cpu"
        if flags.command == "replay":
            cuda_compatibility.check_host()
            return command.replay(flags.file)
        if not pythons:
            parser.error(f"after `{flags.command}`, name a script, or a module after -m")
        if flags.command == "run":
            _become_python(pythons)
        request = Request(flags.compare, flags.ignore, os.path.abspath(flags.save_in))
        return command.check(pythons, request, _pretending())
    except (MPSError, Unsupported) as error:
        print(f"error: {error}", file=sys.stderr)
    return 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="triton-mps", description="Tools for Triton on Apple GPUs.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND", prog="triton-mps")
    program = "(SCRIPT | -m MODULE) [ARGUMENTS]"
    commands.add_parser("run", usage=f"%(prog)s {program}", description=RUN, help="run a program written for CUDA")
    usage = f"%(prog)s [OPTIONS] {program}"
    check = commands.add_parser("check", usage=usage, description=CHECK, help="find bugs in a program's kernels")
    check.add_argument("--compare", action="store_true", help="also run each kernel's first launch in the interpreter")
    kinds = f"leave out a kind of finding: {', '.join(KINDS)}"
    check.add_argument(
        "--ignore", action="append", default=[], type=str.lower, choices=KINDS, metavar="KIND", help=kinds
    )
    check.add_argument("--save-in", default=".", metavar="DIR", help="where --compare saves a launch that differs")
    replay = commands.add_parser("replay", description=REPLAY, help="repeat a launch that `check --compare` saved")
    replay.add_argument("file", type=Path)
    timed = commands.add_parser("bench", description=BENCH, help="time kernels beside PyTorch and MLX")
    size = "of each matrix, and the number of tokens: a power of two from 64 to 8192 (default: %(default)s)"
    timed.add_argument("--size", type=int, choices=BENCH_SIZES, default=4096, metavar="N", help=size)
    where = "the file to write (default: %(default)s)"
    timed.add_argument("--report", type=Path, default=Path("triton-mps-bench.md"), metavar="FILE", help=where)
    return parser


def _split(words: list[str]) -> tuple[list[str], list[str]]:
    """Into our own words and Python's, some of which argparse would take for options of ours."""
    if words[:1] not in (["run"], ["check"]):
        return words, []
    known = {"-h": 0, "--help": 0, **(CHECKS_FLAGS if words[0] == "check" else {})}
    at = 1
    while at < len(words) and (name := words[at].partition("=")[0]) in known:
        at += 1 if "=" in words[at] else 1 + known[name]
    return words[:at], words[at:]


def _pretending() -> dict[str, str]:
    """The environment of a program that is to be deceived."""
    cuda_compatibility.check_host()
    if os.environ.get("TORCH_DEVICE_BACKEND_AUTOLOAD", "1") != "1":
        what = "TORCH_DEVICE_BACKEND_AUTOLOAD keeps PyTorch from loading triton-apple"
        raise MPSError(what, "unset it, or start the program with `import triton_apple.pretend_cuda`")
    return {**os.environ, cuda_compatibility.VARIABLE: "1"}


def _become_python(arguments: Sequence[str]) -> NoReturn:
    """The program runs in a plain Python, so its arguments, its path, its signals and its exit are just as usual."""
    os.execve(sys.executable, [sys.executable, *arguments], _pretending())
