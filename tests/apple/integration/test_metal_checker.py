"""`triton-mps check`, as it is installed: on the CPU stand-in, and as far as it goes on the simulated Mac."""

import os
import re
import signal
import subprocess
import sys

import pytest

from tests.project import pages
from tools.stand_ins.apple_mac import Mac
from tools.stand_ins.apple_runs import Macs, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these need the CPU stand-in, and NVIDIA's backend")

SPAWNS = """
import multiprocessing, sys, time, torch, triton, triton.language as tl
@triton.jit
def past_the_end(x):
    tl.store(x + 4, 1.0)
def launch():
    past_the_end[(1,)](torch.zeros(8, device="cuda")[:4])
if __name__ == "__main__":
    launch()
    (child := multiprocessing.get_context("spawn").Process(target=launch)).start()
    child.join()
    print(sys.argv[1:], flush=True)
    time.sleep(600 * ("wait" in sys.argv))
    sys.exit(7 * ("fail" in sys.argv))
"""


@pytest.fixture(scope="module")
def macs(mps_python, tmp_path_factory):
    return Macs(mps_python, tmp_path_factory)


@pytest.fixture
def check(macs, mps_python, tmp_path):
    command = mps_python, mps_python.with_name("triton-mps"), "check"
    return lambda *arguments, **variables: run(*command, *arguments, **macs.variables | {"HOME": tmp_path} | variables)


def test_the_manuals_bug_is_found_and_its_fix_passes(check, tmp_path):
    section = pages.blocks("docs/troubleshooting.md", "A kernel gives wrong numbers")
    program, command, findings, fix = (block.text for block in section)
    ((_, fixture),) = pages.blocks("docs/metal-reference.md", "From Python")
    assert command == "TRITON_MPS_DEVICE=cpu triton-mps check sums.py\n"
    (script := tmp_path / "sums.py").write_text(program)
    done = check(script, TRITON_MPS_DEVICE="cpu")
    assert (done.returncode, done.stdout) == (1, "50.0\n")
    for line in findings.splitlines():
        assert line in done.stderr.replace(f"{tmp_path}/", "")

    script.write_text(re.sub(r"    so_far = .*\n.*\n", fix, program))
    done = check(script)
    assert (done.returncode, done.stdout) == (0, "50.0\n") and done.stderr.endswith("found nothing in 1 kernel\n")

    (tmp_path / "test_sums.py").write_text(f"{fixture}\ndef test_sums():\n    import sums\n")
    script.write_text(program)
    assert "CheckError" in check("-m", "pytest", "-p", "no:cacheprovider", tmp_path / "test_sums.py").stdout


@pytest.mark.parametrize(
    ("flags", "arguments", "status", "summary"),
    [
        ((), ("--ignore", "a b"), 1, "0 errors and 1 warning in 1 kernel"),
        (("--ignore=VIEW",), (), 0, "nothing in 1 kernel"),
        (("--ignore", "view"), ("fail",), 7, "nothing in 1 kernel"),
    ],
)
def test_the_status_says_whether_anything_was_found_in_any_process(check, tmp_path, flags, arguments, status, summary):
    (script := tmp_path / "a program.py").write_text(SPAWNS)
    done = check(*flags, script, *arguments)
    assert (done.returncode, done.stdout) == (status, f"{list(arguments)}\n") and done.stderr.endswith(f"{summary}\n")


def test_what_was_found_is_told_even_if_the_program_is_stopped(macs, mps_python, tmp_path):
    (script := tmp_path / "program.py").write_text(SPAWNS)
    environment = {name: str(value) for name, value in macs.variables.items()} | {"HOME": str(tmp_path)}
    command = [mps_python.with_name("triton-mps"), "check", script, "wait"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **options) as process:
        process.stdout.readline()
        os.kill(process.pid, signal.SIGTERM)
        assert "warning [view]" in process.stderr.read() and process.wait() == 128 + signal.SIGTERM


def test_on_a_gpu_it_says_what_it_left_out(macs, mps_python, tmp_path):
    (script := tmp_path / "program.py").write_text(SPAWNS)
    output, _ = macs.run(Mac(), mps_python.with_name("triton-mps"), "check", script, status=1)
    assert "warning [view]" in output and "races and undefined values are not looked for" in output


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ((), 2, "name a script"),
        (("--ignore", "races", "x.py"), 2, "invalid choice"),
        (("--compare", "x.py"), 2, "pip install numpy ml_dtypes"),
        (("-c", "pass"), 1, "nothing was checked"),
    ],
)
def test_it_says_what_is_wrong(check, arguments, status, message):
    done = check(*arguments)
    assert done.returncode == status and message in done.stderr and "Traceback" not in done.stderr
