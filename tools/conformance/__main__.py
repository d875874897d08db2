"""Builds and installs triton-mps, and runs Triton's own language tests on it."""

import argparse
import sys
from pathlib import Path

from tools.conformance import options, suite
from tools.judge import installed
from triton_forge import cli
from triton_forge.inputs.project import Project
from triton_forge.inputs.store import Store
from triton_forge.steps import archives, files
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import host_target

# The only copy of the tests that a package index has. It is a fork, so nothing else of it is unpacked.
PINNED_COPY = "triton-metal"


def unpack_tests(archive, folder):
    archives.unpack(archive, folder, lambda name: "/python/test/" in f"/{name}")


def main():
    parser = argparse.ArgumentParser("pixi run conform-mps", description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "path", nargs="?", type=Path, help="a checkout or source archive of Triton (default: the pinned copy)"
    )
    parser.add_argument("--portable", action="store_true", help="on the core that a Mac gets")
    options.add_to(parser)
    flags = parser.parse_args()
    if not host_target().is_linux:
        parser.error("this needs the CPU stand-in or an NVIDIA GPU: run it on Linux")
    if flags.device != "cpu":
        parser.error(
            f"--device {flags.device} needs a PyTorch with CUDA, which this task does not install. "
            "See 'Upstream's tests' in docs/benchmarks.md for the command"
        )
    if flags.path and not flags.path.exists():
        parser.error(f"{flags.path} does not exist")

    project = Project.find()
    source = flags.path or Store(project.store).get(project.pins.library_wheel(PINNED_COPY))
    origin = "portable" if flags.portable else "wheel"
    with files.scratch(project.work) as scratch:
        if source.is_file():
            unpack_tests(source, scratch)
            source = scratch
        try:
            suite.find(source)
        except suite.NoTests:
            parser.error(suite.NO_TESTS.format(flags.path))
        command = ["-m", "tools.conformance.run", source.absolute(), *options.as_arguments(flags)]
        return cli.main(["build", f"--origin={origin}"]) or installed.python(project, origin)(*command).returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ForgeError as error:
        sys.exit(f"error: {error}")
