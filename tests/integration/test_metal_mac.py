"""The Mac's code paths, from Triton's driver to the shader, on a stand-in for xcrun, PyObjC and torch.mps."""

import json
import re
import subprocess
import sys

import pytest

from stand_ins import apple_mac
from stand_ins.apple_mac import Mac

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="on a Mac, `pixi run test-mps` uses the real GPU")

SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH")
XCODE_27 = Mac(macos="26.6", chip="Apple M4 Pro", xcode="27.0", sdk="27.0", fault="toolchains", pyobjc=True)


@pytest.fixture(scope="module")
def run_on(mps_python, tmp_path_factory):
    if subprocess.run([mps_python, "-c", "import importlib.util as u; exit(not u.find_spec('torch'))"]).returncode:
        pytest.skip("this environment has no PyTorch for the stand-in Mac to use")

    def run_on(mac, *arguments, **variables):
        folder = tmp_path_factory.mktemp("a mac")
        environment = mac.install(folder) | {"HOME": str(folder)} | variables
        done = subprocess.run([mps_python, "-B", *arguments], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert not (folder / "installer-window").exists()
        return done.stdout, apple_mac.calls(folder)

    return run_on


@pytest.fixture(scope="module")
def launch_on(run_on):
    def launch_on(mac, *names, **variables):
        output, calls = run_on(mac, apple_mac.HERE / "metal_launches.py", *names, **variables)
        return json.loads(output), calls

    return launch_on


@pytest.fixture(scope="module")
def without_xcode(launch_on):
    return launch_on(Mac())[0]


@pytest.fixture(scope="module")
def with_xcode(launch_on):
    return launch_on(XCODE_27, "histogram", TOOLCHAINS="Metal", **dict.fromkeys(SEARCH_PATHS, "/nonexistent"))


def test_every_kernel_launches_without_xcode(run_on):
    output, _ = run_on(Mac(), "-m", "triton_smoke", "--backend", "metal", "--require-gpu")
    assert "== Launch kernels through Triton" in output
    *_, counts, last_line = output.splitlines()
    assert int(counts.split()[0]) >= 47
    assert last_line == "An Apple GPU was used: stand-in for Apple M2 Pro."


def test_a_shader_is_compiled_once_for_the_process(without_xcode):
    assert without_xcode["once"] == [[2.5, 2.5, 2.5], 1]


@pytest.mark.parametrize(
    ("launch", "expected"),
    [
        ("histogram", {"arch": "apple-m2-pro", "metallib": ""}),
        ("half scalar", -1.5),
        ("tuple", -15),
        ("huge scalar", -2),
        ("reinterpreted", 7),
        ("null pointer", 31),
        ("aligned matmul", True),
        ("fp8", 2.5),
        ("empty grid", 0),
        ("true assertion", 5),
        ("hooks", ["enter", "exit"]),
    ],
)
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
def test_an_unusable_xcode_is_passed_over(launch_on, mac, variables):
    assert launch_on(mac, "histogram", **variables)[0]["histogram"]["metallib"] == ""


def test_macos_14_runs_kernels_but_refuses_ordered_atomics(launch_on):
    results, calls = launch_on(Mac(macos="14.7", xcode="16.2", pyobjc=True), "once", "histogram")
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


def test_the_manuals_examples_run(run_on, mps_python, project, tmp_path):
    kernel, on_a_mac, on_linux = re.findall(r"```python\n(.*?)```", (project / "docs/metal.md").read_text(), re.DOTALL)
    (tmp_path / "mac.py").write_text(kernel + on_a_mac)
    (tmp_path / "linux.py").write_text(kernel + on_linux)
    assert run_on(Mac(), tmp_path / "mac.py")[0] == "True\n"
    assert subprocess.check_output([mps_python, "-B", tmp_path / "linux.py"], env={"HOME": str(tmp_path)}) == b"True\n"
