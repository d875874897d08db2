"""Whole programs on the simulated mps device: portable ones, those written for CUDA alone, and `torch.compile`."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tools.stand_ins.apple_mac import Mac
from tools.stand_ins.apple_runs import Macs, output_of, run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="on a Mac, `pixi run test-mps` uses the real GPU")

ROOT = Path(__file__).parents[3]
DESCRIBES_ITSELF = """
import json, sys
print(json.dumps([sys.argv, sys.path, __name__, __package__, sys.stdin.read()]))
sys.exit(7)
"""
HAS_A_CHILD = """
import multiprocessing, torch
def is_cuda():
    print(torch.ones(1, device="cuda").is_cuda, flush=True)
if __name__ == "__main__":
    is_cuda()
    is_cuda()
    (child := multiprocessing.get_context("spawn").Process(target=is_cuda)).start()
    child.join()
"""
COMPILES_A_KERNEL = """
import sys, warnings, torch
{before}
sys.path.append({root!r})
from tests.apple.simulated_mac.test_compile import autotuned, model
from torch._dynamo.utils import counters
x = torch.ones(16, 16, device={device!r})
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    result = torch.compile(model(autotuned), backend={backend!r})(x)
print(result.unique().item(), any("breaks its graph at each Triton kernel" in str(each.message) for each in caught))
print(counters["inductor"]["fxgraph_cache_hit"], bool(counters["graph_break"]))
"""
COMPILES_NO_KERNEL = """
import torch
from torch._inductor.utils import run_and_get_code
print(*run_and_get_code(torch.compile(lambda x: (x @ x + 1) * 2), torch.ones(4, 4, device="mps"))[1])
"""
UNHOOKED = "import triton_apple.pytorch as ours; ours.autoload = lambda: None"


@pytest.fixture(scope="module")
def macs(mps_python, tmp_path_factory):
    return Macs(mps_python, tmp_path_factory, PATH=os.defpath)  # Inductor looks for a C++ compiler there


@pytest.fixture(scope="module")
def command(mps_python):
    return mps_python.with_name("triton-mps")


@pytest.mark.parametrize(
    "arguments",
    [("a folder/my program.py", "--help", "a b", "", "$HOME", "--"), ("-m", "tool", "-m", "-h"), ("-u", "tool.py")],
)
def test_run_starts_a_program_as_python_does(mps_python, command, tmp_path, arguments):
    (tmp_path / "a folder").mkdir()
    for name in ("a folder/my program.py", "tool.py"):
        (tmp_path / name).write_text(DESCRIBES_ITSELF)
    options = {
        "cwd": tmp_path,
        "env": {"TRITON_MPS_DEVICE": "cpu"},
        "input": "typed",
        "capture_output": True,
        "text": True,
    }
    plain, ours = (subprocess.run([*start, *arguments], **options) for start in ([mps_python], [command, "run"]))
    assert (ours.returncode, ours.stdout, ours.stderr) == (7, plain.stdout, "")
    assert json.loads(ours.stdout)[2::2] == ["__main__", "typed"]


def test_run_ends_as_its_program_was_ended(mps_python, command):
    done = run(mps_python, command, "run", "-c", "import os; os.kill(os.getpid(), 15)", TRITON_MPS_DEVICE="cpu")
    assert done.returncode == -signal.SIGTERM


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        ((), {}, "required: COMMAND"),
        (("run",), {}, "name a script"),
        (("run", "x.py"), {}, "this is not a Mac.*\n.*TRITON_MPS_DEVICE=cpu"),
        (("run", "x.py"), {"TRITON_MPS_DEVICE": "gpu"}, "set it to mps or cpu"),
        (("run", "x.py"), {"TRITON_MPS_DEVICE": "cpu"}, "can't open file"),
        (("run", "x.py"), {"TRITON_MPS_DEVICE": "cpu", "TORCH_DEVICE_BACKEND_AUTOLOAD": 0}, "pretend_cuda"),
    ],
)
def test_run_says_what_is_wrong(mps_python, command, arguments, variables, message):
    done = run(mps_python, command, *arguments, **variables)
    assert done.returncode == 2 and re.search(message, done.stderr) and "Traceback" not in done.stderr


def test_run_reaches_child_processes_and_says_once_what_it_pretended(macs, mps_python, command, tmp_path):
    (script := tmp_path / "parent.py").write_text(HAS_A_CHILD)
    done = run(mps_python, command, "run", script, **macs.variables, TRITON_MPS_DEVICE="cpu")
    assert done.stdout == "True\n" * 3
    assert done.stderr == 'triton-mps: the CPU stand-in posed as CUDA, for is_cuda, the device "cuda"\n'


@pytest.mark.parametrize("first", ["", "import torch, triton, torch._dynamo; "])
def test_one_import_does_the_same_for_a_notebook(macs, first):
    program = first + "import triton_apple.pretend_cuda, torch; x = torch.ones(1).cuda(); print(x.device, x.is_cuda)"
    assert macs.run(Mac(), "-c", program)[0] == "mps:0 True\n"


def compile_a_kernel(macs, folder, before="", device="mps", backend="inductor", **variables):
    script = folder / "program.py"
    script.write_text(COMPILES_A_KERNEL.format(before=before, root=str(ROOT), device=device, backend=backend))
    return macs.run(Mac(), script, TORCHINDUCTOR_CACHE_DIR=folder / "inductor", **variables)[0].split()


def test_a_second_process_runs_the_graph_from_inductors_cache(macs, tmp_path):
    runs = [compile_a_kernel(macs, tmp_path, TRITON_CACHE_DIR=tmp_path / "kernels") for _ in range(2)]
    assert runs == [["1360.0", "False", hits, "False"] for hits in "01"]


@pytest.mark.parametrize(
    "options",
    [
        {"before": "import sys; sys.modules['triton_apple.pytorch.inductor'] = None"},
        {"device": "cpu", "backend": "aot_eager", "TRITON_MPS_DEVICE": "cpu"},
    ],
    ids=["other hooks", "the stand-in"],
)
def test_where_a_kernel_cannot_be_captured_the_graph_breaks_with_a_warning(macs, tmp_path, options):
    assert compile_a_kernel(macs, tmp_path, **options) == ["1360.0", "True", "0", "True"]


def test_a_program_with_no_kernel_compiles_as_without_us(macs, tmp_path):
    afresh = {"TORCHINDUCTOR_CACHE_DIR": tmp_path, "TORCHINDUCTOR_FX_GRAPH_CACHE": 0}
    ours, theirs = (macs.run(Mac(), "-c", start + COMPILES_NO_KERNEL, **afresh)[0] for start in ("", UNHOOKED))
    assert ours == theirs and "kernel void generated_kernel" in ours


@pytest.mark.parametrize(
    ("before", "variables"),
    [
        ("", {"TRITON_MPS_DEVICE": "gpu"}),
        ("import sys; sys.modules['triton_apple.import_hooks'] = None", {}),
        ("import triton_apple.import_hooks as hooks; hooks.after_import('torch.nn', lambda module: 1 / 0)", {}),
    ],
)
def test_no_fault_of_ours_stops_the_import_of_pytorch(macs, before, variables):
    program = f"{before}\nimport torch; print(torch.ones(1, device='mps').item())"
    assert macs.run(Mac(), "-W", "error::RuntimeWarning", "-c", program, **variables)[0] == "1.0\n"


def test_on_linux_pytorch_and_triton_are_left_alone(macs, mps_python):
    program = """
import sys, torch, torch._dynamo, triton.testing
changed = torch.utils._triton.has_triton.__wrapped__, triton.testing.do_bench_cudagraph, triton.JITFunction.run
print(any("triton_apple" in each.__code__.co_filename or hasattr(each, "__wrapped__") for each in changed))
print(any("triton_apple" in type(finder).__module__ for finder in sys.meta_path), torch.ones(1).is_cuda)
"""
    assert output_of(mps_python, "-c", program, **macs.variables, TRITON_MPS_PRETEND_CUDA=1) == "False\nFalse False\n"
