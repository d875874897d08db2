"""Metal code generation and the Metal suite, in a Linux environment that holds triton-mps."""

import json
import shutil
import subprocess
import sys

import pytest

from triton_smoke import pins

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="on a Mac, `pixi run test-mps` uses the real GPU")

COMPILE = """
import json, sys
import triton
heavy = ("torch", "triton_msl.codegen", "importlib.metadata")
at_import = [name for name in sys.modules if name.startswith(heavy)]
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton_smoke.metal.cases import CASES

def compile(name, *target):
    case = CASES[name]
    try:
        return triton.compile(ASTSource(case.kernel, case.signature, case.constants), GPUTarget(*target, 32)).asm
    except Exception as error:
        return {"msl": f"{type(error).__name__}: {error}"}

hits = []
triton.knobs.compilation.listener = lambda cache_hit, **_: hits.append(cache_hit)
json.dump({
    "softmax": compile("softmax", "metal", "apple-m4")["msl"],
    "atomics": {chip: compile("histogram", "metal", chip)["msl"] for chip in ("apple-m1-max", "apple-m4", "radeon")},
    "ptx": compile("softmax", "cuda", 90).get("ptx"),
    "hits": hits,
    "version": sys.modules["triton_msl"].__version__.partition("+")[0],
    "at_import": at_import,
    "torch": "torch" in sys.modules,
    "active": triton.backends.backends["metal"].driver.is_active(),
}, sys.stdout)
"""
# Every barrier goes, as if the backend had forgotten them.
SABOTAGE = """
_emit_msl = emit_msl
emit_msl = lambda *arguments: _emit_msl(*arguments).replace("threadgroup_barrier(mem_flags::mem_threadgroup);", "")
"""


def run(python, *arguments, **environment):
    """With no variables but those given, as under `env -i`."""
    environment = {name: str(value) for name, value in environment.items()}
    return subprocess.run([python, "-B", *arguments], env=environment, capture_output=True, text=True, cwd="/")


def compile_in(python, **environment):
    done = run(python, "-c", COMPILE, **environment)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("a home")


@pytest.fixture(scope="module")
def compiled(mps_python, home):
    return compile_in(mps_python, HOME=home)


def test_kernels_compile_to_msl_on_linux(compiled):
    assert "kernel void softmax(" in compiled["softmax"]


def test_ordered_atomics_compile_for_a_named_chip(compiled):
    assert "atomic_thread_fence" in compiled["atomics"]["apple-m4"]
    assert "atomic_thread_fence" in compiled["atomics"]["apple-m1-max"]
    assert "ordered atomic requires Metal >=3.2 on Apple silicon" in compiled["atomics"]["radeon"]


def test_compiling_does_not_import_pytorch(compiled):
    assert not compiled["torch"]


def test_cuda_works_beside_the_metal_backend(compiled):
    assert ".entry softmax" in compiled["ptx"]
    assert not compiled["active"]


def test_importing_triton_stays_light(compiled):
    assert compiled["at_import"] == []
    assert compiled["version"] == pins.load()["triton-msl"]["version"]


def test_a_compiler_environment_shares_the_cache(mps_python, compiled, home):
    again = compile_in(mps_python, HOME=home, CPATH=home, LIBRARY_PATH=home, DYLD_FALLBACK_LIBRARY_PATH=home)
    assert again["softmax"] == compiled["softmax"]
    assert set(compiled["hits"]) == {False} and set(again["hits"]) == {True}


def test_compiles_without_a_writable_home(mps_python, tmp_path):
    assert "kernel void softmax(" in compile_in(mps_python, HOME="/dev/null", TRITON_CACHE_DIR=tmp_path)["softmax"]


def test_suite_passes_with_another_environments_leftovers(mps_python, tmp_path):
    (tmp_path / "ucontext.h").write_text("#error a header from CPATH was used\n")
    (home := tmp_path / "home").mkdir()
    done = run(mps_python, "-m", "triton_smoke", "--backend", "metal", HOME=home, CPATH=tmp_path, CXX="/bin/false")
    assert done.returncode == 0, done.stdout + done.stderr
    *_, counts, last_line = done.stdout.splitlines()
    assert counts.endswith(" 0 failed, 0 skipped") and int(counts.split()[0]) >= 30
    assert last_line.startswith("No Apple GPU was used")
    assert list(home.iterdir()) == []


def test_suite_fails_when_the_backend_drops_its_barriers(mps_python, tmp_path):
    site = next(mps_python.parent.parent.glob("lib/python3.*/site-packages"))
    for package in ("triton_msl", "triton_smoke"):
        shutil.copytree(site / package, tmp_path / package, ignore=shutil.ignore_patterns("*.pyc"))
    with (tmp_path / "triton_msl/codegen/msl_emitter.py").open("a") as emitter:
        emitter.write(SABOTAGE)
    done = run(mps_python, "-m", "triton_smoke", "--backend", "metal", PYTHONPATH=tmp_path)
    assert done.returncode == 1
    for name in ("softmax", "layer_norm", "matmul_fp16", "running_sum", "argmax", "attention"):
        assert f"_ test_kernel_matches_numpy[{name}] _" in done.stdout
    assert "test_kernel_matches_numpy[vector_add]" not in done.stdout
    assert "FAIL: triton-smoke :: reduction.test" in done.stdout


def test_require_gpu_fails_off_a_mac(mps_python):
    done = run(mps_python, "-m", "triton_smoke", "--backend", "metal", "--require-gpu")
    assert (done.returncode, done.stdout) == (2, "")
    assert "this is not a Mac" in done.stderr
