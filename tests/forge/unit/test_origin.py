import subprocess
import tarfile
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from triton_forge.inputs import checkouts
from triton_forge.steps import files
from triton_forge.steps.compile import compilers, llvm, raw_wheel, resources, triton
from triton_forge.steps.compile.apple import Mac
from triton_forge.steps.compile.resources import GIB, Jobs, Resources
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import TARGETS

LINUX = compilers.Settings(TARGETS["linux-aarch64"], None, Jobs(3, 1), Path("/w"))
MAC = replace(LINUX, target=TARGETS["osx-arm64"], mac=Mac("15.0", ("14.0", "28")), quick=True)
# It knows two Xcodes and a lone SDK, and answers for an old default unless it is asked about an SDK.
STAND_IN_XCRUN = """#!/bin/sh
case "$1 $2 $DEVELOPER_DIR" in
  "--sdk macosx ") version=26.2 ;;
  "--sdk macosx /Xcode 14") version=13.3 ;;
  "--sdk macosx /Xcode 15") version=14 ;;
  "--sdk /15.5.sdk "*) version=15.5 ;;
  *) version=11.3 ;;
esac
case "$*" in *--show-sdk-version) echo $version ;; *) echo /$version.sdk ;; esac
"""
INPUTS = triton.Inputs(Path("/s"), Path("/llvm"), Path("/json"), None)


@pytest.mark.parametrize(
    ("cores", "gib", "jobs"), [(3, 6, Jobs(3, 1)), (64, 32, Jobs(16, 8)), (4, 256, Jobs(4, 4)), (8, 1, Jobs(1, 1))]
)
def test_jobs_fit_both_cores_and_memory(cores, gib, jobs):
    assert resources.jobs_for(Resources(cores, gib * GIB)) == jobs


def test_max_jobs_overrides_and_is_checked():
    assert resources.jobs_for(Resources(2, 8 * GIB), "5") == Jobs(5, 2)
    with pytest.raises(ForgeError, match="MAX_JOBS is 'many'"):
        resources.jobs_for(Resources(2, GIB), "many")


@pytest.mark.parametrize(
    "limits",
    [
        {
            "a/memory.max": f"{3 * GIB}",
            "a/b/memory.max": "max",
            "a/b/cpu.max": "150000 100000",
            "cpu.max": "max 100000",
        },
        {
            "memory/memory.limit_in_bytes": f"{3 * GIB}",
            "cpu/cpu.cfs_quota_us": "50000",
            "cpu/cpu.cfs_period_us": "100000",
        },
    ],
    ids=["cgroup 2", "cgroup 1"],
)
def test_a_containers_limits_count(tmp_path, limits):
    files.write_text(tmp_path / "proc/meminfo", "MemTotal: 99 kB\nMemAvailable:   67108864 kB\n")
    files.write_text(tmp_path / "proc/self/cgroup", "0::/a/b\n")
    assert resources.measure(tmp_path).memory == 64 * GIB
    for name, text in limits.items():
        files.write_text(tmp_path / "sys/fs/cgroup" / name, text)
    assert resources.measure(tmp_path) == Resources(1, 3 * GIB)


def test_setup_py_is_told_to_stay_offline_and_how_many_jobs_to_start():
    told = triton.variables(MAC, INPUTS, [], ["-DA=b c"])
    wanted = {
        "TRITON_OFFLINE_BUILD": "1",
        "MAX_JOBS": "3",
        "TRITON_PARALLEL_LINK_JOBS": "1",
        "TRITON_BUILD_WITH_O1": "1",
    }
    assert told.items() >= (wanted | {"TRITON_BUILD_PROTON": "OFF", "TRITON_APPEND_CMAKE_ARGS": "'-DA=b c'"}).items()
    assert "TRITON_PLUGIN_DIRS" not in told  # an empty one would be read as a plugin in the current directory


