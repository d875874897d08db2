"""The workflows, as far as they can be checked away from GitHub."""

import argparse
import importlib
import json
import os
import re
import shlex
import subprocess
import sys

import pytest
import yaml

from tests.fixtures import small_builds
from tests.fixtures.audit_packages import PINS, ROOT
from triton_forge.cli import main
from triton_forge.inputs import tables

PATHS = sorted((ROOT / ".github/workflows").glob("*.yml"))
WORKFLOWS = {path.stem: yaml.safe_load(path.read_text()) for path in PATHS}
JOBS = {f"{name}.{key}": job for name, flow in WORKFLOWS.items() for key, job in flow["jobs"].items() if "steps" in job}
# Stands in for gh: releases are directories. It notes how many commits the site's remote had at each call.
GH = """#!{python}
import json, pathlib, shutil, subprocess, sys
root, words = pathlib.Path(__file__).parents[1], [word for word in sys.argv[1:] if not word.startswith("-")]
commits = subprocess.check_output(["git", "-C", root / "remote", "rev-list", "--all", "--count"], text=True).strip()
print(*words[:3], commits, file=open(root / "calls", "a"))
match words:
    case ["release", "list"]: print(json.dumps([{{"tagName": path.name}} for path in root.glob("releases/*")]))
    case ["release", "create", tag]: (root / "releases" / tag).mkdir(parents=True)
    case ["release", "upload", tag, *files]: [shutil.copy(file, root / "releases" / tag) for file in files]
"""


@pytest.mark.parametrize("name", JOBS)
def test_a_job_only_calls_pixi_tasks_and_pinned_actions_within_limits(name):
    assert WORKFLOWS[name.partition(".")[0]]["permissions"] == {"contents": "read"}
    assert JOBS[name]["timeout-minutes"]
    for step in JOBS[name]["steps"]:
        # An expression inside a command would turn its text into code.
        assert re.fullmatch(r"\./pixiw run [^\n{]+|[\w/-]+@[0-9a-f]{40}", step.get("run") or step["uses"])


@pytest.mark.parametrize("name", JOBS)
def test_a_jobs_commands_take_the_flags_that_it_gives(name):
    manifest = tables.read(ROOT / "pixi.toml")
    tasks = manifest["tasks"] | manifest["feature"]["lint"]["tasks"] | {"prepare-runner": {"cmd": ""}}
    for step in (step for step in JOBS[name]["steps"] if "run" in step):
        line = step["run"].partition(" >> ")[0]
        for variable, value in JOBS[name].get("env", {}).items():
            line = line.replace(f"${variable}", value)
        task, *words = shlex.split(line)[2:]
        words = [*([task] if task == "triton-forge" else shlex.split(tasks[task]["cmd"])), *words]
        if words[:1] == ["triton-forge"]:
            parser = argparse.ArgumentParser(allow_abbrev=False)
            importlib.import_module(f"triton_forge.cli.{words[1].replace('-', '_')}").configure(parser)
            parser.parse_args(words[2:])


def test_linux_uploads_only_what_has_passed_the_public_audit():
    uploaders = 0
    for job in (job for job in JOBS.values() if not job["runs-on"].startswith("macos")):
        for before, step in zip(job["steps"], job["steps"][1:], strict=False):
            if step.get("uses", "").startswith(("actions/upload-artifact", "actions/cache")):
                if step["with"]["path"] == "locks":
                    continue
                assert before == {"run": "./pixiw run audit --public"} and "if" not in step
                uploaders += 1
    assert uploaders
    assert "--private" not in json.dumps(WORKFLOWS["release"]["jobs"])


def test_a_failing_mac_holds_back_its_own_packages_and_no_others():
    job = JOBS["release.publish"]
    assert set(re.findall(r"needs\.(\w+)", job["if"])) == set(job["needs"]) - {"macos"}
    assert job["if"].startswith("!cancelled()")
    downloads = {step["with"]["pattern"]: step.get("if") for step in job["steps"] if "pattern" in step.get("with", {})}
    assert downloads == {"dist-linux-*": None, "dist-osx-*": "needs.macos.result == 'success'"}


def test_the_matrix_has_a_row_for_each_line_python_and_target_that_can_be_built(capsys):
    def rows(*flags):
        assert main(["matrix", *flags]) == 0
        found = json.loads(dict(line.split("=") for line in capsys.readouterr().out.splitlines())["rows"])
        assert len({row["name"] for row in found}) == len(found)
        return {(row["triton"], row["python"], row["target"]) for row in found}

    every = rows("--triton=all", "--target=all")
    # The Mac's package of a line serves the newest Python too, for which upstream has no wheel of it.
    assert every == {("3.8", "3.15", "osx-arm64")} | {
        (line.line, python, target)
        for line in PINS.every_line()
        for python in line.forge.pythons
        for target in ["linux-64", "linux-aarch64", *["osx-arm64"] * line.triton.apple]
    }
    assert rows("--triton=all", "--target=osx-arm64", "--python=3.10") == {("3.8", "3.10", "osx-arm64")}


def test_the_upload_sends_packages_before_the_site_and_can_be_run_again(tmp_path):
    def git(*words):
        subprocess.run(["git", *words], cwd=tmp_path, check=True, capture_output=True)

    git("init", "--bare", "remote")
    git("clone", "remote", "site")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/gh").write_text(GH.format(python=sys.executable))
    (tmp_path / "bin/gh").chmod(0o755)
    project = small_builds.triton(tmp_path / "project", 1)
    flags = [f"--out={tmp_path}/site", f"--assets={tmp_path}/assets", "--assets-url=https://example.invalid"]
    assert main(["publish", f"--project={project.root}", *flags]) == 0
    command = [sys.executable, ROOT / ".github/release_upload.py", "site", "assets", "v1"]
    environment = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "PYTHONPATH": str(ROOT / "src")}
    for _ in range(2):
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    subprocess.run(["sha256sum", "-c", "v1/SHA256SUMS"], cwd=tmp_path / "releases", check=True)
    uploads = re.findall(r"release upload (\S+) (\d)", (tmp_path / "calls").read_text())
    assert uploads[:3] == [("linux-64", "0"), ("wheels", "0"), ("v1", "1")]
    assert uploads[-1] == ("v1", "1")


@pytest.mark.parametrize(("runner", "task"), [("macos-26", "test-mps"), ("ubuntu-24.04-arm", "test-cuda")])
def test_every_push_builds_from_a_fresh_clone_on_each_host_that_we_exist_for(runner, task):
    always = [job for job in JOBS.values() if job["runs-on"] == runner and not {"if", "needs"} & set(job)]
    assert any({"run": f"./pixiw run {task}"} in job["steps"] for job in always)
