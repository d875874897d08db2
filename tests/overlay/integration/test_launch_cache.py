"""No state of the cache stops a launch."""

import os
import shutil

import pytest

from tests.overlay.integration.launch_hosts import USER, every_line

pytest_plugins = ["tests.overlay.integration.launch_hosts"]

FALLBACK = f"triton-cache-{USER}"
READ_ONLY_HOME = ["--tmpfs", "/tmp/home", "--remount-ro", "/tmp/home"]


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


def replace_with(make):
    def damage(path):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        make(path)

    return damage


# What is damaged, how, and whether that stops the official wheel.
DAMAGE = {
    "metadata cut short": ("*/vector_add.json", halve, True),
    "cubin empty": ("*/*.cubin", lambda path: path.write_bytes(b""), True),
    "cubin cut short": ("*/*.cubin", halve, False),  # the official wheel hands it to the driver
    "IR garbage": ("*/*.ttir", lambda path: path.write_bytes(b"\xff\xfe\0"), True),
    "group of the wrong type": ("*/__grp__*", lambda path: path.write_text("[]"), True),
    "group nested without end": ("*/__grp__*", lambda path: path.write_text("[" * 100_000), False),
    "group a pipe": ("*/__grp__*", replace_with(os.mkfifo), False),  # the official wheel waits for ever
    "autotuning cut short": ("*/vector_add.autotune.json", halve, True),
    "autotuning of the wrong type": ("*/vector_add.autotune.json", lambda path: path.write_text("{}"), True),
    "file unreadable": ("*/*.ptx", lambda path: path.chmod(0), True),
    "file a directory": ("*/*.cubin", replace_with(os.mkdir), True),
    "file a link to itself": ("*/*.cubin", replace_with(lambda path: path.symlink_to(path.name)), False),
    "file gone": ("*/*.cubin", os.unlink, False),
    "entry a file": ("*", replace_with(lambda path: path.touch()), True),
    "entry unreadable": ("*", lambda path: path.chmod(0), True),
}


@pytest.fixture(scope="module")
def warm(new_host):
    """Gives a host whose cache has served one autotuned launch, and what that launch saw."""
    seeds = {}

    def copy(python):
        if python not in seeds:
            seed = new_host(python)
            seeds[python] = seed, seed.launch("--autotune")
        seed, seen = seeds[python]
        host = new_host(python)
        shutil.copytree(seed.cache, host.cache)
        return host, seen

    return copy


def damaged(host, pattern, damage):
    paths = list(host.cache.glob(pattern))
    assert paths
    for path in paths:
        damage(path)
    return host


@pytest.mark.parametrize(("pattern", "damage", "stops_official"), DAMAGE.values(), ids=DAMAGE)
def test_damaged_cache_is_rebuilt(warm, installed_python, official_python, pattern, damage, stops_official):
    host, first = warm(installed_python)
    rebuilt = damaged(host, pattern, damage).launch("--autotune")
    assert rebuilt["compiled"] + rebuilt["timed"] > 0
    healed = host.launch("--autotune")
    assert (healed["compiled"], healed["timed"]) == (0, 0)
    assert "damaged" not in healed["stderr"]
    assert rebuilt["cubin"] == healed["cubin"] == first["cubin"]
    if stops_official:
        assert "Traceback" in damaged(warm(official_python)[0], pattern, damage).failed_launch("--autotune")


def test_moved_cache_still_serves(warm, installed_python, official_python):
    def launch_moved(python):
        host, _ = warm(python)
        host.cache.rename(host.tmp / "moved")
        return host.launch("--autotune", env={"TRITON_CACHE_DIR": "/tmp/moved"})

    assert launch_moved(installed_python)["compiled"] == 0
    assert launch_moved(official_python)["compiled"] > 0


def test_edited_entry_is_overwritten_with_a_warning(warm, installed_python):
    host = damaged(warm(installed_python)[0], "*/*.cubin", halve)
    assert host.launch("--autotune")["stderr"].count("made again and overwritten") == 1


def test_a_file_that_was_put_intact_is_got_until_it_is_damaged(our_host):
    code = """from triton.runtime.cache import get_cache_manager, get_intact_file, put_intact_file
cache = get_cache_manager("ab" * 32)
path = put_intact_file(cache, "text", "note.txt", binary=False)
print(get_intact_file(cache, "note.txt") == path)
open(path, "w").close()
print(get_intact_file(cache, "note.txt"))
"""
    assert our_host.output("-c", code).split() == ["True", "None"]


