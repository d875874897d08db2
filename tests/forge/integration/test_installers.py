"""The real channel and wheels, and the tools themselves, installed the ways that users install them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest
import rattler

from tests import projects
from tests.fixtures import small_builds
from tests.forge.integration.installers import MANUAL, SITE, Conda, Venv, manual_file, output
from tools.stand_ins.web_host import serving
from triton_forge.channel import dist as dist_files
from triton_forge.channel import receipts
from triton_forge.check import smoke
from triton_forge.cli import main
from triton_forge.inputs import conda_forge, project_files, toolchains
from triton_forge.plan import wheel as plan
from triton_forge.plan.options import Options
from triton_forge.run import environments
from triton_forge.steps import files
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.finish.parts import is_nvidias, parts_of
from triton_forge.steps.targets import host_target

VERSION = "import importlib.metadata, triton; print(importlib.metadata.version('triton'))"


@pytest.fixture(scope="module")
def public_site(forge, dist, python, tmp_path_factory):
    """The URL of a site with the public variant. What that shares with the plain build is not built again."""
    root = tmp_path_factory.mktemp("public")
    project = replace(forge, dist=root / "dist")
    only = ("triton", "triton-smoke")
    for job in plan.jobs(forge, Options(host_target(), host_target(), (python,), only=only, public=True)):
        if outputs := dist_files.outputs(forge, job):
            for path in (*outputs, receipts.path_of(dist, job)):
                files.link_or_copy(path, project.dist / path.relative_to(dist))
    assert (
        main(
            ["build", "--public", *(f"--only={name}" for name in only), f"--python={python}", f"--dist={project.dist}"]
        )
        == 0
    )
    assert main(["publish", f"--dist={project.dist}", f"--out={root}/site"]) == 0
    with serving(root / "site") as url:
        yield url


def install_as_the_manual_says(installer, site, tools, directory):
    if installer == "pixi":
        pixi = Conda(tools / "pixi", directory)
        pixi.write_manifest(manual_file("pixi.toml", site).partition("[pypi-dependencies]")[0] + 'triton-smoke = "*"')
        pixi.run("install")
        return pixi.prefix
    (command,) = re.findall(rf"^\| {installer} \| `{installer} (.*)` \|$", MANUAL, re.MULTILINE)
    words = shlex.split(command.replace(SITE, site).removeprefix("pip "))
    runner = Venv.create(installer, directory) if installer in ("pip", "uv") else Conda(tools / installer, directory)
    runner.run(*words)
    return runner.prefix


@pytest.mark.slow
@pytest.mark.parametrize("installer", ["conda", "micromamba", "pixi", "pip", "uv"])
def test_one_command_gives_a_triton_that_passes_from_the_public_site(installer, forge, public_site, tool_env, tmp_path):
    prefix = install_as_the_manual_says(installer, public_site, tool_env("test-installers") / "bin", tmp_path / "env")
    assert output(prefix / "bin/python", "-c", VERSION, env={}).strip().endswith(f"+forge.{forge.pins.forge.build}")
    said = output(prefix / "bin/triton-smoke", env={}, cwd="/")
    assert " 0 failed" in said
    theirs = "nvidia/cuda_nvcc" if installer in ("pip", "uv") else prefix.name
    assert re.search(rf"ptxas [\d.]+ at .*/{theirs}/bin/ptxas", said)


def test_the_plain_build_is_refused_for_a_public_site(forge, dist, tmp_path, capsys):
    (wheel,) = forge.wheels.glob(
        f"triton_disasm-{forge.pins.triton.version}+forge.{forge.pins.forge.build}-*{host_target().machine}.whl"
    )
    assert main(["audit", "--public", str(wheel)]) == 1
    assert "nvdisasm [restricted]" in capsys.readouterr().out


def test_the_test_command_takes_the_line_and_origin_that_were_asked_for(tmp_path):
    project, target = small_builds.project(tmp_path / "project", 2), host_target()
    for version, label in [("3.8.0", "py312_native"), ("3.9.0", "py312_native"), ("3.8.0", "any_portable")]:
        small_builds.conda(project, {}, version=version, subdir=target.name, label=label)

    def chosen(*asked):
        return smoke.built(project, target, "3.12", *asked).spec.partition("_forge")[0]

    assert chosen() == chosen("3.8", "wheel") == "triton ==3.8.0 py312_native"
    assert (chosen("3.9"), chosen("3.8", "portable")) == (
        "triton ==3.9.0 py312_native",
        "triton ==3.8.0 any_portable",
    )
    for asked in [("3.7",), ("3.9", "portable"), ("3.8", "source")]:
        with pytest.raises(ForgeError, match=f"has no triton for Python 3.12 .* of version {asked[0]}"):
            chosen(*asked)


def test_the_index_names_exactly_the_files_that_are_there(forge, dist):
    with files.locked(dist / ".lock"):
        for subdir in (forge.channel / host_target().name, forge.channel / "noarch"):
            index = json.loads((subdir / "repodata.json").read_text())["packages.conda"]
            assert {name: entry["sha256"] for name, entry in index.items()} == {
                path.name: files.sha256_of(path) for path in subdir.glob("*.conda")
            }


def test_no_file_of_the_official_wheel_is_lost_and_nvidias_are_unchanged(forge, dist, official_wheel):
    def checksums(wheel, top):
        with zipfile.ZipFile(wheel) as archive:
            inside = [one for one in archive.infolist() if one.filename.startswith(f"{top}/") and not one.is_dir()]
        return {f"triton{one.filename.removeprefix(top)}": one.CRC for one in inside}

    official, ours, version = checksums(official_wheel, "triton"), {}, forge.pins.triton.version
    python, abi, platform = official_wheel.name.split("-")[2:]
    for part in parts_of(forge.pins.line).values():
        tag = "py3-none" if part.any_python else f"{python}-{abi}"
        name = f"{part.name.replace('-', '_')}-{version}+forge.{forge.pins.forge.build}-{tag}-{platform}"
        ours |= checksums(forge.wheels / name, part.directory(version))
    assert set(official) <= set(ours)
    nvidias = list(filter(is_nvidias, official))
    assert nvidias and [ours[name] for name in nvidias] == [official[name] for name in nvidias]


def test_a_driver_too_old_for_the_ptxas_does_not_solve(forge, dist, monkeypatch):
    usual = conda_forge.virtual_packages(host_target(), forge.pins)

    def solve(cuda):
        driver = rattler.GenericVirtualPackage(
            rattler.PackageName("__cuda"), rattler.Version(cuda), rattler.BuildString("0")
        )
        monkeypatch.setattr(conda_forge, "virtual_packages", lambda *_: [*usual, driver])
        return conda_forge.solve(["triton * *_native_*"], host_target(), forge.pins, forge.cache, [forge.channel])

    assert solve("12.0")
    with pytest.raises(conda_forge.Unsolvable, match="__cuda"):
        solve("11.4")


def test_the_extras_work_once_installed(forge, dist, python):
    specs = [
        smoke.built(forge, host_target(), python).spec,
        f"triton-proton {forge.pins.line}.*",
        f"triton-disasm {forge.pins.line}.*",
    ]
    prefix = environments.installed(forge, host_target(), python, specs)
    assert "proton [options] script.py" in output(prefix / "bin/proton", "--help", env={})
    asked = output(prefix / "bin/python", "-c", "import triton; print(triton.knobs.nvidia.cuobjdump.version)", env={})
    assert forge.pins.cuda.tools["cuobjdump"].startswith(asked.strip())


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_the_tools_work_when_installed_outside_the_checkout(origin, forge, installed_python, tmp_path):
    checkout, site, elsewhere = tmp_path / "checkout", tmp_path / "site", tmp_path / "elsewhere"
    for name in {*project_files.PARTS, "src/triton_forge", "pyproject.toml", "hatch_build.py", "README.md"}:
        source = forge.root / name
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copytree(source, checkout / name, symlinks=True) if source.is_dir() else shutil.copy(source, checkout)
    if origin == "git":
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for words in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "all"]):
            output("git", *words, cwd=checkout)
        wanted = [f"git+{checkout.as_uri()}", f"git+{checkout.as_uri()}#subdirectory=src/triton_smoke"]
    else:
        for project in (checkout, checkout / "src/triton_smoke"):
            output(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path / "wheels", project)
        wanted = list(tmp_path.glob("wheels/*.whl"))
    output(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, *wanted)
    shutil.rmtree(checkout)
    elsewhere.mkdir()
    options = {"cwd": elsewhere, "env": os.environ | {"PYTHONPATH": str(site)}}
    output(sys.executable, site / "bin/triton-forge", "build", "--only=triton-smoke", "--no-test", **options)
    assert list(elsewhere.glob("dist/channel/noarch/triton-smoke-*.conda"))
    report = subprocess.run(
        [installed_python, site / "bin/triton-doctor", "--json", "--thorough"], capture_output=True, **options
    )
    assert forge.pins.triton.version in json.dumps(json.loads(report.stdout))


@pytest.mark.parametrize("target", ["osx-arm64", "linux-aarch64"])
def test_render_resolves_a_source_build_for_every_python(forge, target):
    recipes = json.loads(
        projects.run(forge, "render", "--target", target, "--origin=source", "--python=all", "--json").stdout
    )
    by_name = {name: [r for r in recipes if r["package"]["name"] == name] for name in ("triton", "triton-llvm")}
    assert [tuple(r["requirements"]["host"][:2]) for r in by_name["triton"]] == [
        toolchains.python(python, host_target()).specs for python in forge.pins.forge.pythons
    ]
    assert len(by_name["triton-llvm"]) == 1
    # rattler-build fills in a script only when it runs it.
    resolved = json.dumps([(r["package"], r["source"], r["build"]["string"], r["requirements"]) for r in recipes])
    assert "${{" not in resolved
    assert ("cuda" in resolved.lower()) == (target != "osx-arm64")
