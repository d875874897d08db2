"""The work that start-up skips, and that skipping it changes nothing."""

import json
import os
import shutil
import zipfile

import pytest

pytest_plugins = ["integration.launch_hosts"]

KEY = "from triton.runtime.cache import triton_key; print(triton_key())"
BACKENDS = "import triton; print(*sorted(triton.backends.backends))"
UNUSED = {
    *("concurrent.futures", "importlib.metadata", "logging", "statistics", "subprocess", "tempfile", "uuid"),
    "triton.experimental.gluon.language",
}


@pytest.fixture(scope="module")
def launches(new_host, installed_python, official_python):
    """A cold launch and then a warm one, of our Triton and of the official wheel."""
    hosts = {"ours": new_host(installed_python), "official": new_host(official_python)}
    env = {"TRITON_DISABLE_LINE_INFO": 1}  # line information holds the prefix
    return {(name, state): host.launch(env=env) for name, host in hosts.items() for state in ("cold", "warm")}


def test_generated_code_is_upstreams(launches):
    assert len({seen["cubin"] for seen in launches.values()}) == 1


def test_libtriton_is_not_read_for_the_cache_key(launches):
    readers = {name for (name, _), seen in launches.items() if any("libtriton.so" in path for path in seen["opened"])}
    assert readers == {"official"}


def test_warm_launch_starts_no_program(launches):
    assert launches["ours", "warm"]["programs"] == []
    assert launches["official", "warm"]["programs"]


def test_warm_launch_imports_only_what_it_uses(launches):
    assert not UNUSED & set(launches["ours", "warm"]["imported"])
    assert "triton.experimental.gluon.language" not in launches["ours", "cold"]["imported"]
    assert set(launches["official", "warm"]["imported"]) >= UNUSED


def test_packaged_bytecode_is_used(our_host):
    log = our_host.run("-v", "-c", "import triton", env={"PYTHONPYCACHEPREFIX": None}).stderr
    loaded = [line for line in log.splitlines() if "code object from" in line and "/triton/" in line]
    assert loaded and [line for line in loaded if ".pyc" not in line] == []


def test_recorded_hash_gives_the_same_key_as_hashing(our_host):
    assert our_host.output("-c", KEY) == our_host.output("-c", KEY, mounts=our_host.replacing("forge.json", ""))


@pytest.mark.parametrize("name", ["language/standard.py", "compiler/code_generator.py", "backends/nvidia/compiler.py"])
def test_edited_python_file_changes_the_key(our_host, name):
    edited = our_host.replacing(name, (our_host.triton / name).read_text() + "# edited\n")
    assert our_host.output("-c", KEY) != our_host.output("-c", KEY, mounts=edited)


@pytest.mark.parametrize("change", ["longer", "same size, later"])
def test_replaced_libtriton_changes_the_key(our_host, change):
    original, copy = our_host.triton / "_C/libtriton.so", our_host.tmp / "libtriton.so"
    shutil.copyfile(original, copy)
    with copy.open("r+b") as file:
        file.seek(0 if change == "longer" else -1, os.SEEK_END)  # the loader does not read the section headers
        file.write(b"!")
    time = (our_host.triton / "forge.json").stat().st_mtime + (0 if change == "longer" else 3600)
    os.utime(copy, (time, time))
    changed = our_host.output("-c", KEY, mounts=["--ro-bind", copy, original])
    copy.unlink()
    assert changed != our_host.output("-c", KEY)


def test_every_public_name_is_still_there(our_host, official_host):
    names = official_host.output("/tmp/scripts/attributes.py")
    assert {"triton.testing.do_bench", "triton.experimental.gluon.language.nvidia.hopper"} <= set(names.split())
    assert our_host.output("/tmp/scripts/attributes.py", our_host.write("names", names)) == ""


def test_gluon_compiles_as_upstream_does(our_host, official_host):
    env = {"TRITON_DISABLE_LINE_INFO": 1}
    ours, official = (host.output("/tmp/scripts/gluon_kernel.py", env=env) for host in (our_host, official_host))
    assert ours == official != ""


@pytest.mark.parametrize("place", ["site", "site.zip"])
def test_out_of_tree_backend_is_found(our_host, place):
    entry_points = "[console_scripts]\r\nx = y:z\r\n\r\n[triton.backends]\r\n# a comment\r\nother=other_backend\r\n"
    files = {
        "other_backend/__init__.py": "",
        "other_backend/compiler.py": "from triton.backends.amd.compiler import HIPBackend",
        "other_backend/driver.py": "from triton.backends.amd.driver import HIPDriver",
        "Other_Backend-1.0.dist-info/METADATA": "Name: other-backend\nVersion: 1.0\n",
        "Other_Backend-1.0.dist-info/entry_points.txt": entry_points,
    }
    with zipfile.ZipFile(our_host.tmp / "site.zip", "w") as archive:
        for name, text in files.items():
            our_host.write(f"site/{name}", text)
            archive.writestr(name, text)
    our_host.write("shadowed/other_backend-0.1.dist-info/METADATA", "Name: other-backend\nVersion: 0.1\n")
    our_host.write("shadowed/other_backend-0.1.dist-info/entry_points.txt", "[triton.backends]\nold = gone\n")
    assert our_host.output("-c", BACKENDS, env={"PYTHONPATH": f"/tmp/{place}:/tmp/shadowed"}) == "amd nvidia other"


def test_async_compilation_still_works(our_host):
    code = """
from concurrent.futures import ThreadPoolExecutor
import triton
from triton_smoke.kernels.programs import vector_add
x = triton.MockTensor(triton.language.float32)
with ThreadPoolExecutor(2) as pool, triton.AsyncCompileMode(pool):
    kernels = [vector_add.warmup(x, x, x, 9, BLOCK=block, grid=(1,)) for block in (64, 128)]
print(*(kernel.name for kernel in kernels))
"""
    assert our_host.output("-c", code) == "vector_add vector_add"


def test_launch_calls_no_empty_hook_or_allocator(our_host, official_host):
    ours, official = (json.loads(host.output("/tmp/scripts/launch_steps.py")) for host in (our_host, official_host))
    assert "allocate_scratch" in set(official["calls"]) - set(ours["calls"])
    assert ours["calls"].count("__call__") == official["calls"].count("__call__") - 2
    assert (
        ours["events"]
        == official["events"]
        == ["exit plain", "allocate 384", "enter with_scratch", "exit with_scratch"]
    )
