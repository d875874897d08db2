"""triton-msl and our patches to it, in a Linux environment that holds triton-mps."""

import json
import sys

import pytest

from tools.stand_ins.apple_runs import output_of
from triton_smoke import pins

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="on a Mac, `pixi run test-mps` uses the real GPU")

COMPILE = """
import json, sys
import triton
at_import = [name for name in sys.modules if name.startswith(("torch", "triton_msl.codegen"))]
at_import += [name for name in vars(sys.modules["triton_msl"]) if name == "__version__"]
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


def compile_in(python, **environment):
    return json.loads(output_of(python, "-c", COMPILE, TRITON_MPS_BACKEND="msl", **environment))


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


@pytest.mark.slow
def test_its_suite_passes_on_the_cpu_stand_in(mps_python):
    output = output_of(mps_python, "-m", "triton_smoke", "--backend", "metal", TRITON_MPS_BACKEND="msl")
    assert "triton-msl's source" in output and "30 passed, 0 failed, 0 skipped" in output
