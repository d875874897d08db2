"""Locks that a user kept from an earlier release."""

import shutil

import projects
from triton_forge.inputs import locks, toolchains
from triton_forge.plan.options import Options
from triton_forge.run import update
from triton_forge.steps.targets import TARGETS

HOST = TARGETS["linux-64"]


def test_a_lock_of_the_first_release_gains_what_is_missing_and_keeps_the_rest(project, tmp_path):
    copy = projects.copy(tmp_path)
    path = locks.path_of(copy, toolchains.tools(copy.pins, HOST))
    shutil.copy(project / "tests/fixtures/tools_lock_of_build_1.toml", path)
    # A solve from nothing would not choose this build, which no index has.
    projects.edit(path, "coreutils-9.11-h280c20c_0", "coreutils-9.0-withdrawn_0")
    old = locks.read(path)
    (job,) = update.planned(copy, Options(HOST, HOST, ("3.12",), only=("triton-mps",)))
    new = locks.read(path)
    assert [package.identity[0] for package in set(new.package) ^ set(old.package)] == ["patch"]
    assert list(job.environments.values()) == [new.key]
