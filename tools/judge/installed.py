"""Builds and installs triton-mps, and runs `survey` or `random_kernels` in that environment. Other flags go to them."""

import argparse
import importlib.metadata
import os
import subprocess
import sys

from triton_forge import cli
from triton_forge.check import smoke
from triton_forge.inputs import store, toolchains
from triton_forge.inputs.project import Project
from triton_forge.run import environments
from triton_forge.steps import archives, files
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import host_target

SURVEYED = ("liger-kernel", "fla-core", "einops", "conch-triton-kernels", "flag-gems")
BORROWED = ("ml-dtypes", "pyyaml", "pytest-xdist", "execnet")  # in the versions that the tooling has


def _filled(project, name, fill):
    directory = project.work / "libraries" / name
    with files.locked(directory.parent / ".lock"):
        if not directory.exists():
            with files.scratch(directory.parent) as scratch:
                fill(scratch / name)
                (scratch / name).rename(directory)
    return directory


def library(project, name):
    """The directory that holds a pinned wheel, unpacked."""
    pin = project.pins.library_wheel(name)
    wheel = store.Store(project.store).get(pin)
    return _filled(project, f"{name}.{pin.sha256[:12]}", lambda directory: archives.unpack(wheel, directory))


def clang(project):
    """None on a Mac, which has the real compiler."""
    if not host_target().is_linux:
        return None
    prefix = environments.locked(project, toolchains.test_clang(project.pins, host_target()))
    return prefix / f"bin/clang-{project.pins.tool('clang').partition('.')[0]}"


def environment(project, origin="wheel"):
    """The Python of an installed triton-mps, and the variables that give it the libraries. dist/ must be built."""
    version = project.pins.forge.python
    program = smoke.install(project, host_target(), version, "metal", origin=origin) / "bin/python"
    wheels = [f"{name}=={importlib.metadata.version(name)}" for name in BORROWED]

    def borrow(directory):
        store.pip(
            ["install", "--no-deps", f"--python-version={version}", "--target", directory, *wheels], directory.parent
        )

    path = [
        project.root,
        _filled(project, "-".join([version, *wheels]), borrow),
        *(library(project, n) for n in SURVEYED),
    ]
    return program, os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path)), "OMP_NUM_THREADS": "1"}


def python(project, origin="wheel"):
    """Gives `run(*arguments, **options)`, which starts that Python."""
    program, variables = environment(project, origin)
    return lambda *arguments, **options: subprocess.run([program, *arguments], env=variables, **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__, add_help=False, allow_abbrev=False)
    parser.add_argument("judge", choices=("survey", "random_kernels"))
    parser.add_argument("--portable", action="store_true")
    flags, others = parser.parse_known_args()
    if not host_target().is_linux:
        parser.error("this needs Triton's interpreter and the CPU stand-in: run it on Linux")
    project = Project.find()
    command = ["-m", f"tools.{flags.judge}", f"--clang={clang(project)}", *others]
    if flags.judge == "survey":
        command.insert(2, f"--cache={project.cache / 'survey'}")
    origin = "portable" if flags.portable else "wheel"
    return cli.main(["build", f"--origin={origin}"]) or python(project, origin)(*command).returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except ForgeError as error:
        sys.exit(f"error: {error}")
