"""The Mac's code paths, from Triton's driver to the shader, on a stand-in for xcrun and torch.mps."""

import re
import sys

import pytest

from tools.stand_ins.apple_mac import Mac
from tools.stand_ins.apple_runs import LAUNCH_RESULTS, Macs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="on a Mac, `pixi run test-mps` uses the real GPU")

FOREIGN = ("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH", "SDKROOT")
XCODE_27 = Mac(macos="26.6", chip="Apple M4 Pro", xcode="27.0", sdk="27.0", fault="toolchains")
BY_XCODE = {"TRITON_MPS_METALLIB": 1, "TRITON_MPS_SELF_CHECK": 0}
SMOKE = ("-m", "triton_smoke", "--backend", "metal")
BENCH_WITH_A_FAULTY_COMPILER = """
import sys, torch
from simulated_mps import metal
from triton_apple import cli
from triton_apple.bench import measuring
from triton_apple.runtime import timing
measuring.MILLISECONDS = timing.WARM_UP_MS = 1
metal.Faults.miscompile = lambda text: text.replace("fast::rsqrt", "fast::sqrt") if "layer_norm" in text else text
sys.exit(cli.main())
"""


@pytest.fixture(scope="module")
def macs(mps_python, tmp_path_factory):
    return Macs(mps_python, tmp_path_factory)


@pytest.fixture(scope="module")
def without_xcode(macs):
    # The self-check would add its own kernels to the counts.
    return macs.launch(Mac(macos="14.7"), TRITON_MPS_SELF_CHECK=0)[0]


@pytest.fixture(scope="module")
def with_xcode(macs):
    foreign = dict.fromkeys(FOREIGN, "/nonexistent")
    return macs.launch(XCODE_27, "histogram", "routes", TOOLCHAINS="Metal", **BY_XCODE, **foreign)


@pytest.mark.parametrize(
    ("launch", "expected"),
    [
        ("once", [[2.5, 2.5, 2.5], 1]),
        *LAUNCH_RESULTS,
        ("routes", [[1, 0], [1, 0], [0, 0]]),
        ("few threads", [2, "inf"]),
        ("device", ["torch.mps", "mps:0", 19]),
    ],
)
def test_launch_without_xcode_gives(without_xcode, launch, expected):
    assert without_xcode[launch] == expected


@pytest.mark.parametrize(
    ("launch", "message"),
    [
        ("false assertion", r"DeviceAssertionError: .*metal_launches\.py:\d+.*not positive"),
        ("cpu tensor", r'Misplaced\w+: argument out of fill is not an MPS tensor: it is on cpu\s+fix: .*\.to\("mps"\)'),
        ("rejected source", r"BuildError: Metal shader compilation failed:\s.*unknown type name"),
        ("huge grid", r"MPSError: the grid of fill is \(134217728, 1, 1\)"),
        ("negative grid", r"MPSError: the grid of fill is \(1, -1, 1\)"),
    ],
)
def test_launch_without_xcode_raises(without_xcode, launch, message):
    assert re.match(message, without_xcode[launch])


def test_with_xcode_a_kernel_is_loaded_as_a_library_of_metal_3_1(with_xcode):
    assert with_xcode[0]["histogram"] == {"arch": "apple-m4-pro", "metallib": "3.1"}
    assert with_xcode[0]["routes"] == [[0, 1], [1, 0], [0, 0]]


def test_other_compilers_variables_never_reach_apples_tools(with_xcode):
    xcruns = [call for call in with_xcode[1] if call["command"][0] == "xcrun"]
    assert any("-fno-fast-math" in call["command"] for call in xcruns)
    for call in xcruns:
        assert "TOOLCHAINS" in call["variables"] and not set(FOREIGN) & set(call["variables"]), call["command"]


def test_a_library_is_built_once_for_all_processes(macs, tmp_path):
    runs = [macs.launch(Mac(xcode="16.4"), "histogram", TRITON_CACHE_DIR=tmp_path, **BY_XCODE) for _ in range(2)]
    assert [sum("metallib" in call["command"] for call in calls) for _, calls in runs] == [1, 0]
    assert runs[1][0]["histogram"]["metallib"] == "3.1"


@pytest.mark.parametrize(
    ("mac", "variables"),
    [
        pytest.param(XCODE_27, BY_XCODE, id="compiler not found"),
        pytest.param(Mac(xcode="16.4"), {}, id="not asked for"),
    ],
)
def test_otherwise_a_kernel_is_compiled_from_source(macs, mac, variables):
    assert macs.launch(mac, "histogram", **variables)[0]["histogram"]["metallib"] == ""


def test_the_benchmark_writes_a_report_and_times_no_wrong_kernel(macs, tmp_path):
    (script := tmp_path / "bench.py").write_text(BENCH_WITH_A_FAULTY_COMPILER)
    output, _ = macs.run(
        Mac(), script, "bench", "--size", "64", "--report", path := tmp_path / "my report.md", status=1
    )
    report = path.read_text()
    assert report in output and "stand-in for Apple M2 Pro" in report and "MLX not installed" in report
    assert len(re.findall(r"^\| .+/s( \| [\d.e+-]+ \([\d.e+-]+\)){2} \|  \| \d+% \|$", report, re.MULTILINE)) == 13
    assert report.count("| GB/s | failed |") == report.count("WRONG NUMBERS") == 2


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        ((), {"TRITON_MPS_DEVICE": "cpu"}, "needs an Apple GPU"),
        (("--report", "/no/such/folder/report.md"), {}, "cannot be written"),
        (("--size", "1000"), {}, "invalid choice"),
    ],
)
def test_the_benchmark_refuses_at_once(macs, mps_python, arguments, variables, message):
    output, _ = macs.run(Mac(), mps_python.with_name("triton-mps"), "bench", *arguments, status=2, **variables)
    assert message in output and "Traceback" not in output


def test_compile_only_fails_with_no_compiler(macs, tmp_path):
    mac = Mac(xcode="26.2", fault="component")
    output, _ = macs.run(mac, *SMOKE, "--compile-only", "--report", tmp_path / "report.md", status=2)
    assert "-downloadComponent MetalToolchain" in output
    assert "no-metal-component" in (tmp_path / "report.md").read_text()


@pytest.mark.slow
def test_compile_only_reports_the_source_that_apple_rejects(macs, tmp_path):
    mac = Mac(xcode="16.4", fault="rejects")
    output, _ = macs.run(mac, *SMOKE, "--compile-only", "--report", tmp_path / "report.md", status=1)
    assert int(re.findall(r"(\d+) passed, [1-9]\d* failed, 0 skipped", output)[-1]) > 100
    report = (tmp_path / "report.md").read_text()
    failure = report.partition("## Failed: `test_apple_compiles[row_sum-quick]`")[2].partition("## ")[0]
    assert "takes no simd_sum" in failure and "kernel void tt_kernel_row_sum(" in failure
    assert "tt_kernel_vector_add" not in report and "Xcode 16.4" in report


@pytest.mark.slow
def test_the_suite_passes_by_both_routes(macs):
    output, _ = macs.run(Mac(xcode="16.4"), *SMOKE, "--require-gpu")
    assert "from libraries that Xcode built" in output
    *_, counts, last_line = output.splitlines()
    assert int(counts.split()[0]) >= 190
    assert last_line == "An Apple GPU was used: stand-in for Apple M2 Pro."
