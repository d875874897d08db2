"""python -m benchmarks.msl_counts: builds and installs triton-mps, and prints the counts from that environment."""

import os
import sys

from triton_forge.check import smoke
from triton_forge.inputs.project import Project
from triton_forge.steps import programs
from triton_forge.steps.reporting import exit_status
from triton_forge.steps.targets import host_target


def main() -> int:
    project = Project.find()
    programs.run([sys.executable, "-m", "triton_forge", "build"], "correct the build", show=True)
    python = smoke.install(project, host_target(), project.pins.forge.python, "metal") / "bin/python"
    variables = {**os.environ, "TRITON_MPS_DEVICE": "cpu"}
    fix = "make `./pixiw run test-mps` pass"
    print(programs.run([python, "-m", "benchmarks.msl_counts.tables"], fix, env=variables, cwd=project.root), end="")
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