def test_run_that_was_exported_compiles_nothing_on_another_host(warm, new_host, installed_python):
    command = installed_python.with_name("triton-cache")
    old, first = warm(installed_python)
    old.launch(env={"STUB_CUDA_CAPABILITY": 80})
    run = [installed_python, "/tmp/scripts/launch.py", "--autotune"]
    assert "Exported 1 kernel, 1 tuning result" in old.output("export", "/tmp/kernels.zip", "--", *run, python=command)

    new = new_host(installed_python)
    shutil.copy(old.tmp / "kernels.zip", new.tmp)
    new.output("import", "--cache", "/tmp/shipped", "/tmp/kernels.zip", python=command)
    for variable in ("TRITON_CACHE_DIR", "TRITON_READONLY_CACHE_DIRS"):
        seen = new.launch("--autotune", env={variable: "/tmp/shipped"})
        assert (seen["compiled"], seen["timed"], seen["cubin"]) == (0, 0, first["cubin"])
    other_gpu = new.launch("--autotune", env={"TRITON_CACHE_DIR": "/tmp/shipped", "STUB_CUDA_CAPABILITY": 89})
    assert (other_gpu["compiled"], other_gpu["timed"]) == (2, 2)


def test_fallback_is_not_read_once_the_cache_can_be_written(our_host):
    our_host.launch(mounts=READ_ONLY_HOME)
    assert our_host.launch()["compiled"] == 1


def test_read_only_cache_serves_what_it_holds(warm, installed_python):
    host, _ = warm(installed_python)
    mounts = ["--ro-bind", host.tmp / "home", "/tmp/home"]
    hit = host.launch("--autotune", mounts=mounts)
    assert (hit["compiled"], hit["stderr"]) == (0, "")
    assert not (host.tmp / FALLBACK).exists()
    assert host.launch(mounts=mounts, env={"STUB_CUDA_CAPABILITY": 80})["compiled"] == 1


@every_line
def test_launch_needs_no_writable_home(our_host, official_host):
    first = our_host.launch("--autotune", mounts=READ_ONLY_HOME)
    assert first["stderr"].count("cannot write to its cache") == 1
    assert (our_host.tmp / FALLBACK).stat().st_mode & 0o777 == 0o700
    second = our_host.launch("--autotune", mounts=READ_ONLY_HOME)
    assert (second["compiled"], second["timed"]) == (0, 0)
    assert "Read-only file system" in official_host.failed_launch(mounts=READ_ONLY_HOME)


def test_launch_needs_no_writable_tmp(our_host):
    seen = our_host.launch(mounts=["--remount-ro", "/tmp"])
    assert all(path.startswith(f"/dev/shm/{FALLBACK}/") for path in seen["files"])


def test_nothing_falls_back_to_the_working_directory(our_host):
    code = "import os, triton; os.chdir('/tmp/work'); triton.runtime.cache.get_cache_manager('00').put('x', 'file')"
    mounts = ["--tmpfs", "/tmp/work", "--remount-ro", "/tmp", "--tmpfs", "/dev/shm", "--remount-ro", "/dev/shm"]
    assert "Read-only file system" in our_host.error("-c", code, mounts=mounts)


def test_disk_may_fill_up_during_a_compilation(our_host, official_host):
    tiny_home = ["--size", 12 * 1024, "--tmpfs", "/tmp/home"]
    no_drafts = (
        "import atexit, glob; atexit.register(lambda: glob.glob('/tmp/home/.triton/*/*/tmp.*') and print('left'))"
    )
    files = our_host.launch("--before", no_drafts, mounts=tiny_home)["files"]
    assert any(path.startswith(f"/tmp/{FALLBACK}/") for path in files)
    assert "No space left" in official_host.failed_launch(mounts=tiny_home)


