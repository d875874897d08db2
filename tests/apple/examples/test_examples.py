"""Runs each example as its user would: on a Mac's GPU, and on Linux on the simulated mps device.

`./pixiw run test-mps` starts this, with the Python of the installed packages.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tools.stand_ins.apple_mac import Mac

EXAMPLES = Path(__file__).parents[3] / "examples"
FOR_CUDA_ALONE = ("09", "10")
# What each prints besides its verdict.
ALSO_SAYS = {
    "05": "the programs of backward_kernel run one after another",
    "08": "A table of pointers is refused",
    "09": "Proton cannot profile an Apple GPU",
}


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a mac")
    environment = {
        **os.environ,
        "TRITON_CACHE_DIR": str(folder / "kernels"),
        "TRITON_MPS_CPU_CACHE_DIR": os.environ.get("TRITON_MPS_CPU_CACHE_DIR") or str(folder / "stand-in"),
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        "MPLCONFIGDIR": str(folder / "matplotlib"),
        "MPLBACKEND": "agg",
    }
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # compiling PyTorch anew would be most of each run
    if sys.platform != "darwin":
        environment |= Mac().install(folder) | {"PATH": os.environ["PATH"]}

    def start(number, *program, **variables):
        (script,) = EXAMPLES.glob(f"{number}_*.py")
        program = program or (("triton-mps", "run") if number in FOR_CUDA_ALONE else (sys.executable,))
        return subprocess.run(
            [*program, script], env=environment | variables, cwd=folder, capture_output=True, text=True
        )

    return start


@pytest.mark.parametrize("number", sorted(path.name[:2] for path in EXAMPLES.glob("*.py")))
def test_an_example_matches_pytorch(start, number):
    done = start(number)
    assert done.returncode == 0 and "matches PyTorch's" in done.stdout, done.stdout + done.stderr
    assert (done.stdout + done.stderr).count(ALSO_SAYS.get(number, "Warning")) == (number in ALSO_SAYS), done.stderr


@pytest.mark.skipif(sys.platform == "darwin", reason="on a Mac the stand-in needs a compiler that triton-mps lacks")
@pytest.mark.parametrize("number", ["02", "09"])
def test_an_example_runs_on_the_cpu_stand_in_too(start, number):
    done = start(number, TRITON_MPS_DEVICE="cpu", PYTHONPATH="")
    assert done.returncode == 0 and "matches PyTorch's" in done.stdout, done.stdout + done.stderr


def test_code_for_cuda_alone_stops_unless_it_is_run_through_triton_mps(start):
    done = start("09", sys.executable)
    assert done.returncode == 1 and 'device="cuda"' in done.stderr
