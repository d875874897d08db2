"""python -m benchmarks.checker: what `triton-mps check` costs on the CPU stand-in, beside Triton's interpreter."""

import json
import os
import sys
from pathlib import Path

from triton_forge.check import smoke
from triton_forge.inputs.project import Project
from triton_forge.steps import programs
from triton_forge.steps.reporting import exit_status
from triton_forge.steps.targets import host_target

MODES = {"unchecked": "Unchecked", "bounds": "Bounds", "all": "All checks", "interpreter": "Interpreter"}


def measure(python: Path, root: Path, mode: str) -> dict[str, float]:
    variables = {
        "TRITON_MPS_DEVICE": "cpu",
        "TRITON_INTERPRET": str(int(mode == "interpreter")),
        "OMP_NUM_THREADS": "1",
    }
    command: list[str | Path] = [python, "-m", "benchmarks.workloads.checked_tutorials", mode]
    return dict(json.loads(programs.run(command, "make the examples work", env={**os.environ, **variables}, cwd=root)))


def table(seconds: dict[str, dict[str, float]]) -> str:
    lines = [f"| Tutorial | {' | '.join(MODES.values())} |", "|---" * (1 + len(MODES)) + "|"]
    for name, unchecked in seconds["unchecked"].items():
        cells = (f"{seconds[mode][name] * 1000:.1f} ms ({seconds[mode][name] / unchecked:.1f})" for mode in MODES)
        lines.append(f"| {name} | {' | '.join(cells)} |")
    return "\n".join(lines)


def main() -> int:
    project = Project.find()
    programs.run([sys.executable, "-m", "triton_forge", "build"], "correct the build", show=True)
    python = smoke.install(project, host_target(), project.pins.forge.python, "metal") / "bin/python"
    print(table({mode: measure(python, project.root, mode) for mode in MODES}))
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
