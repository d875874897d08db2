"""A published site, as each installer sees it over HTTP. Our packages are stand-ins; PyTorch's metadata is real."""

import re
import shutil
import sys

import pytest

from tests.fixtures import small_builds
from tests.fixtures.audit_packages import PINS
from tests.forge.integration.installers import (
    CONDA_INSTALLERS,
    MANUAL,
    PYTHON_INSTALLERS,
    Conda,
    Venv,
    manual_file,
    output,
)
from tools.stand_ins.web_host import serving
from triton_forge.cli import main
from triton_forge.inputs import tables
from triton_forge.steps.targets import host_target

pytestmark = pytest.mark.skipif(host_target().name != "linux-64", reason="the stand-in packages are for linux-64")
ROWS = re.findall(r"^\| (3\.\d+) \| ([\d., ]+) \| .* \| (.*) \| `--triton \1` \| `(.*)` \|$", MANUAL, re.M)
PAIRS = {line: (torch.split(", ")[-1], spec) for line, torch, _, spec in ROWS}


@pytest.fixture(params=["in the site", "as assets"])
def release(request, tmp_path):
    """Publishes one more build, and gives the site's URL."""
    root = tmp_path / "www"
    root.mkdir()

    def add(build, version="3.8.0"):
        project = small_builds.triton(tmp_path / f"{version}-{build}", build, version=version)
        hosted = [f"--assets={root}/assets", f"--assets-url={url}/download"] if request.param == "as assets" else []
        assert main(["publish", f"--project={project.root}", f"--out={root}/site", *hosted]) == 0
        shutil.rmtree(project.root)
        return f"{url}/site"

    with serving(root) as url:
        yield add


@pytest.mark.parametrize("installer", PYTHON_INSTALLERS)
def test_pip_and_uv_install_upgrade_and_go_back(installer, release, tmp_path):
    venv, index = Venv.create(installer, tmp_path / "venv"), f"--index-url={release(1)}/simple"
    venv.run("install", index, "triton==3.8.0+forge.1")
    assert venv.says("import triton") == "3.8.0 build 1"
    release(2)
    release(2, "3.9.0")
    venv.run("install", index, "--upgrade", "triton==3.8.*")
    assert venv.says("import triton") == "3.8.0 build 2"
    venv.run("install", index, "triton==3.8.0+forge.1")
    assert venv.says("import triton") == "3.8.0 build 1"


@pytest.mark.parametrize("release", ["as assets"], indirect=True)
@pytest.mark.parametrize("installer", PYTHON_INSTALLERS)
def test_pip_and_uv_refuse_a_file_that_the_server_has_changed(installer, release, tmp_path):
    index = f"--index-url={release(1)}/simple"
    other = small_builds.triton(tmp_path / "other", 1, text="!")
    shutil.copy(next(other.wheels.iterdir()), next(tmp_path.glob("www/*/wheels")))
    said = Venv.create(installer, tmp_path / "venv").run("install", index, "triton==3.8.0+forge.1", status=1)
    assert "hash" in said.lower()


@pytest.mark.parametrize("installer", CONDA_INSTALLERS)
def test_conda_installers_install_and_upgrade(installer, release, tool_env, tmp_path):
    conda, site = Conda(tool_env("test-installers") / "bin" / installer, tmp_path / "conda"), release(1)
    conda.install([site], "triton=3.8")
    assert "3.8.0 build 1" in (conda.prefix / "share/triton.txt").read_text()
    release(2)
    conda.upgrade(site, "triton")
    assert "3.8.0 build 2" in (conda.prefix / "share/triton.txt").read_text()


@pytest.fixture(scope="module")
def every_line(tmp_path_factory):
    """A site with each line for Python 3.12 on both Linux targets, but for 3.9 on Arm."""
    root = tmp_path_factory.mktemp("every line")
    project = small_builds.project(root / "project", PINS.forge.build)
    for version in (line.triton.version for line in PINS.every_line()):
        metadata = f"lib/python3.12/site-packages/triton-{version}.dist-info/METADATA"
        small_builds.conda(project, {metadata: b""}, version=version, depends=["python 3.12.*"])
        for machine in ["x86_64"] if version.startswith("3.9") else ["x86_64", "aarch64"]:
            small_builds.wheel(project, {}, version=version, tag=f"cp312-cp312-manylinux_2_28_{machine}")
    assert main(["publish", f"--project={project.root}", f"--out={root}/site"]) == 0
    with serving(root / "site") as url:
        yield url


def test_the_manuals_table_is_that_of_the_pins():
    assert list(PAIRS) == list(PINS.lines)
    for name, torches, pythons, spec in ROWS:
        line = PINS.for_line(name)
        assert {PINS.for_pytorch(torch).line for torch in torches.split(", ")} == {name}
        ordinary = [python for python in line.forge.pythons if not python.endswith("t")]
        assert pythons.split(", ") == [f"{ordinary[0]} to {ordinary[-1]}", *line.forge.pythons[len(ordinary) :]]
        assert spec == f"triton=={line.triton.version}+forge.{line.forge.build}"
    assert set(re.findall(r"\+forge\.(\d+)", MANUAL)) == {str(PINS.forge.build)}


on_312 = pytest.mark.skipif(sys.version_info[:2] != (3, 12), reason="the stand-in wheels are for Python 3.12")


@on_312
@pytest.mark.parametrize("line", PAIRS)
@pytest.mark.parametrize("installer", [pytest.param("pip", marks=pytest.mark.slow), "uv"])
def test_installing_the_lines_pytorch_leaves_our_triton_in_place(installer, line, every_line, tmp_path):
    (torch, ours), venv = PAIRS[line], Venv.create(installer, tmp_path / "venv")
    venv.run("install", f"--index-url={every_line}/simple", ours)
    metadata_only = ["--use-feature=fast-deps"] if installer == "pip" else []
    said = venv.run("install", "--dry-run", *metadata_only, f"torch=={torch}.*", status=None)
    if "(constraint) torch" in said:
        pytest.skip(f"this host's pip settings forbid torch {torch}")
    plan = said.partition("Would install")[2]
    assert f"torch-{torch}" in plan.replace("==", "-"), said
    assert "triton" not in plan


@on_312
def test_the_manuals_uv_lock_holds_ours_for_both_machines_or_fails(every_line, tmp_path):
    def lock(text, status):
        (tmp_path / "pyproject.toml").write_text(text)
        return output(sys.executable, "-m", "uv", "lock", "--python", sys.executable, cwd=tmp_path, status=status)

    lock(manual_file("pyproject.toml", every_line), 0)
    (triton,) = [one for one in tables.read(tmp_path / "uv.lock")["package"] if one["name"] == "triton"]
    assert f"triton=={triton['version']}" == PAIRS["3.8"][1]
    assert [wheel["hash"][:7] for wheel in triton["wheels"]] == ["sha256:"] * 2
    said = lock(manual_file("pyproject.toml", every_line).replace("2.14.1", "2.16.0"), 1)
    assert "platform_machine != 'x86_64'" in said


@pytest.mark.slow
def test_the_manuals_pixi_project_locks_one_triton_beside_pytorchs_wheel(every_line, tool_env, tmp_path):
    pixi = Conda(tool_env("test-installers") / "bin/pixi", tmp_path)
    pixi.write_manifest(manual_file("pixi.toml", every_line))
    pixi.run("lock")
    locked = set(re.findall(r"- (conda|pypi): \S*/(triton|torch)-\d", (tmp_path / "pixi.lock").read_text()))
    assert locked == {("conda", "triton"), ("pypi", "torch")}
