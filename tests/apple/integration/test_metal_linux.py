"""The Apple backend and the Metal suite, in a Linux environment that holds triton-mps."""

import json
import shutil
import sys

import pytest

from tools.stand_ins.apple_runs import output_of, run
from triton_forge.inputs.store import Store

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="on a Mac, `pixi run test-mps` uses the real GPU")

SMOKE = ("-m", "triton_smoke", "--backend", "metal")
COMPILE = """
import json, sys
import triton
at_import = sorted(name for name in sys.modules if name.startswith("triton_apple."))
from triton.backends.apple.compiler import MPSBackend
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton_smoke.metal.cases import CASES

def compile(*target, **options):
    case = CASES["softmax"]
    return triton.compile(ASTSource(case.kernel, case.signature, case.constants), GPUTarget(*target, 32), options)

hits = []
triton.knobs.compilation.listener = lambda cache_hit, **_: hits.append(cache_hit)
json.dump({
    "at_import": at_import,
    "msl": compile("metal", "apple-m4").asm.get("msl"),
    "plain": compile("mps", "apple-m1", plain=True).asm.get("msl"),
    "unfused": compile("metal", "apple-m4", enable_fp_fusion=False).asm.get("msl"),
    "hits": hits[:],
    "ptx": compile("cuda", 90).asm["ptx"] if "cuda" in sys.argv else "",
    "ours": type(make_backend(GPUTarget("metal", "apple-m4", 32))) is MPSBackend,
    "active": [backend.driver.is_active() for name, backend in triton.backends.backends.items() if name != "nvidia"],
    "torch": "torch" in sys.modules,
}, sys.stdout)
"""
LAUNCH = """
import functools
from triton_smoke.metal import cpu_stand_in, shader
from triton_smoke.metal.features import FEATURES
shader.check_launch(FEATURES["softmax"], FEATURES["softmax"].launch, cpu_stand_in)
"""
NO_BARRIERS = """
_source = source
source = lambda *arguments: _source(*arguments).replace("threadgroup_barrier(", "(void)(")
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("a home")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return {"TRITON_MPS_CPU_CACHE_DIR": tmp_path_factory.getbasetemp() / "stand-in"}


@pytest.fixture(scope="module")
def compile_with(mps_python):
    return lambda *words, **variables: json.loads(output_of(mps_python, "-c", COMPILE, *words, **variables))


@pytest.fixture(scope="module")
def compiled(compile_with, home):
    return compile_with("cuda", HOME=home)


@pytest.fixture
def own_copy(mps_python, tmp_path):
    """A directory for PYTHONPATH, with the backend in it to be edited."""
    site = next(mps_python.parent.parent.glob("lib/python3.*/site-packages"))
    for package in ("triton_apple", "triton_smoke"):
        shutil.copytree(site / package, tmp_path / "site" / package, ignore=shutil.ignore_patterns("*.pyc"))
    return tmp_path / "site"


def test_ours_serves_metal_beside_triton_msl_and_cuda(compiled):
    assert compiled["ours"] and "kernel void tt_kernel_softmax(" in compiled["msl"]
    assert ".entry softmax" in compiled["ptx"]
    assert not any(compiled["active"]) and not compiled["torch"]


def test_importing_triton_loads_only_the_entry_point(compiled):
    entry_point = [
        "backend",
        "backend.compiler",
        "backend.driver",
        "backend.selection",
        "errors",
        "settings",
        "triton_msl",
    ]
    assert compiled["at_import"] == [f"triton_apple.{name}" for name in entry_point]


def test_the_backend_may_be_imported_before_triton(mps_python):
    output_of(mps_python, "-c", "from triton_apple.backend.compiler import MPSBackend")


def test_options_change_the_source(compiled):
    assert "simd_sum" in compiled["msl"] and "simd_sum" not in compiled["plain"]
    assert "fp contract(off)" in compiled["unfused"] and "fp contract" not in compiled["msl"]


def test_the_cache_key_covers_the_placement(compile_with, compiled, home):
    plain = compile_with(HOME=home, TRITON_MPS_PLAIN="1")
    assert plain["msl"] == compiled["plain"]
    assert (compiled["hits"], plain["hits"]) == ([False] * 3, [False, True, False])


def test_the_cache_key_covers_our_source(compile_with, compiled, home, own_copy):
    assert compile_with(HOME=home, PYTHONPATH=own_copy)["hits"] == [True] * 3
    with (own_copy / "triton_apple/emit/library.metal").open("a") as library:
        library.write("\n")
    assert compile_with(HOME=home, PYTHONPATH=own_copy)["hits"] == [False] * 3


def test_a_kernel_launches_with_no_writable_home(mps_python):
    output_of(mps_python, "-c", LAUNCH, HOME="/dev/null", TRITON_MPS_DEVICE="cpu")


def test_a_kernel_launches_when_only_binaries_are_cached(mps_python, tmp_path, shared):
    output_of(mps_python, "-c", LAUNCH, HOME=tmp_path, TRITON_MPS_DEVICE="CPU", TRITON_STORE_BINARY_ONLY=1, **shared)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"TRITON_MPS_DEVICE": "gpu"}, "TRITON_MPS_DEVICE is 'gpu'\n  fix: set it to mps or cpu"),
        ({"TRITON_MPS_DEVICE": "cpu", "TRITON_MPS_BACKEND": "msl"}, "triton-msl cannot launch on the CPU"),
    ],
)
def test_a_bad_variable_is_named(mps_python, tmp_path, variables, message):
    assert message in run(mps_python, "-c", LAUNCH, HOME=tmp_path, **variables).stderr


def test_the_suite_passes_and_trains_with_another_environments_leftovers(mps_python, forge, tmp_path, shared):
    (tmp_path / "signal.h").write_text("#error a header from CPATH was used\n")
    (home := tmp_path / "home").mkdir()
    liger = Store(forge.store).get(forge.pins.library_wheel("liger-kernel"))
    arguments = (*SMOKE, "--liger", liger, "--report", tmp_path / "report.md")
    output = output_of(mps_python, *arguments, HOME=home, CPATH=tmp_path, CXX="/bin/false", **shared)
    *_, counts, last_line = output.splitlines()
    assert counts.endswith(" 0 failed, 0 skipped") and int(counts.split()[0]) >= 110
    assert last_line.startswith("No Apple GPU was used") and "loss with liger" in output
    assert list(home.iterdir()) == []
    assert counts in (tmp_path / "report.md").read_text()


@pytest.mark.slow
def test_the_suite_fails_when_the_backend_drops_its_barriers(mps_python, own_copy):
    with (own_copy / "triton_apple/signature.py").open("a") as module:
        module.write(NO_BARRIERS)
    done = run(mps_python, *SMOKE, PYTHONPATH=own_copy)
    assert done.returncode == 1
    for name in ("softmax", "layer_norm", "matmul_fp16", "running_sum", "argmax", "attention", "reverse_in_place"):
        assert f"_ test_kernel_matches_numpy[{name}] _" in done.stdout
    assert "test_kernel_matches_numpy[vector_add]" not in done.stdout
    assert "FAIL: triton-smoke :: reduction.test" in done.stdout


@pytest.mark.parametrize(("flag", "reason"), [("--require-gpu", "not a Mac"), ("--compile-only", "only a Mac has")])
def test_what_needs_a_mac_fails_elsewhere(mps_python, flag, reason):
    done = run(mps_python, *SMOKE, flag)
    assert (done.returncode, done.stdout) == (2, "")
    assert reason in done.stderr


def test_the_manual_quotes_each_refusal(mps_python, project):
    code = "from triton_smoke.metal.test_refusals import REFUSED; print(*(row[2] for row in REFUSED), sep='\\n')"
    page = (project / "docs/mac.md").read_text()
    assert [reason for reason in output_of(mps_python, "-c", code).splitlines() if reason not in page] == []
