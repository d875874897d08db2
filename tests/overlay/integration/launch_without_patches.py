"""A pytest plugin under which each test that a patch names runs on a Triton without that patch."""

import shutil
import subprocess

import pytest

from tests.overlay.integration.launch_hosts import LINE, Host
from triton_forge.steps.finish import patches

_missed = set()  # patches without which a test has failed


def named_tests(project):
    series = patches.series(project / "patches/triton", line=LINE)
    return {test: patch for patch in series for test in patch.header["test"].split()}


def pytest_collection_modifyitems(items):
    def line(item):
        return item.callspec.params.get("triton_line", LINE) if hasattr(item, "callspec") else LINE

    items[:] = [item for item in items if line(item) == LINE]


def pytest_runtest_logreport(report):
    if report.when == "call" and report.failed:
        _missed.add(dict(report.user_properties)["patch"])


def reverted(patch, site, directory):
    """Mounts that show the files of `patch` as they would be without it."""
    present = [name for name in patch.files if (site / name).exists()]
    for name in present:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(site / name, directory / name)
    subprocess.run(
        ["patch", "--reverse", "-p1", "--fuzz=0", "--force"], input=patch.diff.encode(), cwd=directory, check=True
    )
    return [word for name in present for word in ("--ro-bind", directory / name, site / name)]


@pytest.fixture(autouse=True)
def without_its_patch(request, project, monkeypatch, tmp_path_factory):
    tests, name = named_tests(project), request.node.nodeid
    patch, run = tests.get(name) or tests[name.partition("[")[0]], Host.run
    if patch.name in _missed:
        pytest.skip("another case has failed without this patch")
    request.node.user_properties.append(("patch", patch.name))

    def run_without(host, *arguments, mounts=(), **options):
        if (host.triton / "forge.json").exists():
            mounts = [*reverted(patch, host.triton.parent, tmp_path_factory.mktemp("reverted")), *mounts]
        return run(host, *arguments, mounts=mounts, **options)

    monkeypatch.setattr(Host, "run", run_without)
