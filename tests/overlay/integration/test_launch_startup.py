"""The work that start-up skips, and that skipping it changes nothing."""

import json
import os
import shutil

import pytest

from tests.overlay.integration.launch_hosts import every_line

pytest_plugins = ["tests.overlay.integration.launch_hosts"]

KEY = "from triton.runtime.cache import triton_key; print(triton_key())"
NO_LINE_INFO = {"TRITON_DISABLE_LINE_INFO": 1}  # it holds the prefix


@every_line
def test_generated_code_is_upstreams(our_host, official_host):
    cold, warm, official = (host.launch(env=NO_LINE_INFO) for host in (our_host, our_host, official_host))
    assert cold["cubin"] == warm["cubin"] == official["cubin"]
    assert (cold["compiled"], warm["compiled"]) == (1, 0)
    # What the next two tests show that we skip, upstream does.
    assert any("libtriton.so" in path for path in official["opened"])
    assert any(command[-1] == "--version" for command in official["programs"])


@every_line
def test_libtriton_is_not_read_for_the_cache_key(our_host):
    assert [path for path in our_host.launch()["opened"] if "libtriton.so" in path] == []


@every_line
def test_warm_launch_starts_no_program(our_host):
    our_host.launch()
    assert our_host.launch()["programs"] == []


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


def test_edited_overlay_changes_the_key(our_host):
    name = "_forge/assembler.py"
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


@every_line
def test_every_public_name_is_still_there(crowded_host, official_host):
    ours, official = (set(host.output("/tmp/scripts/attributes.py").split()) for host in (crowded_host, official_host))
    assert {"triton:triton.language.extra.cuda.libdevice.tanh", "triton:triton.backends.entry_points"} <= official
    assert official - ours == set()


@every_line
def test_every_module_is_still_there(our_host, official_host):
    ours, official = (
        {path.relative_to(host.triton) for path in host.triton.rglob("*.py")} for host in (our_host, official_host)
    )
    assert official and official - ours == set()


def test_libdevice_needs_no_import_of_its_own(our_host):
    kernel = """
import triton, triton.language as tl
@triton.jit
def tanh(x):
    tl.store(x, tl.extra.libdevice.tanh(tl.load(x)))
print(tanh.warmup(triton.MockTensor(tl.float32), grid=(1,)).name)
"""
    assert our_host.output(our_host.write("kernel.py", kernel)) == "tanh"


def test_gluon_compiles_as_upstream_does(our_host, official_host):
    script = "/tmp/scripts/gluon_kernel.py"
    ours, official = (host.output(script, env=NO_LINE_INFO) for host in (our_host, official_host))
    assert ours == official != ""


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


@every_line
def test_launch_calls_no_empty_hook_or_allocator(our_host, official_host):
    ours, official = (json.loads(host.output("/tmp/scripts/launch_steps.py")) for host in (our_host, official_host))
    assert "allocate_scratch" in set(official["calls"]) - set(ours["calls"])
    assert ours["calls"].count("__call__") == official["calls"].count("__call__") - 2
    assert (
        ours["events"]
        == official["events"]
        == ["exit plain", "allocate 384", "enter with_scratch", "exit with_scratch"]
    )
