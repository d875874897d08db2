"""What a user meets on a Mac whose compiler or GPU misbehaves."""

import math
import platform
import re
import warnings
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl
from simulated_mps import metal

from tests.apple.simulated_mac.kernels import scale, square_matrix, total, tuned
from triton_apple.checking import checking
from triton_apple.errors import MPSError
from triton_apple.runtime.devices import GPUAbortError
from triton_apple.safety import fallbacks, self_check

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TOO_MANY_REGISTERS = "Compute function exceeds available temporary registers"


@pytest.fixture(autouse=True)
def a_new_mac(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    start_a_new_process()


@pytest.fixture
def unchecked(monkeypatch):
    monkeypatch.setenv("TRITON_MPS_SELF_CHECK", "0")


@pytest.fixture
def fault(monkeypatch):
    return lambda name, function: monkeypatch.setattr(metal.Faults, name, function)


def start_a_new_process():
    self_check.verdict.cache_clear()
    for kernel in (scale, square_matrix, total, logarithm):
        kernel.device_caches.clear()
    metal.compiled.clear()


def verdict():
    return self_check.verdict(triton.runtime.driver.active.device)


def sum_of_256():
    total[(1,)](torch.ones(256, device="mps"), out := torch.zeros(1, device="mps"), 256)
    return out.item()


def tune_with_8_and_4_warps():
    """Gives the number of warps that won, and the time of the other."""
    configs = [triton.Config({"BLOCK": 256}, num_warps=warps) for warps in (8, 4)]
    kernel = triton.autotune(configs, key=[])(total)
    kernel[(1,)](torch.ones(256, device="mps"), out := torch.zeros(1, device="mps"))
    assert out.item() == 256
    return kernel.best_config.num_warps, kernel.configs_timings[configs[0]][0]


def squares_a_matrix():
    x = torch.arange(256.0, device="mps").reshape(16, 16) % 5
    square_matrix[(1,)](x, out := torch.empty_like(x))
    return torch.equal(out, x @ x)


def test_a_sound_mac_is_checked_once_for_each_build_of_macos(monkeypatch):
    assert sum_of_256() == 256 and verdict() == self_check.Verdict([], {})
    assert len(metal.compiled) > 10
    start_a_new_process()
    assert sum_of_256() == 256 and len(metal.compiled) == 1
    start_a_new_process()
    monkeypatch.setattr(platform, "mac_ver", lambda: ("15.7", (), "arm64"))
    assert sum_of_256() == 256 and len(metal.compiled) > 10


def test_a_damaged_verdict_is_made_again(tmp_path):
    verdict()
    (file,) = tmp_path.glob(f"*/{self_check.FILE}")
    file.write_text('{"with')
    start_a_new_process()
    assert verdict() == self_check.Verdict([], {}) and '"without": []' in file.read_text()


@pytest.mark.parametrize(
    ("feature", "right", "wrong"),
    [
        ("simd_reductions", "simd_sum(", "simd_max("),
        ("simd_shuffles", "simd_shuffle_xor(", "simd_shuffle_up("),
        ("bfloat_casts", "(bfloat)x", "(bfloat)as_type<float>(as_type<uint>(x) & 0xffff0000u)"),
        ("float_atomics", "atomic_fetch_add_explicit((device atomic_f", "atomic_exchange_explicit((device atomic_f"),
        ("bfloat_matrices", "as_type<bfloat>(", "(bfloat)("),
        ("integer_matrices", "+ (uint)(int)tt_sums", "+ (uint)(int)(half)tt_sums"),
        ("fast_functions", "fast::sqrt(x)", "x * fast::rsqrt(x)"),
        ("fused_arithmetic", "= fma(-", "= fma("),
        ("scalar_offsets", "_left + (ulong)(long)32);", "_left + (ulong)(long)16);"),
    ],
)
def test_only_the_feature_that_gives_wrong_numbers_is_turned_off(fault, feature, right, wrong):
    fault("miscompile", lambda source: source.replace(right, wrong))
    with pytest.warns(RuntimeWarning, match=f"do without {feature}, and") as caught:
        assert sum_of_256() == 256 and squares_a_matrix()
    assert len(caught) == 1 and verdict() == self_check.Verdict([feature], {})
    assert b"simdgroup_" in metal.compiled[-1]


def test_a_virtual_machines_gpu_runs_kernels_without_what_it_lacks(fault):
    lacks = re.compile(r"simdgroup_|simd_(sum|max|min)|atomic_float")
    fault("pipeline_error", lambda source: lacks.search(source) and "not supported on this device")
    with pytest.warns(RuntimeWarning, match="do without float_atomics, simd_matrices, simd_reductions, and"):
        assert squares_a_matrix() and sum_of_256() == 256


def test_simd_groups_of_another_width_are_not_used(monkeypatch):
    monkeypatch.setattr(metal.Kernel, "thread_execution_width", 64)
    with pytest.warns(RuntimeWarning, match="do without simd_matrices, simd_reductions, simd_shuffles, and"):
        assert sum_of_256() == 256
    assert b"simd_" not in metal.compiled[-1]


@triton.jit
def logarithm(x):
    tl.store(x, tl.log(tl.load(x)))


def test_a_fault_with_no_cure_refuses_only_the_kernels_that_could_meet_it(fault):
    fault("miscompile", lambda source: source.replace("precise::log(", "precise::log2("))
    assert sum_of_256() == 256
    with pytest.raises(MPSError, match=r"got log\(abs\(x\)\) wrong in the self-check, and logarithm may depend on it"):
        logarithm[(1,)](torch.ones(1, device="mps"))


def test_the_checker_refuses_what_an_ordinary_launch_refuses(fault):
    fault("miscompile", lambda source: source.replace("precise::log(", "precise::log2("))
    with pytest.raises(MPSError, match="wrong in the self-check"), checking():
        logarithm[(1,)](torch.ones(1, device="mps"))


def test_a_kernel_whose_checked_form_apple_cannot_build_still_runs(unchecked, fault):
    fault("pipeline_error", lambda source: "tt_allow" in source and "internal error")
    with checking(raises=False) as findings:
        assert sum_of_256() == 256
    assert [each.kind for each in findings] == ["unchecked"]


@pytest.mark.parametrize(("is_macos_15", "warns"), [(False, True), (True, False)])
def test_fast_math_is_warned_of_where_it_cannot_be_undone(monkeypatch, unchecked, is_macos_15, warns):
    monkeypatch.setenv("PYTORCH_MPS_FAST_MATH", "1")
    monkeypatch.setattr(torch.backends.mps, "is_macos_or_newer", lambda *version: is_macos_15)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        sum_of_256()
    assert ["PYTORCH_MPS_FAST_MATH" in str(each.message) for each in caught] == [True] * warns
    assert b"math_mode(safe)" in metal.compiled[-1]


@pytest.mark.parametrize("stage", ["source_error", "pipeline_error"])
def test_a_kernel_that_apple_cannot_build_runs_unoptimized(unchecked, fault, stage):
    fault(stage, lambda source: "simd_sum" in source and "internal error")
    entered = []
    with triton.knobs.runtime.scope():
        triton.knobs.runtime.launch_enter_hook = entered.append
        with pytest.warns(fallbacks.FallbackWarning, match="total runs unoptimized"):
            assert sum_of_256() == 256
        assert sum_of_256() == 256
    assert len(entered) == 2 and len(metal.compiled) == 2


@pytest.mark.parametrize("stage", ["source_error", "pipeline_error"])
def test_a_kernel_that_fails_in_both_forms_leaves_its_source(unchecked, fault, stage):
    fault(stage, lambda source: "internal error")
    with pytest.raises(MPSError, match=r"Metal shader compilation failed:\n.*internal error") as raised:
        sum_of_256()
    saved = Path(str(raised.value).rpartition("the MSL of total: ")[2])
    assert saved.read_bytes().strip() == metal.compiled[0].strip() != metal.compiled[1].strip()


@pytest.mark.parametrize("reason", [TOO_MANY_REGISTERS, "internal error"])
def test_the_autotuner_skips_a_candidate_that_gets_no_pipeline(unchecked, fault, reason):
    fault("pipeline_error", lambda source: "threadgroup(256)" in source and reason)
    assert tune_with_8_and_4_warps() == (4, math.inf)


def test_an_aborted_candidate_does_not_win_by_stopping_early(unchecked, fault):
    fault("aborts", lambda source: "threadgroup(256)" in source)
    with pytest.warns(RuntimeWarning, match="did not finish its work"):
        assert tune_with_8_and_4_warps() == (4, math.inf)


@triton.jit(debug=True)
def asserts(x):
    tl.device_assert(tl.load(x) > 0, "not positive")


def test_an_abort_is_not_taken_for_an_assertion_that_held(unchecked, fault):
    fault("aborts", lambda source: "tt_kernel_asserts" in source)
    with pytest.raises(GPUAbortError):
        asserts[(1,)](torch.zeros(1, device="mps"))


def test_an_abort_of_earlier_work_is_not_blamed_on_a_candidate(unchecked, fault):
    fault("aborts", lambda source: "tt_kernel_total" in source)
    total[(1,)](x := torch.ones(256, device="mps"), x.new_zeros(1), 256)
    with pytest.raises(GPUAbortError):
        tuned(scale, 64, 128)[(1,)](x, torch.empty_like(x), 2.0, 64)
