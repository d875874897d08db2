"""Asking whether there is a GPU: what that costs, and what the answer says when it is no."""

import subprocess

import pytest

from tests.overlay.integration.launch_hosts import every_line
from tools.stand_ins import stub_driver
from triton_smoke.cuda import driver

pytest_plugins = ["tests.overlay.integration.launch_hosts"]

TARGET = "import triton; print(triton.runtime.driver.active.get_current_target().arch)"
NO_DRIVER = {"bare": True, "env": {"LD_LIBRARY_PATH": None}}
FORK = """
import os, triton
from triton.backends.nvidia.driver import CudaDriver
{before}
if os.fork():
    raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
print(triton.runtime.driver.active.get_current_target().arch)
"""
LATE_TORCH = """
import sys, types
triton.runtime.driver.active.get_current_target()
cuda = types.SimpleNamespace(
    is_initialized=lambda: {initialized},
    current_device=lambda: 0,
    set_device=None,
    get_device_capability=lambda device: (9, 0),
    current_stream=lambda device: types.SimpleNamespace(cuda_stream=77),
)
sys.modules.update({{"torch": types.SimpleNamespace(cuda=cuda, Tensor=types.CodeType), "torch.cuda": cuda}})
"""


def install_torch(host, hip):
    """One that only says that it was imported."""
    host.write("site/torch/__init__.py", "print('imported'); raise ImportError")
    host.write("site/torch/version.py", f"from typing import Optional\nhip: Optional[str] = {hip!r}\n")
    return {"PYTHONPATH": "/tmp/site"}


@every_line
def test_asking_for_the_gpu_imports_no_pytorch(our_host):
    assert our_host.output("-c", TARGET, env=install_torch(our_host, hip=None)) == "90"


def test_pytorch_for_amd_is_still_asked(our_host):
    assert "imported" in our_host.output("-c", TARGET, env=install_torch(our_host, hip="7.1"))


@every_line
@pytest.mark.parametrize(("initialized", "stream"), [(True, 77), (False, 0)])
def test_launches_follow_the_stream_of_a_pytorch_that_came_later(our_host, initialized, stream):
    assert our_host.launch("--after", LATE_TORCH.format(initialized=initialized))["stream"] == stream


@every_line
@pytest.mark.parametrize("before", ["CudaDriver.is_active()", "triton.runtime.driver.active.get_current_target()"])
def test_fork_is_named(our_host, before):
    error = our_host.error("-c", FORK.format(before=before), env={"STUB_CUDA_FAILS_AFTER_FORK": 1})
    assert "before this process was forked" in error and "'spawn'" in error


def test_fork_after_a_plain_import_works(our_host):
    assert our_host.output("-c", FORK.format(before=""), env={"STUB_CUDA_FAILS_AFTER_FORK": 1}) == "90"


@pytest.mark.parametrize(
    ("release", "files", "advice"),
    [
        ("6.8.0-generic", [], "Install NVIDIA's driver, or set TRITON_LIBCUDA_PATH"),
        ("6.8.0-generic", ["/.dockerenv"], "--gpus all"),
        ("5.15.148-tegra", [], "Install JetPack"),
        ("5.15.148-tegra", ["/run/.containerenv"], "--runtime nvidia"),
        ("6.6.87.2-microsoft-standard-WSL2", [], "on Windows, and none inside WSL"),
    ],
)
def test_no_driver_gets_the_advice_that_fits_the_host(our_host, release, files, advice):
    kernel = f"import os, triton; os.uname = lambda: os.uname_result(('Linux', '', {release!r}, '', ''))"
    mounts = [word for file in files for word in ("--ro-bind", "/dev/null", file)]
    error = our_host.error("-c", f"{kernel}; {TARGET}", mounts=mounts, **NO_DRIVER).splitlines()[-1]
    expected = "0 active drivers", "cannot be loaded", advice, "TRITON_MPS_DEVICE=cpu", "triton-doctor"
    assert [word for word in expected if word not in error] == []


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        ({"STUB_CUDA_DEVICES": 0}, "sees no GPU"),
        ({"STUB_CUDA_INIT_ERROR": 100}, "sees no GPU"),
        ({"STUB_CUDA_INIT_ERROR": 803}, "/tmp/driver/libcuda.so.1 does not start: stub driver error (803)"),
        ({"STUB_CUDA_INIT_ERROR": 803, "LD_LIBRARY_PATH": "/tmp/compat"}, "out of /etc/ld.so.conf.d"),
    ],
)
def test_driver_that_is_of_no_use_is_explained(our_host, env, reason):
    (our_host.tmp / "compat").symlink_to("driver")
    assert reason in our_host.error("-c", TARGET, env=env)


def test_jetsons_driver_gets_the_libraries_beside_it(our_host):
    tegra = our_host.tmp / "tegra"
    tegra.mkdir()
    needed = []
    for name in ("libnvrm_mem.so", "libnvrm_gpu.so"):  # each needs the one before
        link = ["-Wl,--no-as-needed", *needed]
        subprocess.run(
            ["cc", "-shared", f"-Wl,-soname,{name}", *link, "-o", tegra / name, "-xc", "/dev/null"], check=True
        )
        needed = [tegra / name]
    stub_driver.build(tegra, "-Wl,--no-as-needed", *needed)
    jetson = {**NO_DRIVER, "mounts": ["--ro-bind", tegra, "/usr/lib/aarch64-linux-gnu/tegra"]}
    our_host.launch(**jetson)
    survey = f"from {driver.__name__} import survey; print(survey(60).library)"
    assert our_host.output("-c", survey, **jetson) == "/usr/lib/aarch64-linux-gnu/tegra/libcuda.so.1"
    (tegra / "libnvrm_mem.so").unlink()
    assert "libnvrm_mem.so: cannot open" in our_host.failed_launch(**jetson)


@every_line
def test_program_may_hide_pytorch_with_a_finder(our_host):
    hide = """
import sys
class Hiding:
    def find_spec(self, name, path=None, target=None):
        if name == "torch":
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Hiding())
"""
    assert our_host.output("-c", hide + TARGET) == "90"


@every_line
def test_allocator_of_another_thread_is_named(our_host):
    code = """
import triton
from concurrent.futures import ThreadPoolExecutor
from triton.runtime import _allocation
def error(): return ThreadPoolExecutor().submit(lambda: _allocation._allocator.get()(128, 128, None)).exception()
print(error())
triton.set_allocator(lambda size, alignment, stream: None)
print(error())
"""
    before, after = our_host.output("-c", code).splitlines()
    assert "no allocator was set" in before and "another thread" not in before
    assert "set in another thread or context (MainThread)" in after
