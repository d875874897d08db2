"""triton-smoke's CUDA suite on real Tritons: it passes anywhere, and it fails when it should."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import triton_smoke
from tests.projects import append, edit
from tools.stand_ins import stub_driver
from triton_smoke.cuda import driver
from triton_smoke.cuda.architectures import ARCHITECTURES, known_to

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="there is no CUDA on macOS")
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
ARM_GPUS = "sm_75, sm_87, sm_90, sm_100, sm_103, sm_110, sm_120, sm_121"

# Shows the prefix $1, read-only, at $2, hides the host's programs, and runs the rest.
BARE_HOST = """
import ctypes, os, subprocess, sys
prefix, moved, *command = sys.argv[1:]
subprocess.run(["mount", "--bind", "-o", "ro", prefix, moved], check=True)
for folder in {os.path.realpath(name) for name in ("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin")}:
    assert ctypes.CDLL(None).mount(b"none", folder.encode(), b"tmpfs", 0, None) == 0
os.execv(command[0], command)
"""
STAND_IN_MEMORY = """
int cuMemAlloc_v2(void **address, size_t size) { *address = malloc(size); return 0; }
int cuMemcpyHtoD_v2(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuMemcpyDtoH_v2(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuCtxSynchronize(void) { return 0; }
"""


def run(command, folder, **environment):
    return subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True, check=False)


def assert_passed_with_no_gpu(result):
    assert result.returncode == 0, result.stdout + result.stderr
    counts, last = result.stdout.splitlines()[-2:]
    assert counts.endswith(" passed, 0 failed, 0 skipped")
    assert last.startswith("No GPU was used") and ARM_GPUS in last


@pytest.fixture
def copy(tmp_path):
    """A triton_smoke to damage, cut down to the sm_90 lit test of one kernel."""
    copy = shutil.copytree(Path(triton_smoke.__file__).parent, tmp_path / "overlay/triton_smoke")
    one_kernel = "\nCASES = {'vector_add': CASES['vector_add']}\n\n@pytest.fixture"
    edit(copy / "cuda/test_compile.py", "\n@pytest.fixture", one_kernel)
    append(copy / "cuda/architectures.py", "ARCHITECTURES = ARCHITECTURES[2:3]\n")
    for test in set(copy.glob("cuda/lit/*.test")) - {copy / "cuda/lit/vector_add.test"}:
        test.unlink()
    return copy


def test_it_passes_from_another_folder_with_no_environment(installed_python, tmp_path):
    (tmp_path / "conftest.py").write_text("raise SystemExit('the conftest was read')")
    result = run([installed_python.with_name("triton-smoke")], tmp_path, **NO_GPU)
    assert_passed_with_no_gpu(result)
    assert re.search(r"with ptxas 12\.\d+ at \S+/triton_cuda_tools/\S+ and ptxas 13\.", result.stdout)
    assert [path.name for path in tmp_path.iterdir()] == ["conftest.py"]


def test_it_passes_on_upstreams_wheel_in_a_read_only_prefix_with_no_host_program(official_python, tmp_path):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-Urm", "true"], check=False).returncode:
        pytest.skip("this host allows no user namespaces")
    moved, home, temporary = folders = [tmp_path / f"a {name} é" for name in ("prefix", "home", "temp")]
    for folder in folders:
        folder.mkdir()
    sandbox = [shutil.which("unshare"), "-Urm", sys.executable, "-c", BARE_HOST, official_python.parent.parent, moved]
    leftovers = {"TRITON_INTERPRET": "1", "TRITON_CACHE_DIR": str(home / "cache"), "FILECHECK_OPTS": "--no-such"}
    command = [*sandbox, moved / "bin/python", "-m", "triton_smoke"]
    result = run(command, home, HOME=str(home), TMPDIR=str(temporary), **leftovers, **NO_GPU)
    assert_passed_with_no_gpu(result)
    assert str(moved) in result.stdout.splitlines()[0]
    assert not [*home.iterdir(), *temporary.iterdir()]


def test_a_wrong_result_and_a_wrong_check_line_each_fail(installed_python, copy, tmp_path):
    edit(copy / "kernels/programs.py", "mask=column < width, other=0.0", "mask=column < width - 1, other=0.0")
    edit(copy / "cuda/lit/vector_add.test", "st.global", "st.shared")
    result = run([installed_python, "-m", "triton_smoke"], tmp_path, PYTHONPATH=str(copy.parent), **NO_GPU)
    assert result.returncode == 1
    assert "test_interpreted_kernel_matches_numpy[row_sum]" in result.stdout
    assert "FAIL: triton-smoke :: vector_add.test" in result.stdout
    assert result.stdout.splitlines()[-2] == "8 passed, 2 failed, 0 skipped"


def test_a_gpu_that_computes_nothing_fails_every_launch(installed_python, copy, tmp_path):
    source = Path(stub_driver.__file__).with_suffix(".c").read_text() + STAND_IN_MEMORY
    build = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{driver.SONAME}", "-xc", "-", "-o", tmp_path / driver.SONAME]
    subprocess.run(build, input=source, text=True, check=True)
    command = [installed_python, "-m", "triton_smoke", "--require-gpu"]
    result = run(command, tmp_path, PYTHONPATH=str(copy.parent), LD_LIBRARY_PATH=str(tmp_path))
    assert result.returncode == 1
    assert result.stdout.count("Not equal to tolerance") == 8
    assert result.stdout.splitlines()[-2:] == [
        "2 passed, 8 failed, 0 skipped",
        "FAILED on Stub GPU (sm_90). triton-doctor may say why.",
    ]


def test_an_older_ptxas_leaves_out_the_gpus_that_it_does_not_know():
    assert {each.capability for each in set(ARCHITECTURES) - set(known_to((3, 8), {110: "12.9", 121: "12.9"}))} == {110}


def test_it_looks_for_the_driver_wherever_our_triton_does(installed_python, tmp_path):
    code = "from triton._forge.libcuda import DIRECTORIES; print(*DIRECTORIES)"
    assert tuple(run([installed_python, "-c", code], tmp_path).stdout.split()) == driver.FOLDERS


def test_digests_are_the_same_for_our_triton_and_upstreams(installed_python, official_python, tmp_path):
    ours, upstreams = (
        json.loads(run([python, "-m", "triton_smoke.cuda.digests", "softmax"], tmp_path).stdout)
        for python in (installed_python, official_python)
    )
    assert ours == upstreams
    assert len(set(ours.values())) == 3 * len(ARCHITECTURES) and "softmax.sm_121.cubin" in ours
