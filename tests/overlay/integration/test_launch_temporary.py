"""A temporary directory that is full or gone costs no kernel, and leaves no part of one in the cache."""

import pytest

from tests.overlay.integration.launch_hosts import every_line

pytest_plugins = ["tests.overlay.integration.launch_hosts"]

# As on a disk with a quota, which reports room: ptxas writes a part, and exits with 0.
SHORT_WRITES = """#!/bin/sh
"{ptxas}" "$@" || exit
for last; do :; done
case $last in {where}*) truncate --size=-1 "$last";; esac
"""


def short_writes(host, where):
    script = SHORT_WRITES.format(ptxas=host.file("backends/nvidia/bin/ptxas"), where=where)
    return {"TRITON_PTXAS_PATH": host.write("ptxas", script, 0o755), "STUB_CUDA_CAPABILITY": 80}


def leftovers(host):
    return [path.name for path in host.tmp.glob("**/triton-*") if "cache" not in path.name]


@every_line
@pytest.mark.parametrize("kilobytes", [8, 12])
def test_full_temporary_directory_is_passed_over(our_host, kilobytes):
    expected = our_host.launch(env={"TRITON_CACHE_DIR": "/tmp/roomy"})["cubin"]
    tiny = ["--size", kilobytes * 1024, "--tmpfs", "/tmp/tiny"]
    assert our_host.launch(mounts=tiny, env={"TMPDIR": "/tmp/tiny"})["cubin"] == expected
    assert leftovers(our_host) == []


def test_short_write_is_noticed_and_done_again_elsewhere(our_host):
    (our_host.tmp / "quota").mkdir()
    seen = our_host.launch(env={**short_writes(our_host, "/tmp/quota"), "TMPDIR": "/tmp/quota"})
    outputs = [command[-1] for command in seen["programs"] if "-o" in command]
    assert [output.startswith("/tmp/quota") for output in outputs] == [True, False]


def test_with_no_room_anywhere_the_cause_is_named_and_no_cubin_is_cached(our_host):
    error = our_host.failed_launch(env={**short_writes(our_host, "/"), "TMPDIR": "/tmp/gone"}).splitlines()[-1]
    assert "/tmp/gone: No such file" in error and "/tmp: ptxas wrote only part" in error and "set TMPDIR" in error
    assert list(our_host.cache.rglob("*.cubin")) == leftovers(our_host) == []


def test_working_directory_is_never_the_temporary_one(our_host):
    (our_host.tmp / "work").mkdir()
    only_these = [word for name in ("work", "home") for word in ("--bind", our_host.tmp / name, f"/tmp/{name}")]
    mounts = [*only_these, "--remount-ro", "/tmp", "--tmpfs", "/dev/shm", "--remount-ro", "/dev/shm"]
    error = our_host.failed_launch(
        "--before", "import os, tempfile; os.chdir('/tmp/work'); tempfile.gettempdir()", mounts=mounts
    )
    assert "no temporary directory" in error
    assert list((our_host.tmp / "work").iterdir()) == []


def test_ptx_that_ptxas_rejects_stays_for_the_command_in_the_error(our_host):
    error = our_host.failed_launch(env={"PTXAS_OPTIONS": "--no-such-option"})
    (ptx,) = our_host.tmp.glob("triton-*/*.ptx")
    assert f"/tmp/{ptx.relative_to(our_host.tmp)}" in error.partition("Repro command")[2]
