"""What each line of Triton must pass beyond its launch tests: against its official wheel, on Arm, and with its PyTorch.

Too long for `test-slow`, and PyTorch with CUDA is gigabytes, so only `pixi run test-line` names this file.
"""

import json
import subprocess
import sys

import pytest

from tests import projects
from tests.overlay.integration.launch_hosts import LINE, PINS
from triton_forge.check import smoke
from triton_forge.run import environments
from triton_forge.steps.targets import TARGETS, host_target

pytest_plugins = ["tests.overlay.integration.launch_hosts"]

OURS = PINS.for_line(LINE)
INSTALLED = "from importlib.metadata import version; print(version('triton'))"
on_each_target = pytest.mark.parametrize("target", [name for name, target in TARGETS.items() if target.is_linux])


@on_each_target
def test_every_cubin_equals_the_official_wheels(forge, python, install_official, target):
    """The official wheel runs natively, also against our packages for another machine."""
    only = [f"--only={name}" for name in ("triton", "triton-cuda-tools", "triton-smoke")]
    projects.run(forge, "build", "--triton", LINE, "--target", target, "--python", python, *only)
    machine, digests = smoke.machine(forge, TARGETS[target], host_target()), ("-m", "triton_smoke.cuda.digests")
    command = machine.command(smoke.install(forge, TARGETS[target], python, "cuda", LINE) / "bin/python", *digests)
    ours = json.loads(subprocess.check_output(command, env=machine.environment))
    official = json.loads(subprocess.check_output([install_official(LINE), *digests], env={}))
    assert ours == official and "matmul_fp16.sm_121.cubin" in ours


@on_each_target
def test_the_smoke_tests_pass(forge, python, target):
    flags = ["--build", "--backend", "cuda", "--triton", LINE, "--target", target, "--python", python]
    printed = projects.run(forge, "test", *flags).stdout
    assert f"Triton {OURS.triton.version}" in printed and " 0 failed, 0 skipped" in printed


def test_its_pytorch_leaves_it_in_place_and_inductor_compiles_with_it(forge, python, install, new_host, tmp_path):
    install(LINE)
    base = environments.installed(forge, host_target(), python, ["uv"])
    ours, torch = f"triton=={OURS.triton.version}+forge.{PINS.forge.build}", f"torch{OURS.cuda_pytorch}"
    uv = [base / "bin/uv", "pip", "install", "--python", tmp_path / "bin/python"]
    subprocess.run([base / "bin/python", "-m", "venv", "--without-pip", tmp_path], check=True)
    subprocess.run([*uv, "--no-index", "--find-links", forge.wheels, ours], check=True)
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "bin/python", "install"]
    planned = json.loads(subprocess.check_output([*pip, "--dry-run", "--quiet", "--report=-", torch]))["install"]
    assert "triton" not in {item["metadata"]["name"] for item in planned}
    subprocess.run([*uv, torch, "numpy"], check=True)

    host = new_host(tmp_path / "bin/python")
    env = {"USER": "user", "PYTHONPYCACHEPREFIX": None, "CUDA_VISIBLE_DEVICES": ""}
    assert f"triton=={host.output('-c', INSTALLED, env=env)}" == ours
    summary = json.loads(host.output("/tmp/scripts/inductor.py", env=env).splitlines()[-1])
    assert summary["torch"].partition("+")[0] in OURS.cuda_pytorch
    assert summary["key"].startswith(OURS.triton.version)
    assert "@triton.jit" in summary["code"] and ".target sm_90" in summary["ptx"]
