"""The command `triton-mps`."""

import argparse
import os
import sys
from collections.abc import Sequence

from triton_apple import cuda_compatibility
from triton_apple.errors import MPSError

RUN_USAGE = "triton-mps run SCRIPT [ARGUMENTS]\n       triton-mps run -m MODULE [ARGUMENTS]"
RUN_DESCRIPTION = """Runs a Python program that was written for CUDA. To the program and its libraries, "cuda", is_cuda
and torch.cuda mean the Apple GPU, or the CPU stand-in if TRITON_MPS_DEVICE is cpu. All that follows `run` is passed
to Python as it is."""


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    parser = argparse.ArgumentParser(prog="triton-mps", description="Tools for Triton on Apple GPUs.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND", prog="triton-mps")
    run = commands.add_parser(
        "run", usage=RUN_USAGE, description=RUN_DESCRIPTION, help="run a program written for CUDA"
    )
    # What follows the command is Python's, and argparse would take some of it for options of ours.
    parser.parse_args(words[:2] if words[1:2] in (["-h"], ["--help"]) else words[:1])
    if len(words) < 2:
        run.error("name a script, or a module after -m")
    try:
        _become_python(words[1:])
    except MPSError as error:
        print(f"error: {error}", file=sys.stderr)
    return 2


def _become_python(arguments: Sequence[str]) -> None:
    """The program runs in a plain Python, so its arguments, its path, its signals and its exit are just as usual."""
    cuda_compatibility.check_host()
    if os.environ.get("TORCH_DEVICE_BACKEND_AUTOLOAD", "1") != "1":
        what = "TORCH_DEVICE_BACKEND_AUTOLOAD keeps PyTorch from loading triton-apple"
        raise MPSError(what, "unset it, or start the program with `import triton_apple.pretend_cuda`")
    os.execve(sys.executable, [sys.executable, *arguments], {**os.environ, cuda_compatibility.VARIABLE: "1"})
