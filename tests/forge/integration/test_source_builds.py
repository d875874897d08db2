"""The real source recipes, in the sandbox, on a small tree that is shaped like Triton's."""

import hashlib
import json
import re
import shutil
import subprocess
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from tests import projects
from triton_forge.inputs import locks, toolchains
from triton_forge.inputs.project import Project
from triton_forge.inputs.store import Store
from triton_forge.run import environments
from triton_forge.steps import archives, files
from triton_forge.steps.targets import host_target

pytestmark = pytest.mark.skipif(not host_target().is_linux, reason="the fixture's MLIR comes from a Linux package")

FIXTURES = Path(__file__).parents[2] / "fixtures"
LINE = ("triton", "lines", "3.8")
ONLY = [f"--only={name}" for name in ("triton", "triton-proton", "triton-cuda-tools")]
BUILD = ["build", "--profile=quick", "--no-test", "--check", "--plugin", FIXTURES / "mini_backend"]
LIBRARIES = ("MLIRIR", "MLIRSupport", "LLVMSupport", "LLVMDemangle")
FROM_MLIR = re.compile(
    rf"include/(llvm/(ADT|Support|Config)|llvm-c|mlir/(IR|Support))/.*|lib/lib({'|'.join(LIBRARIES)})\.a"
)
MLIR_CONFIG = f"""cmake_path(SET root NORMALIZE "${{CMAKE_CURRENT_LIST_DIR}}/../../..")
set(MLIR_INCLUDE_DIRS "${{root}}include")
set(MLIR_LIBRARIES {" ".join(f'"${{root}}lib/lib{name}.a"' for name in LIBRARIES)})
"""
PATCH = """diff --git a/triton/__init__.py b/triton/__init__.py
--- a/triton/__init__.py
+++ b/triton/__init__.py
@@ -2,2 +2,2 @@

-ORIGIN = "unpatched"
+ORIGIN = "patched"
"""
USE_IT = """
import triton, triton.backends.mini.compiler
from triton._C import libtriton
print(triton.ORIGIN, libtriton.block_type(8), libtriton.plugin_greeting(), triton.backends.mini.compiler.NAME, sep="|")
"""


def pack(directory, archive):
    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        tar.add(directory, directory.name)
    return files.sha256_of(archive)


@pytest.fixture(scope="module")
def prebuilt(forge, official_wheel, tmp_path_factory):
    """A released MLIR, cut down to what the fixture links, and laid out as upstream's prebuilt is."""
    llvm = tmp_path_factory.mktemp("prebuilt") / "llvm"
    for package in locks.load(forge, toolchains.test_llvm(forge.pins, host_target())).package:
        if package.identity[0] in ("llvmdev", "mlir"):
            archives.unpack(Store(forge.store).get(package.download), llvm, FROM_MLIR.fullmatch)
    archives.unpack(official_wheel, llvm, "triton/FileCheck".__eq__)
    (llvm / "triton").rename(llvm / "bin")
    files.write_text(llvm / "bin/mlir-tblgen", "The fixture has no tables to generate.\n")
    files.write_text(llvm / "lib/cmake/mlir/MLIRConfig.cmake", MLIR_CONFIG)
    pack(llvm, llvm.with_suffix(".tar.gz"))
    return llvm.with_suffix(".tar.gz")


def mini_project(directory, prebuilt):
    """A project whose pins lead to the fixture. Its LLVM has a name of its own, so ccache starts with nothing."""
    project = projects.copy(directory / "project")
    commit = hashlib.sha1(str(directory).encode() + prebuilt.read_bytes()).hexdigest()
    checkout = shutil.copytree(FIXTURES / "mini_triton", directory / "my checkout")
    hashes = {host_target().llvm_platform: files.sha256_of(prebuilt)}
    info = {"llvm_hash": commit, "build_number": 1, "sha256sum": hashes}
    files.write_text(checkout / "cmake/llvm-info.json", json.dumps(info))
    projects.set_pin(project, (*LINE, "source", "sha256"), pack(checkout, directory / "triton.tar.gz"))
    projects.set_pin(project, "triton.archive", (directory / "triton.tar.gz").as_uri())
    projects.set_pin(project, (*LINE, "llvm", "commit"), commit)
    projects.set_pin(project, "llvm.prebuilt", prebuilt.as_uri())
    shutil.rmtree(project.root / "patches/triton")
    files.write_text(project.root / "patches/triton/common/0001-mark-it.patch", projects.HEADER + PATCH)
    return project, checkout


def served(done):
    return tuple(map(int, re.findall(r"ccache served (\d+) of (\d+)", done.stderr)[-1]))


def contents(project):
    (package,) = project.channel.glob("*/triton-3*.conda")
    return sorted(member.name for member in archives.members(package))


def snapshot(directory):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in files.files_under(directory)}


def assert_it_works(project, python, *packages):
    prefix = environments.installed(Project.find(project.root, project.dist), host_target(), python, packages)
    printed = subprocess.check_output([prefix / "bin/python", "-c", USE_IT], text=True, env={})
    assert printed == "patched|tensor<8xf32>|hello from the plugin|mini\n"
    return prefix


@pytest.fixture(scope="module")
def mini(prebuilt, tmp_path_factory):
    return mini_project(tmp_path_factory.mktemp("source"), prebuilt)


@pytest.fixture(scope="module")
def first_build(mini):
    project, _ = mini
    done = projects.run(project, *BUILD, *ONLY)
    log = (project.cache / "logs" / f"triton-3.8.0.{host_target().name}.py312_native.log").read_text()
    return done, log


