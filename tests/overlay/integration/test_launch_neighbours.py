"""Triton beside other libraries, installers and PyTorch."""

import json
import shutil
import signal
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.overlay.integration.launch_hosts import every_line
from triton_forge.cli import main
from triton_forge.inputs import conda_forge
from triton_forge.steps.targets import host_target

pytest_plugins = ["tests.overlay.integration.launch_hosts"]

SYSTEM_PYTHON = Path("/usr/bin/python3")


@pytest.fixture
def load_llvm(crowded_host):
    library = next(crowded_host.prefix.glob("lib/libLLVM.so.*"))
    return f"ctypes.CDLL({str(library)!r}, ctypes.RTLD_GLOBAL).LLVMContextCreate()"


@every_line
@pytest.mark.parametrize("order", ["--before", "--after"])
def test_lives_with_another_llvm(crowded_host, official_host, load_llvm, order):
    alone = crowded_host.launch(env={"TRITON_CACHE_DIR": "/tmp/alone"})
    assert crowded_host.launch(order, load_llvm)["cubin"] == alone["cubin"]
    if order == "--before":
        visible = ["--ro-bind", crowded_host.prefix, crowded_host.prefix]
        crashed = official_host.run("/tmp/scripts/launch.py", order, load_llvm, mounts=visible)
        assert crashed.returncode in (128 + signal.SIGSEGV, 128 + signal.SIGABRT)


@pytest.mark.parametrize("order", ["--before", "--after"])
def test_lives_with_llvmlite(crowded_host, order):
    use_llvmlite = "import llvmlite.binding as b; b.initialize_native_target(); b.parse_assembly('').verify()"
    assert crowded_host.launch(order, use_llvmlite)["compiled"] == 1


def test_lives_with_another_allocator(crowded_host, jemalloc, load_llvm):
    assert crowded_host.launch("--after", load_llvm, env=jemalloc)["compiled"] == 1


def test_another_llvm_first_under_another_allocator_is_refused_plainly(crowded_host, jemalloc, load_llvm):
    assert "Import triton first" in crowded_host.failed_launch("--before", load_llvm, env=jemalloc)


def test_deep_binding_can_be_chosen(crowded_host, jemalloc, load_llvm):
    code = f"import ctypes; {load_llvm}; from triton._forge import loader; print(loader._needs_deep_binding())"
    for value, expected in (("0", "False"), ("1", "True")):
        env = {**jemalloc, "PYTHONPATH": overlay_alone(crowded_host), "TRITON_DEEPBIND": value}
        assert crowded_host.output("-c", code, env=env) == expected
    assert "Set it to 0 or 1" in crowded_host.error("-c", "import triton", env={"TRITON_DEEPBIND": "yes"})


def overlay_alone(host):
    """A path on which our modules import without libtriton, and so under any Python."""
    host.write("alone/triton/__init__.py", "")
    if not (link := host.tmp / "alone/triton/_forge").is_symlink():
        link.symlink_to(host.triton / "_forge")
    return "/tmp/alone"


@pytest.fixture
def system_python():
    """Debian's is not position-independent, unlike conda's, and so has an address of its own for malloc."""
    if not SYSTEM_PYTHON.exists():
        pytest.skip(f"this host has no {SYSTEM_PYTHON}")
    return SYSTEM_PYTHON


def test_system_python_is_not_taken_to_have_another_allocator(crowded_host, system_python, jemalloc, load_llvm):
    code = f"import ctypes; {load_llvm}; from triton._forge import loader; print(loader._needs_deep_binding())"
    env = {"PYTHONPATH": overlay_alone(crowded_host)}
    assert crowded_host.output("-c", code, env=env, python=system_python) == "True"
    assert "malloc is replaced" in crowded_host.error("-c", code, env=env | jemalloc, python=system_python)


