"""On a Mac: builds and installs triton-mps, and runs its own `triton-mps bench`."""

import subprocess

from triton_forge.check import smoke
from triton_forge.cli import main
from triton_forge.inputs.project import Project
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import host_target


def run() -> None:
    project = Project.find()
    python = project.pins.forge.python
    if main(["build", "--python", python]) != 0:
        raise ForgeError("the packages did not build", "see the error above")
    prefix = smoke.install(project, host_target(), python, "metal")
    if subprocess.run([prefix / "bin/triton-mps", "bench"]).returncode != 0:
        raise ForgeError("the benchmark failed; the reason is above", "run `./pixiw run test-mps`")
