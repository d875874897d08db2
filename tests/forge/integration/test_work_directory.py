"""The cache is trusted no further than its hashes, and `clean` prunes it. Each test has a cache of its own."""

import fcntl
import os
import shutil
from dataclasses import replace

import pytest

from tests import projects
from triton_forge.inputs.store import Store
from triton_forge.plan import wheel as plan
from triton_forge.plan.options import Options
from triton_forge.steps import files
from triton_forge.steps.targets import host_target

APPLE = "--only=triton-apple"


@pytest.fixture
def private(forge, tmp_path, monkeypatch):
    """Its store holds copies, since these tests write into files."""
    project = replace(forge, dist=tmp_path / "dist", cache=tmp_path / "cache")
    monkeypatch.setenv("TRITON_FORGE_CACHE", str(project.cache))
    return project


def flip_a_bit(path):
    status, data = path.stat(), bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.chmod(status.st_mode | 0o200)
    with path.open("r+b") as file:  # in place, and so through every hard link
        file.write(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.slow
def test_damage_in_the_store_a_package_cache_or_a_tool_is_named_and_changes_no_byte(forge, private):
    options = Options(host_target(), host_target(), (forge.pins.forge.python,), only=("triton-apple",))
    for download in plan.downloads(forge, options, plan.jobs(forge, options)):
        Store(private.store).path(download).parent.mkdir(parents=True)
        shutil.copyfile(Store(forge.store).get(download), Store(private.store).path(download))

    def build():
        shutil.rmtree(private.dist, ignore_errors=True)
        said = projects.run(private, "build", APPLE).stderr
        return said, [files.sha256_of(path) for path in private.channel.glob("*/*.conda")]

    _, first = build()
    patterns = ["rattler/pkgs/hatchling-*/**/hatchling/__about__.py", "envs/tools.*/bin/rattler-build"]
    damaged = [next(private.work.glob(pattern)) for pattern in patterns]
    stored = next(private.store.glob("sha256/*/hatchling-*.conda"))
    for path in (*damaged, stored):
        flip_a_bit(path)
    said, second = build()
    assert [path for path in damaged if f"{path} is damaged" not in said] == []
    assert f"{stored.name} is damaged in the store" in said
    assert first == second != []


def test_clean_keeps_what_is_pinned_and_waits_for_no_build(private):
    pinned, llvm = Store(private.store).path(private.pins.triton_msl_wheel()), private.pins.llvm.commit[:8]
    kept = [pinned, private.work / "ccache/0/object", private.store / "sha256" / ("b" * 64) / f"llvm-{llvm}.tar.gz"]
    gone = [private.store / "sha256" / ("a" * 64) / "old.whl", private.work / "unpacked/.half/file"]
    gone += [private.dist / ".withdrawn/old.conda"]
    for path in (*kept, *gone):
        files.write_text(path, "x" * 1_000_000)

    def left():
        return [path for path in (*kept, *gone) if path.exists()]

    assert "3 MB would be deleted" in projects.run(private, "clean", "--dry-run").stdout
    with files.held(private.work, fcntl.LOCK_SH):
        assert "a build or a test is using" in projects.run(private, "clean", status=1).stderr
    assert left() == [*kept, *gone]
    projects.run(private, "clean")
    assert left() == kept
    projects.run(private, "clean", "--all")
    assert left() == []
