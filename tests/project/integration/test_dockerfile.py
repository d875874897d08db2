"""The commands of docs/nvidia.md and the instructions of the Dockerfile, with bubblewrap standing in for Docker."""

import json
import os
import re
import shlex
import shutil
import string
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.overlay.integration.launch_hosts import SCRIPTS
from tools.stand_ins import stub_driver
from triton_forge.steps.files import link_or_copy

MAIN = """
import runpy, sys
sys.argv[1:] = ["--autotune"]
runpy.run_path("launch.py")
"""


@dataclass
class Image:
    """All that the Dockerfile writes is under /srv. The rest is the host's, and cannot be written."""

    bwrap: Path
    srv: Path
    variables: dict = field(default_factory=lambda: {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"})
    directory: str = "/"
    command: list = field(default_factory=list)
    is_root: bool = True

    def run(self, words, mounts=(), **variables):
        inside = ["--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/mnt", "--unshare-net"]
        inside += ["--bind" if self.is_root else "--ro-bind", self.srv, "/srv", *mounts, "--chdir", self.directory]
        environment = self.variables | variables | {"HOME": "/tmp" if self.is_root else "/nonexistent"}
        done = subprocess.run([self.bwrap, *inside, *words], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def follow(self, instruction, context):
        """Any instruction or option that it does not know fails the test."""
        match shlex.split(string.Template(instruction).substitute(self.variables)):
            case ["ARG" | "ENV", *settings]:
                self.variables |= dict(setting.split("=", 1) for setting in settings)
            case ["WORKDIR", directory]:
                self.directory = directory
                self.outside().mkdir(parents=True)
            case ["COPY", name, "."] if (context / name).is_dir():
                shutil.copytree(context / name, self.outside(), dirs_exist_ok=True)
            case ["COPY", name, "."]:
                shutil.copy(context / name, self.outside())
            case ["RUN", option, *words] if option.startswith("--"):
                source, target = re.fullmatch("--mount=type=bind,source=(.*),target=(.*)", option).groups()
                self.run(words, ["--ro-bind", context / source, target])
            case ["RUN", *words]:
                self.run(words)
            case ["CMD", *_]:
                self.command = json.loads(instruction.removeprefix("CMD"))
            case ["USER", "nobody"]:
                self.is_root = False
            case _:
                pytest.fail(f"this stand-in for Docker cannot follow: {instruction}")

    def outside(self):
        return self.srv / Path(self.directory).relative_to("/srv")


def test_the_image_launches_its_kernels_without_compiling_or_timing(forge, dist, python, bwrap, tmp_path):
    if python != "{}.{}".format(*sys.version_info):
        pytest.skip(f"the host's Python stands in for the base image's, which is {python}")
    context, driver = tmp_path / "context", stub_driver.build(tmp_path / "driver").parent
    shutil.copytree(forge.wheels, context / "wheels", copy_function=lambda *paths: link_or_copy(*map(Path, paths)))
    (context / "requirements.txt").write_text("")
    (context / "app").mkdir()
    (context / "app/main.py").write_text(MAIN)
    shutil.copy(SCRIPTS / "launch.py", context / "app")
    shutil.copytree(forge.root / "src/triton_smoke", context / "app/triton_smoke")
    text = re.sub(r"(?m)^#.*\n", "", (forge.root / "docker/Dockerfile").read_text())
    _, cold, last = re.split(rf"(?m)^FROM (?:python:{python}-slim AS cold|cold)$", text)
    image, runs = Image(bwrap, tmp_path / "srv"), []
    image.srv.mkdir()
    for command in re.findall(r"(?m)^docker (.*)", (forge.root / "docs/nvidia.md").read_text()):
        gpu = ["--ro-bind", driver, "/tmp/driver"]
        match shlex.split(command):
            case ["build", *options, "."]:  # Docker takes the first stage from its cache the second time
                for instruction in filter(None, (cold if options[:2] == ["--target", "cold"] else last).splitlines()):
                    image.follow(instruction, context)
            case ["run", "--rm", "--gpus", "all", "-v", "$PWD:/mnt", "app:cold", *words]:
                runs.append(image.run(words, [*gpu, "--bind", context, "/mnt"], LD_LIBRARY_PATH="/tmp/driver"))
            case ["run", "--rm", "--gpus", "all", "app"]:
                runs.append(image.run(image.command, gpu, LD_LIBRARY_PATH="/tmp/driver"))
            case _:
                pytest.fail(f"this stand-in for Docker cannot run: {command}")
    first, second = (json.JSONDecoder().raw_decode(said)[0] for said in runs)
    assert (first["compiled"], first["timed"]) == (2, 2)
    assert (second["compiled"], second["timed"], second["launches"], second["programs"]) == (0, 0, 1, [])