@pytest.mark.parametrize("kind", ["open to all", "a link", "a file", "in a directory open to all", "another user's"])
def test_fallback_that_is_not_private_is_neither_read_nor_written(our_host, kind):
    our_host.launch(mounts=READ_ONLY_HOME)
    fallback, before = our_host.tmp / FALLBACK, ""
    if kind == "open to all":
        fallback.chmod(0o777)
    elif kind == "in a directory open to all":
        our_host.tmp.chmod(0o777)
    elif kind == "another user's":
        # The sandbox has one user, so the process takes another's number and finds the directory made under it.
        fallback.rename(our_host.tmp / f"triton-cache-{USER + 1}")
        before = f"import os; os.geteuid = lambda: {USER + 1}"
    else:
        fallback.rename(our_host.tmp / "elsewhere")
        fallback.symlink_to("elsewhere") if kind == "a link" else fallback.touch()
    seen = our_host.launch("--before", before, mounts=READ_ONLY_HOME)
    assert seen["compiled"] == 1
    assert not [path for path in seen["files"] if path.startswith(("/tmp/triton-cache-100", "/tmp/elsewhere"))]


def test_compiled_module_cut_short_is_rebuilt(our_host, official_host):
    source = """#include <Python.h>
char table[1 << 16] = {1};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "m", "42"};
PyMODINIT_FUNC PyInit_m(void) { return PyModule_Create(&module); }
"""
    code = f"import triton.runtime.build as b; print(b.compile_module_from_src({source!r}, 'm').__doc__)"
    for host in (our_host, official_host):
        assert host.output("-c", code) == "42"
        damaged(host, "*/m.*.so", halve)
    assert our_host.output("-c", code) == "42"
    assert official_host.run("-c", code).returncode != 0


READS_SETTINGS = """
import triton, triton.language as tl
import settings
from settings import gain_by_function, scaled_by_default

@triton.jit
def through_a_module(x): tl.store(x, settings.GAIN)
@triton.jit
def through_a_class(x): tl.store(x, settings.Table.GAINS[0])
@triton.jit
def through_a_function(x): tl.store(x, gain_by_function())
@triton.jit
def through_a_default(x): tl.store(x, scaled_by_default())

triton.knobs.compilation.listener = lambda cache_hit, **_: print(cache_hit)
for kernel in (through_a_module, through_a_class, through_a_function, through_a_default):
    source = triton.compiler.ASTSource(kernel, {"x": "*i32"})
    ttir = triton.compile(source, triton.backends.compiler.GPUTarget("cuda", 90, 32)).asm["ttir"]
    print(ttir.split("arith.constant ")[1].split()[0])
"""
SETTINGS = """
import os, triton, triton.language as tl
PLAIN = int(os.environ["GAIN"])
GAIN = tl.constexpr(PLAIN)
class Table: GAINS = (GAIN,)
@triton.constexpr_function
def gain_by_function(): return PLAIN
@triton.jit
def scaled_by_default(gain: tl.constexpr = GAIN): return gain
"""


@every_line
def test_changed_constant_is_a_miss(our_host):
    our_host.write("settings.py", SETTINGS)
    script = our_host.write("kernels.py", READS_SETTINGS)
    for gain, is_hit in (("2", "False"), ("5", "False"), ("2", "True")):
        assert our_host.output(script, env={"GAIN": gain}).split() == [is_hit, gain] * 4


def test_user_with_no_account_and_no_home_gets_the_fallback(our_host):
    (our_host.tmp / "work").mkdir()
    our_host.write("passwd", "")
    nobody = {"env": {"HOME": None}, "mounts": ["--ro-bind", our_host.tmp / "passwd", "/etc/passwd"]}
    first, second = (our_host.launch("--before", "import os; os.chdir('/tmp/work')", **nobody) for _ in range(2))
    assert all(path.startswith(f"/tmp/{FALLBACK}/") for path in first["files"]) and "HOME is not set" in first["stderr"]
    assert second["compiled"] == 0
    assert "1 kernel" in our_host.output("-m", "triton._forge.cache.cli", **nobody)
    assert not list((our_host.tmp / "work").iterdir())


def test_hit_whose_files_are_pruned_before_they_are_read_is_compiled(our_host):
    prune_after_the_check = """
import shutil
from triton.runtime.cache import FileCacheManager as Manager
def get_group(self, name, get=Manager.get_group):
    if files := get(self, name):
        shutil.rmtree(self.cache_dir)
    return files
Manager.get_group = get_group
"""
    our_host.launch()
    assert our_host.launch("--after", prune_after_the_check)["compiled"] == 1
