"""triton-msl's paths on a Mac, from Triton's driver to the shader, on a stand-in for xcrun, PyObjC and torch.mps."""

import sys

import pytest

from tools.stand_ins.apple_mac import Mac
from tools.stand_ins.apple_runs import LAUNCH_RESULTS, Macs

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="on a Mac, `pixi run test-mps` uses the real GPU")

SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH")
XCODE_27 = Mac(macos="26.6", chip="Apple M4 Pro", xcode="27.0", sdk="27.0", fault="toolchains", pyobjc=True)


@pytest.fixture(scope="module")
def macs(mps_python, tmp_path_factory):
    return Macs(mps_python, tmp_path_factory, TRITON_MPS_BACKEND="msl")


@pytest.fixture(scope="module")
def without_xcode(macs):
    return macs.launch(Mac())[0]


@pytest.fixture(scope="module")
def with_xcode(macs):
    return macs.launch(XCODE_27, "histogram", TOOLCHAINS="Metal", **dict.fromkeys(SEARCH_PATHS, "/nonexistent"))


@pytest.mark.slow
def test_every_kernel_launches_without_xcode(macs):
    output, _ = macs.run(Mac(), "-m", "triton_smoke", "--backend", "metal", "--require-gpu")
    assert "== Launch kernels through Triton" in output
    *_, counts, last_line = output.splitlines()
    assert int(counts.split()[0]) >= 47
    assert last_line == "An Apple GPU was used: stand-in for Apple M2 Pro."


def test_a_shader_is_compiled_once_for_the_process(without_xcode):
    assert without_xcode["once"] == [[2.5, 2.5, 2.5], 1]


@pytest.mark.parametrize(("launch", "expected"), LAUNCH_RESULTS)
def test_launch_without_xcode_gives(without_xcode, launch, expected):
    assert without_xcode[launch] == expected


@pytest.mark.parametrize(
    ("launch", "kind", "text"),
    [
        ("false assertion", "MetalDeviceAssertionError", "not positive"),
        ("cpu tensor", "MetalNonRecoverableError", 'move it with .to("mps")'),
        ("rejected source", "MetalCompilationError", "unknown type name"),
    ],
)
def test_launch_without_xcode_raises(without_xcode, launch, kind, text):
    assert without_xcode[launch].startswith(kind) and text in without_xcode[launch]


@pytest.mark.parametrize(
    ("mac", "variables"),
    [
        pytest.param(XCODE_27, {}, id="compiler not found"),
        pytest.param(Mac(xcode="16.4"), {}, id="no pyobjc"),
        pytest.param(Mac(xcode="16.4", pyobjc=True), {"TRITON_MSL_METALLIB": "0"}, id="switched off"),
    ],
)
def test_an_unusable_xcode_is_passed_over(macs, mac, variables):
    assert macs.launch(mac, "histogram", **variables)[0]["histogram"]["metallib"] == ""


def test_macos_14_runs_kernels_but_refuses_ordered_atomics(macs):
    results, calls = macs.launch(Mac(macos="14.7", xcode="16.2", pyobjc=True), "once", "histogram")
    assert results["once"] == [[2.5, 2.5, 2.5], 1]
    assert "ordered atomic requires Metal >=3.2" in results["histogram"]
    assert all(call["command"][0] != "xcrun" for call in calls)


def test_xcode_27_builds_a_language_that_macos_26_runs(with_xcode):
    assert with_xcode[0]["histogram"] == {"arch": "apple-m4-pro", "metallib": "4.0"}


def test_search_paths_never_reach_apples_tools(with_xcode):
    xcruns = [call for call in with_xcode[1] if call["command"][0] == "xcrun"]
    assert any("-O2" in call["command"] for call in xcruns)
    for call in xcruns:
        assert "TOOLCHAINS" in call["variables"] and not set(SEARCH_PATHS) & set(call["variables"]), call["command"]
