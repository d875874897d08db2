"""The recipes as a packager uses them: with a bare builder, and no triton-forge."""

import hashlib
import json
import os
import subprocess
from dataclasses import replace

import pytest

from tests import projects
from triton_forge.inputs.project import Project
from triton_forge.plan import wheel as plan
from triton_forge.plan.job import recipe_of
from triton_forge.plan.options import PACKAGES, Options
from triton_forge.run.locked_channel import locked_channel
from triton_forge.steps import archives
from triton_forge.steps.targets import TARGETS, host_target

ROOT = Project.find().root
SMALL = ("triton-msl", "triton-mps")


@pytest.fixture(scope="module")
def rattler_build(tool_env):
    return tool_env("tools") / "bin/rattler-build"


def rendered(rattler_build, directory, *words):
    command = [rattler_build, "build", "--render-only", *words]
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [output["recipe"] for output in json.loads(done.stdout)]


def payloads(channel):
    def members(package):
        return {
            member.name: hashlib.sha256(member.content.read()).hexdigest()
            for member in archives.members(package)
            if not member.name.startswith("info/")
        }

    return {(path.parent.name, path.name.partition("_forge_")[0]): members(path) for path in channel.glob("*/*.conda")}


@pytest.mark.parametrize("package", PACKAGES)
def test_a_recipe_renders_as_it_stands_with_sources_and_tests(rattler_build, forge, package):
    for target in TARGETS.values():
        words = ["-r", recipe_of(package), "-m", "recipe/variants.yaml", "--target-platform", target.name]
        recipes = [each for each in rendered(rattler_build, ROOT, *words) if each["package"]["name"] == package]
        planned = plan.jobs(forge, Options(target, host_target(), forge.pins.forge.pythons))
        labels = {recipe["build"]["string"].partition("_forge_")[0] for recipe in recipes}
        if package not in ("triton-llvm", "triton-msl"):  # these can be asked for where no default build has them
            assert labels == {job.label for job in planned if job.package == package}
        assert all(recipe["source"] and recipe["tests"] for recipe in recipes)


def test_one_variants_file_serves_every_line_target_and_python(rattler_build, forge, tmp_path):
    builds = [
        Options(target, host_target(), pins.forge.pythons, line=pins.line, test=False)
        for target in TARGETS.values()
        for pins in forge.pins.every_line()
        if target.is_linux or pins.triton.apple
    ]
    (tmp_path / "variants.yaml").write_text(plan.variants_of(forge, builds))
    for target in TARGETS.values():
        jobs = plan.joined(forge, [each for each in builds if each.target == target])
        words = [word for recipe in {recipe_of(job.package) for job in jobs} for word in ("-r", ROOT / recipe)]
        recipes = rendered(rattler_build, tmp_path, *words, "-m", "variants.yaml", "--target-platform", target.name)
        found = [(*each["package"].values(), each["build"]["string"].partition("_forge_")[0]) for each in recipes]
        assert sorted(found) == sorted((job.package, job.version, job.label) for job in jobs)


@pytest.mark.parametrize(
    ("only", "builders"),
    [
        (SMALL, ("rattler-build", "conda-build")),
        pytest.param((), ("rattler-build",), marks=pytest.mark.slow, id="all of the portable origin"),
    ],
)
def test_bare_builders_make_our_payloads_from_an_exported_feedstock(forge, python, tool_env, tmp_path, only, builders):
    flags = ["--python", python, *([f"--only={name}" for name in only] or ["--origin=portable"])]
    ours = replace(forge, dist=tmp_path / "ours")
    projects.run(ours, "build", *flags, "--no-test")
    projects.run(ours, "render", *flags, "--out", tmp_path / "feedstock")
    # The locked packages stand in for conda-forge, which moves on.
    jobs = plan.jobs(forge, Options(host_target(), host_target(), (python,), only=only, portable=not only))
    environments = dict.fromkeys(plan.environments(forge, Options(host_target(), host_target(), ()), jobs), "")
    locked_channel(replace(jobs[0], environments=environments, tested_with=()), forge, tmp_path / "channel")
    for builder in builders:
        prefix, output = tool_env("tools" if builder == "rattler-build" else builder), tmp_path / builder
        words = ["build", "--recipe-dir", ".", "--output-dir", output]
        if builder == "conda-build":
            words = [*sorted(tmp_path.glob("feedstock/recipe/*")), "--output-folder", output, "--package-format=2"]
        command = [prefix / "bin" / builder, *words, "-m", "variants.yaml", "-c", (tmp_path / "channel").as_uri()]
        bare = {"HOME": str(tmp_path), "PATH": os.defpath, "RATTLER_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run(command, cwd=tmp_path / "feedstock", env=bare, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-4000:]
        assert done.stderr.count("all tests passed") == len(jobs)
        assert payloads(output) == payloads(ours.channel)


def test_an_export_overwrites_nothing(forge, tmp_path):
    (tmp_path / "mine").write_text("mine")
    assert "not an empty directory" in projects.run(forge, "render", "--out", tmp_path, status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_a_package_carries_its_recipe_and_the_date_of_the_pins(forge, tmp_path):
    ours = replace(forge, dist=tmp_path)
    projects.run(ours, "build", "--only=triton-mps")
    (package,) = ours.channel.glob("*/*.conda")
    info = {member.name: member.content.read() for member in archives.members(package)}
    assert info["info/recipe/recipe.yaml"] == (ROOT / "recipe/triton-mps/recipe.yaml").read_bytes()
    assert json.loads(info["info/index.json"])["timestamp"] == forge.pins.forge.epoch * 1000


@pytest.mark.slow
def test_rattler_build_runs_the_tests_of_a_finished_package(forge, python, dist, rattler_build, tmp_path):
    (job,) = [
        job for job in plan.jobs(forge, Options(host_target(), host_target(), (python,))) if job.package == "triton"
    ]
    locked_channel(job, forge, tmp_path / "channel")
    command = [rattler_build, "test", "--package-file", forge.channel / job.subdir / job.file_name]
    done = subprocess.run(
        [*command, "-c", (tmp_path / "channel").as_uri()], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-4000:]
    assert "pip check passed" in done.stderr
