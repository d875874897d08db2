"""A sample of what the tasks random-mps, survey-mps and conform-mps do in full, on the installed triton-mps."""

import json
import re

import pytest

from tools.conformance import kinds
from tools.conformance.__main__ import PINNED_COPY, unpack_tests
from tools.judge import installed
from triton_forge.inputs.store import Store


@pytest.fixture(scope="module")
def clang(forge):
    return installed.clang(forge) or pytest.skip("the judges need Triton's interpreter and the CPU stand-in")


@pytest.fixture(scope="module")
def run(forge, clang, dist):
    start = installed.python(forge)

    def run(*arguments, status=0):
        done = start("-m", *arguments, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize(("first", "count"), [(0, 32), pytest.param(32, 60, marks=pytest.mark.slow)])
def test_random_kernels_are_right(run, clang, first, count):
    output = run("tools.random_kernels", f"--first={first}", f"--count={count}", f"--clang={clang}")
    assert output.endswith(f": {count} right\n")


@pytest.mark.slow
def test_random_kernels_notice_planted_faults(run):
    seeds = json.loads(run("tools.random_kernels.planted_faults"))
    assert len(seeds) == 4
    assert None not in seeds.values(), seeds


@pytest.mark.parametrize("placement", ["quick", pytest.param("plain", marks=pytest.mark.slow)])
def test_the_smoke_suite_is_valid_msl(run, clang, placement):
    result = json.loads(run("tools.msl_check.smoke_suite", clang, placement))
    assert result["rejected"] == {}
    assert result["checked"] >= 0.9 * result["features"] > 50


@pytest.mark.parametrize(
    ("cases", "kernels"),
    [
        ("liger/(rms_norm-128|rope-small)/float32|conch/scaled_gemm-fp8", 4),
        pytest.param("fla/parallel_attn|inductor/rope|gems/(topk|add)/", 12, marks=pytest.mark.slow),
    ],
)
def test_third_party_kernels_are_right(run, clang, tmp_path, cases, kernels):
    output = run("tools.survey", cases, f"--cache={tmp_path}", f"--clang={clang}")
    assert re.search(rf"^all +{kernels} kernels: {kernels} right ", output, re.M), output
    assert "vacuous" not in output


@pytest.mark.slow
def test_a_sample_of_upstreams_language_tests_passes(run, forge, tmp_path):
    source = Store(forge.store).get(forge.pins.library_wheel(PINNED_COPY))
    unpack_tests(source, tmp_path)
    output = run("tools.conformance.run", tmp_path, "--sample=4", "-k", "test_bin_op or test_atomic_rmw or test_bessel")
    assert re.search(r"^ +\d\d  passed$", output, re.M) and kinds.FUNCTIONS in output
