"""Locks that lack a package: those that a user kept from an earlier release, and those of Arm and Mac hosts."""

import json
import shutil
from dataclasses import replace

import pytest

from tests import projects
from triton_forge.inputs import locks, toolchains
from triton_forge.plan.options import Options
from triton_forge.run import update
from triton_forge.steps.targets import TARGETS

HOST = TARGETS["linux-64"]
ONLY_FOR_THE_BUILDER = (
    *("rattler-build", "ca-certificates", "libcxx", "libstdcxx", "openssl", "patchelf"),
    *("bubblewrap", "libcap"),
)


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


@pytest.mark.parametrize("host", [TARGETS["linux-aarch64"], TARGETS["osx-arm64"]], ids=lambda host: host.name)
@pytest.mark.parametrize("is_installed", [False, True], ids=["checkout", "installed"])
def test_a_lock_with_no_builder_gains_it_and_keeps_the_rest(tmp_path, monkeypatch, host, is_installed):
    copy = projects.copy(tmp_path / "project")
    copy = replace(copy, cache=tmp_path / "cache")
    tools = toolchains.tools(copy.pins, host)
    path = locks.path_of(copy, tools)
    whole = locks.read(path)
    specs = tuple(spec for spec in whole.specs if "~=" not in spec)
    kept = tuple(package for package in whole.package if package.identity[0] not in ONLY_FOR_THE_BUILDER)
    path.write_text(locks.dump(shipped := replace(whole, specs=specs, package=kept)))
    # A channel of stand-ins for what is pinned by version, with none of what the lock holds.
    entries = {
        f"{name}-{version}-0.conda": {"name": name, "version": version, "build": "0", "build_number": 0}
        | {"subdir": host.name, "sha256": "0" * 64, "size": 1, "depends": []}
        for name, _, version in (spec.partition(" ~=") for spec in tools.specs if spec not in shipped.specs)
    }
    for subdir, packages in ((host.name, entries), ("noarch", {})):
        (index := tmp_path / "mirror/conda-forge" / subdir).mkdir(parents=True)
        (index / "repodata.json").write_text(json.dumps({"packages.conda": packages}))
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", (tmp_path / "mirror").as_uri())
    if is_installed:
        monkeypatch.setattr(locks, "BUNDLED", copy.root)
    locks.load(copy, tools)
    new = locks.read(locks.path_of(copy, tools))
    assert locks.is_complete(copy, tools)
    assert {package.download.name for package in set(new.package) ^ set(shipped.package)} == set(entries)
    assert locks.read(path) == (shipped if is_installed else new)