def test_the_pinned_source_becomes_a_working_package(mini, first_build, python):
    project, _ = mini
    prefix = assert_it_works(project, python, "triton")
    assert (prefix / f"lib/python{python}/site-packages/triton/backends/nvidia/lib/cuda_utils.so").is_file()
    assert served(first_build[0])[0] == 0


def test_the_sanitizers_runtime_does_not_name_the_build_directory(mini, first_build):
    (wheel,) = mini[0].wheels.glob("triton-3*.whl")
    (text,) = (member.content.read() for member in archives.members(wheel, lambda name: name.endswith("gsan.ll")))
    source = b"source/triton/third_party/nvidia/gsan.cc"
    assert text.splitlines()[:2] == [b"; ModuleID = '%b'" % source, b'source_filename = "%b"' % source]


def test_check_runs_ctest_and_lit(first_build):
    _, log = first_build
    assert "100% tests passed" in log
    assert "PASS: mini :: types.test" in log


def test_proton_is_split_from_a_source_build(mini, first_build):
    (wheel,) = mini[0].wheels.glob("triton_proton-*.whl")
    assert "triton_proton/3.8.0/_C/libproton.so" in [member.name for member in archives.members(wheel)]
    assert not any("libproton.so" in name for name in contents(mini[0]))


def test_conda_build_makes_the_same_files_from_a_checkout_that_it_leaves_alone(mini, first_build, python):
    project, checkout = mini
    other = replace(project, dist=project.root / "other dist")
    before = snapshot(checkout)
    projects.run(other, *BUILD, "--source", checkout, "--builder=conda-build", "--only=triton", ONLY[2])
    assert snapshot(checkout) == before
    assert contents(other) == contents(project)
    assert_it_works(other, python, "triton")


def test_a_second_build_in_another_directory_is_served_by_ccache(mini, first_build):
    project, _ = mini
    again = replace(project, dist=project.root / "again")
    hits, total = served(projects.run(again, *BUILD, "--only=triton"))
    assert hits == total > 0
    (first,), (second,) = (each.channel.glob("*/triton-3*.conda") for each in (project, again))
    assert files.sha256_of(first) == files.sha256_of(second)


@pytest.mark.slow
def test_another_python_compiles_only_what_includes_python(mini, first_build):
    project, _ = mini
    hits, total = served(projects.run(replace(project, dist=project.root / "py311"), *BUILD, ONLY[0], "--python=3.11"))
    assert total - hits == 1


@pytest.mark.slow
def test_a_changed_llvm_pin_is_not_served_by_ccache(first_build, prebuilt, tmp_path):
    project, _ = mini_project(tmp_path, prebuilt)
    assert served(projects.run(project, *BUILD, "--only=triton")) == (0, served(first_build[0])[1])


@pytest.mark.slow
def test_a_failing_lit_test_stops_a_checked_build(prebuilt, tmp_path):
    project, checkout = mini_project(tmp_path, prebuilt)
    (checkout / "test/types.test").write_text("RUN: triton-opt 16 | FileCheck %s\nCHECK: tensor<17xf32>\n")
    done = projects.run(project, *BUILD, "--source", checkout, "--only=triton", status=1)
    assert "build without --check" in done.stderr
    assert not list(project.channel.glob("*/triton-3*"))


@pytest.mark.slow
def test_a_module_that_lacks_a_symbol_stops_the_build_and_its_wheel_and_log_are_kept(mini, first_build, tmp_path):
    project = replace(mini[0], dist=tmp_path / "dist")
    plugin = shutil.copytree(FIXTURES / "mini_backend", tmp_path / "plugin")
    (plugin / "plugin.cc").write_text("const char *absent();\nconst char *pluginGreeting() { return absent(); }\n")
    done = projects.run(project, *BUILD[:-1], plugin, "--only=triton", status=1)
    assert "undefined symbol: _Z6absentv" in done.stderr
    kept = Path(re.search(r"the compiled wheel is kept as (.*)", done.stderr)[1])
    assert "triton/_C/libtriton.so" in [member.name for member in archives.members(kept)]
    assert "_Z6absentv" in kept.with_name(f"triton-3.8.0.{host_target().name}.py312_native.log").read_text()
    assert not list(project.channel.glob("*/triton-3*"))
    kept.unlink()


def test_a_source_that_asks_for_another_llvm_stops_the_build_before_it_starts(prebuilt, tmp_path):
    project, _ = mini_project(tmp_path, prebuilt)
    projects.set_pin(project, (*LINE, "llvm", "commit"), "0" * 40)
    for llvm in ("prebuilt", "source"):
        done = projects.run(project, "build", "--llvm", llvm, status=1)
        assert re.search(f"asks for LLVM [0-9a-f]{{40}}, and the pin is {'0' * 40}", done.stderr)
        assert "building" not in done.stderr


def test_patches_that_do_not_fit_a_checkout_are_named_before_anything_compiles(mini, tmp_path):
    project = projects.copy(tmp_path)
    done = projects.run(project, "build", "--source", mini[1], "--skip-patch=0008", status=1)
    assert "patch 0003-use-the-recorded-hash-of-libtriton.patch no longer applies" in done.stderr
    assert "--skip-patch 0003 --skip-patch" in done.stderr
    assert "--skip-patch 0008" not in done.stderr
    assert "building" not in done.stderr
