"""The commands that the README and the manual print."""

import os
import re
import shlex
import subprocess

import pytest

from triton_forge import cli
from triton_forge.inputs import tables
from triton_forge.inputs.project import Project
from triton_forge.steps.targets import host_target

ROOT = Project.find().root
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def forge_commands(page):
    """The arguments of each `pixi run` that ends up in triton-forge."""
    tasks = {name: task["cmd"] for name, task in tables.read(ROOT / "pixi.toml")["tasks"].items()}
    for task, rest in re.findall(r"pixiw? run (\w[\w-]*)([^`|#&\n]*)", page.read_text()):
        program, *words = shlex.split(f"{tasks.get(task, task)} {rest}")
        if program == "triton-forge" and words and not words[0].isupper() and "[" not in rest:  # no synopsis
            yield words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_of_a_page_is_one_that_the_tool_takes(page):
    for words in forge_commands(page):
        assert cli.parse(words).run


def test_each_build_of_the_readme_can_be_planned(tmp_path):
    builds = [words for words in forge_commands(PAGES[0]) if words[0] == "build"]
    assert builds
    for words in builds:
        assert cli.main([*words, "--dry-run", "--dist", str(tmp_path)]) == 0


@pytest.mark.slow
@pytest.mark.skipif(not host_target().is_linux, reason="the README starts with Linux")
def test_the_readmes_first_commands_give_a_triton_that_passes(tool_env, tmp_path):
    script = re.findall(r"```sh\n(.*?)```", PAGES[0].read_text(), re.DOTALL)[0]
    settings = {"CONDA_ENVS_PATH": str(tmp_path / "envs"), "CONDA_PKGS_DIRS": str(tmp_path / "packages")}
    settings |= {"CONDA_REGISTER_ENVS": "false", "PATH": f"{tool_env('test-installers')}/condabin:{os.environ['PATH']}"}
    subprocess.run(["bash", "-euc", script], cwd=ROOT, env=os.environ | settings, check=True)
    (smoke,) = tmp_path.glob("envs/*/bin/triton-smoke")
    assert " 0 failed" in subprocess.check_output([smoke], env={}, cwd="/", text=True)
