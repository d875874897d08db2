"""A first launch needs the driver, and nothing else of the host."""

import json
import re
from pathlib import Path

import pytest

from tests.overlay.integration.launch_hosts import DRIVER, every_line

pytest_plugins = ["tests.overlay.integration.launch_hosts"]


@every_line
def test_first_launch_needs_no_compiler(our_host, official_host):
    programs = our_host.launch(env={"PATH": ""})["programs"]
    assert [Path(command[0]).name.removesuffix("-blackwell") for command in programs] == ["ptxas"]
    assert "Failed to find C compiler" in official_host.failed_launch(env={"PATH": ""})


def test_first_launch_needs_no_headers(our_host, official_host):
    def hidden(host):
        folders = ["/usr/include", host.prefix / "include", host.triton / "backends/nvidia/include"]
        return [word for folder in folders for word in ("--tmpfs", folder)]

    our_host.launch(mounts=hidden(our_host))
    assert ".h: No such file" in official_host.failed_launch(mounts=hidden(official_host))


def test_first_launch_needs_only_the_c_runtime_and_the_driver(our_host, official_host):
    our_host.launch(bare=True, env={"PATH": None, "HOME": None, "TRITON_HOME": "/tmp/home"})
    assert "/sbin/ldconfig" in official_host.failed_launch(bare=True)


@every_line
def test_driver_may_be_missing_from_the_loaders_cache(our_host, official_host):
    def stale(host):
        host.write("ldconfig", "#!/bin/sh\n", 0o755)
        mounts = ["--ro-bind", host.tmp / "ldconfig", Path("/sbin/ldconfig").resolve()]
        return {"env": {"LD_LIBRARY_PATH": None, "LD_PRELOAD": DRIVER}, "mounts": mounts}

    our_host.launch(**stale(our_host))
    assert "libcuda.so cannot found" in official_host.failed_launch(**stale(official_host))


@pytest.mark.parametrize(
    "directory",
    ["/run/opengl-driver/lib", "/usr/lib/wsl/lib", "/usr/local/nvidia/lib64", "/opt/nvidia/l4t-gpu-libs/nvgpu"],
    ids=["NixOS", "WSL", "Kubernetes", "JetPack 7.2"],
)
def test_driver_is_found_where_the_loader_does_not_look(our_host, official_host, directory):
    mounts = ["--ro-bind", our_host.tmp / "driver", directory]
    there = {"bare": True, "env": {"LD_LIBRARY_PATH": None}, "mounts": mounts}
    check = f"assert triton.backends.nvidia.driver.libcuda_dirs() == [{directory!r}]"
    our_host.launch("--after", check, **there)
    assert re.search("0 active drivers|ldconfig", official_host.failed_launch(**there))


def test_an_unversioned_libcuda_is_never_loaded(our_host):
    our_host.write("driver/libcuda.so", "a decoy")
    our_host.launch(bare=True)


@every_line
def test_every_module_imports_with_only_the_declared_dependencies(our_host):
    errors = json.loads(our_host.output("/tmp/scripts/import_all.py"))
    unexplained = {
        module: error
        for module, error in errors.items()
        if not re.search("package triton-(proton|apple)|No module named '(torch|pytest|numpy|cloudpickle)'", error)
    }
    assert unexplained == {}
    needed = ("_forge", "backends", "compiler", "language", "runtime")
    assert {module for module in errors if module.split(".")[1] in needed} <= {"triton.backends.apple"}


def test_paths_may_hold_spaces_and_other_letters(our_host):
    prefix = "/my envs/Zoë"
    (our_host.tmp / "temp 日本").mkdir()
    seen = our_host.launch(
        bare=True,
        python=f"{prefix}/bin/python",
        mounts=["--ro-bind", our_host.prefix, prefix],
        env={"HOME": "/tmp/home/Zoë K", "TMPDIR": "/tmp/temp 日本"},
    )
    (ptxas,) = seen["programs"]
    assert ptxas[0].startswith(prefix) and ptxas[-1].startswith("/tmp/temp 日本")
    assert all(path.startswith("/tmp/home/Zoë K") for path in seen["files"])


def test_edited_shim_source_is_compiled(our_host):
    name = "backends/nvidia/driver.c"
    edited = (our_host.triton / name).read_text().replace("launches cuda kernel", "edited")
    check = "assert triton.runtime.driver.active.utils.launch.__doc__ == 'edited'"
    our_host.launch("--after", check, mounts=our_host.replacing(name, edited))


def test_unusable_record_gives_upstreams_behaviour(our_host):
    expected = our_host.launch()["cubin"]
    record = json.loads((our_host.triton / "forge.json").read_text())
    damaged = json.dumps(record | {"libtriton": 3, "shim": [], "tools": None})
    seen = our_host.launch(mounts=our_host.replacing("forge.json", damaged))
    assert seen["cubin"] == expected
    assert any(command[-1] == "--version" for command in seen["programs"])
    assert any(path.endswith("libtriton.so") for path in seen["opened"])


@pytest.mark.parametrize("record", ["", '{"format": 2}'])
def test_unreadable_record_is_named(our_host, record):
    code = "import triton; triton.knobs.nvidia.ptxas"
    assert "forge.json is damaged" in our_host.error("-c", code, mounts=our_host.replacing("forge.json", record))
