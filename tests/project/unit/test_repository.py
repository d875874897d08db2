"""Rules for the repository itself."""

import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import yaml
from packaging.utils import canonicalize_name

from triton_forge.inputs import tables
from triton_forge.inputs.project import Project
from triton_forge.plan import job_builder
from triton_forge.steps import files
from triton_forge.steps.files import write_text

ROOT = Project.find().root


@pytest.mark.parametrize(
    ("step", "modules"),
    [
        ("finish", job_builder.FINISH_MODULES),
        ("portable", job_builder.FINISH_MODULES),
        ("compile", job_builder.ORIGIN_MODULES),
    ],
)
def test_a_step_inside_a_recipe_runs_on_its_own_copy_and_the_standard_library(tmp_path, step, modules):
    for name, path in job_builder.tooling(modules).items():
        files.link_or_copy(path, tmp_path / name)
    command = [sys.executable, "-S", "-m", f"triton_forge.steps.{step}", "--help"]
    assert "usage:" in subprocess.check_output(command, cwd=tmp_path / "src", env={}, text=True)


@pytest.mark.parametrize("package", ["triton-apple", "triton-smoke"])
def test_a_recipe_has_the_dependencies_of_its_wheel(package):
    wheel = tables.read(ROOT / "src" / package.replace("-", "_") / "pyproject.toml")["project"]
    recipe = yaml.safe_load((ROOT / "recipe" / package / "recipe.yaml").read_text())

    def comparable(spec):  # the version of a sibling is a variable of the recipe
        return re.sub(r"^(triton-[a-z]+).*|;.*| ", r"\1", spec)

    assert set(map(comparable, recipe["requirements"]["run"][1:])) == set(map(comparable, wheel["dependencies"]))


def test_pixi_has_an_environment_for_each_python():
    environments = tables.read(ROOT / "pixi.toml")["environments"]
    assert set(environments) == {"default", *map(job_builder.python_label, Project.find().pins.all_pythons)}


def test_pixi_pins_every_library_of_the_tooling_with_no_cut_off_date():
    manifest = tables.read(ROOT / "pixi.toml")
    if not Path(sys.prefix).is_relative_to(ROOT / ".pixi"):
        pytest.skip("this Python is not one of the checkout's pixi environments")
    pinned = {*manifest["pypi-dependencies"], *manifest["feature"]["lint"]["pypi-dependencies"], "pydantic-core"}
    pinned |= set(manifest["pypi-options"]["dependency-overrides"])
    from_index = [each for each in metadata.distributions() if "uv" in (each.read_text("INSTALLER") or "")]
    assert from_index and {canonicalize_name(each.name) for each in from_index} <= pinned
    assert "exclude-newer" not in manifest["workspace"]


@pytest.mark.parametrize(
    ("on_path", "is_installed", "chosen"), [(None, True, "yours"), ("99.0", True, "ours"), ("99.0", False, "yours")]
)
def test_pixiw_takes_another_pixi_only_if_the_pinned_one_is_out_of_reach(
    forge, tmp_path, on_path, is_installed, chosen
):
    pinned = forge.pins.bootstrap["pixi"]
    for name in ("pixiw", "pins.toml"):
        shutil.copy(ROOT / name, tmp_path)
    programs = {"yours": tmp_path / "bin/pixi", "ours": tmp_path / f".pixiw/{pinned}/bin/pixi"}
    for owner in programs if is_installed else ["yours"]:
        write_text(programs[owner], f"#!/bin/sh\necho {owner} {on_path or pinned}\n")
        programs[owner].chmod(0o755)
    (tmp_path / (f".pixiw/{pinned}/.whole" if is_installed else ".pixiw")).touch()  # a file blocks the installing
    command = [sys.executable, tmp_path / "pixiw", "info"]
    assert subprocess.check_output(command, env={"PATH": str(tmp_path / "bin")}, text=True).split()[0] == chosen