def test_each_system_gets_its_own_link_flags():
    assert all("-undefined dynamic_lookup" in flag for flag in triton.module_flags(MAC)) and triton.module_flags(MAC)
    assert "-fuse-ld=lld" not in compilers.link_flags(MAC)
    assert compilers.link_flags(LINUX) == ["-fuse-ld=lld", "-Wl,-z,max-page-size=65536,-z,noexecstack"]
    assert "-DLLVM_TARGETS_TO_BUILD=AArch64;NVPTX;AMDGPU" in llvm.configure_flags(MAC, Path("/out"))


def program(path, script):
    files.write_text(path, script)
    path.chmod(0o755)
    return path


@pytest.fixture
def xcrun(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(program(tmp_path / "xcrun", STAND_IN_XCRUN).parent))
    monkeypatch.delenv("DEVELOPER_DIR", raising=False)


@pytest.mark.parametrize(
    ("choice", "sdk"),
    [({}, "/26.2.sdk"), ({"developer_dir": "/Xcode 15"}, "/14.sdk"), ({"sdkroot": "/15.5.sdk"}, "/15.5.sdk")],
)
def test_a_mac_build_uses_the_sdk_that_was_chosen(xcrun, choice, sdk):
    variables = compilers.environment(replace(MAC, mac=replace(MAC.mac, **choice)))
    assert (variables["SDKROOT"], variables["MACOSX_DEPLOYMENT_TARGET"]) == (sdk, "15.0")
    assert variables.get("DEVELOPER_DIR") == choice.get("developer_dir")


def test_an_sdk_outside_the_pin_is_refused(xcrun):
    with pytest.raises(ForgeError, match=r"SDK is version 13\.3, and the pin is >=14\.0,<28"):
        replace(MAC.mac, developer_dir="/Xcode 14").variables()


def test_a_linker_that_cannot_read_the_sdk_stops_llvm_before_cmake_starts(xcrun, tmp_path):
    program(tmp_path / "clang++", "#!/bin/sh\necho 'ld: unknown architecture arm64e.x1-macos' >&2; exit 1\n")
    files.write_text(tmp_path / "source/llvm/CMakeLists.txt", "")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ForgeError, match="unknown architecture") as raised:
        patch.delenv("CXX", raising=False)
        llvm.build(tmp_path / "source", tmp_path / "out", replace(MAC, work=tmp_path / "work"))
    assert "DEVELOPER_DIR or SDKROOT" in raised.value.fix


def test_a_prebuilt_that_was_packed_on_a_mac_unpacks(tmp_path):
    with tarfile.open(tmp_path / "llvm.tar.gz", "w:gz") as archive:
        for name in ("._llvm", "llvm/bin/._FileCheck", *(f"llvm/{name}" for name in llvm.NEEDED)):
            archive.addfile(tarfile.TarInfo(name))
    llvm.unpack_prebuilt(tmp_path / "llvm.tar.gz", tmp_path / "out", tmp_path / "work")
    assert [str(path.relative_to(tmp_path / "out")) for path in files.files_under(tmp_path / "out")] == sorted(
        llvm.NEEDED
    )


def test_a_module_that_does_not_load_fails_the_build_and_leaves_the_raw_wheel(tmp_path):
    built = tmp_path / "triton-3.8.0-cp312-cp312-linux_x86_64.whl"
    with zipfile.ZipFile(built, "w") as wheel:
        wheel.writestr("triton/_C/libtriton.so", "no library")
        wheel.writestr("triton-3.8.0.dist-info/METADATA", "")
    with pytest.raises(ForgeError, match=r"ImportError: .*libtriton\.so") as raised:
        raw_wheel.deliver(built, tmp_path / "work", tmp_path / "raw", {})
    assert "Traceback" not in str(raised.value)
    assert [path.name for path in (tmp_path / "raw").iterdir()] == [built.name]


def test_a_checkout_gives_its_new_and_edited_files_and_not_its_ignored_ones(tmp_path):
    for name in ("tracked", "deleted", "build/CMakeCache.txt"):
        files.write_text(tmp_path / name, "x")
    (tmp_path / ".gitignore").write_text("build/\n")
    for command in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    (tmp_path / "deleted").unlink()
    (tmp_path / "a new file").touch()
    assert list(checkouts.staged("s", tmp_path)) == ["s/.gitignore", "s/a new file", "s/tracked"]