@pytest.mark.slow
def test_system_python_launches_after_another_llvm(forge, new_host, system_python, triton_line, load_llvm, tmp_path):
    version = subprocess.check_output([system_python, "-c", "import sys; print(*sys.version_info[:2], sep='.')"])
    python, pins = version.decode().strip(), forge.pins.for_line(triton_line)
    if python not in pins.forge.pythons:
        pytest.skip(f"Triton {triton_line} has no wheel for this host's Python {python}")
    assert main(["build", "--python", python, "--triton", triton_line, "--only=triton"]) == 0
    pip = [sys.executable, "-m", "pip", "--isolated", "install", "--no-index", "--find-links", forge.wheels]
    for_system = ["--python-version", python, "--only-binary=:all:", "--no-compile", "--target", tmp_path]
    subprocess.run([*pip, *for_system, f"triton=={pins.triton.version}"], check=True)
    shutil.copytree(forge.root / "src/triton_smoke", tmp_path / "triton_smoke")
    assert new_host(system_python, site=tmp_path).launch("--before", load_llvm)["compiled"] == 1


def test_libtriton_loaded_globally_is_not_taken_for_another_llvm(crowded_host, jemalloc):
    load = f"ctypes.CDLL({str(crowded_host.triton / '_C/libtriton.so')!r}, ctypes.RTLD_GLOBAL)"
    crowded_host.launch("--before", load, env=jemalloc)


@pytest.mark.parametrize("other_llvm", [False, True], ids=["alone", "after another LLVM"])
def test_plugins_and_proton_work(crowded_host, load_llvm, other_llvm):
    check = """
import os, sys, triton.profiler
assert triton._C.libproton.proton.start and sys.modules["triton.profiler.profile"]._select_backend() == "cupti"
passes = triton._C.libtriton.passes.plugin
if hasattr(passes, "extend_with"):  # 3.9 loads passes on request
    passes.extend_with(os.environ["TRITON_PLUGIN_PATHS"])
assert [name for name in dir(passes) if name.startswith("add_")]
"""
    env = {"TRITON_PLUGIN_PATHS": crowded_host.triton / "plugins/libTritonPluginsTestLib.so"}
    crowded_host.launch("--before", load_llvm if other_llvm else "", "--after", check, env=env)


def test_lives_with_an_old_libstdcxx(our_host, forge):
    records = conda_forge.solve(["libstdcxx-ng 8.*"], host_target(), forge.pins, forge.cache)
    old = next(record for record in records if record.name.normalized == "libstdcxx-ng")
    conda_forge.download(f"{old.subdir}/{old.file_name}", our_host.tmp / old.file_name, "check the network")
    with tarfile.open(our_host.tmp / old.file_name) as archive:
        archive.extractall(our_host.tmp / "old", filter="data")
    loaded = "assert '/tmp/old' in open('/proc/self/maps').read()"
    our_host.launch("--after", loaded, env={"LD_PRELOAD": "/tmp/old/lib/libstdc++.so.6"})


@pytest.mark.parametrize("operator", ["==", "~="])
def test_pip_leaves_our_triton_in_place(our_host, triton_line, forge, tmp_path, operator):
    wheel = tmp_path / "dependant-1.0-py3-none-any.whl"
    requirement = f"triton{operator}{forge.pins.for_line(triton_line).triton.version}"
    with zipfile.ZipFile(wheel, "w") as archive:
        metadata = f"Metadata-Version: 2.1\nName: dependant\nVersion: 1.0\nRequires-Dist: {requirement}\n"
        archive.writestr("dependant-1.0.dist-info/METADATA", metadata)
        archive.writestr(
            "dependant-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"
        )
        archive.writestr("dependant-1.0.dist-info/RECORD", "")
    pip = [sys.executable, "-m", "pip", "--isolated", "--python", our_host.python]
    dry_run = ["install", "--dry-run", "--no-index", "--quiet", "--report=-", wheel]
    report = json.loads(subprocess.check_output([*pip, *dry_run]))
    assert [item["metadata"]["name"] for item in report["install"]] == ["dependant"]


def test_inductor_writes_triton_code_that_compiles(new_host, mps_python, forge):
    """With conda-forge's CPU PyTorch, which may be made for another line. launch_each_line.py has the true pairs."""
    host = new_host(mps_python)
    env = {"USER": "user", "PYTHONPYCACHEPREFIX": None}
    summary = json.loads(host.output("/tmp/scripts/inductor.py", env=env).splitlines()[-1])
    pins = forge.pins
    assert summary["torch"] in pins.pytorch.accepts
    assert summary["key"].startswith(pins.triton.version)
    assert "@triton.jit" in summary["code"]
    assert ".target sm_90" in summary["ptx"]
