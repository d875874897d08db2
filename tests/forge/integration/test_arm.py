"""The linux-aarch64 packages, under qemu on any other host."""

import json
import subprocess

import pytest

from tests import projects
from triton_forge.check import smoke
from triton_forge.steps.targets import TARGETS, host_target

ARM = TARGETS["linux-aarch64"]


@pytest.mark.parametrize("kernels", [["softmax"], pytest.param([], marks=pytest.mark.slow)], ids=["softmax", "all"])
def test_cubins_equal_those_of_the_official_wheel(kernels, forge, arm_dist, python, official_python):
    machine = smoke.machine(forge, ARM, host_target())
    digests = ["-m", "triton_smoke.cuda.digests", *kernels]
    arm_python = smoke.install(forge, ARM, python, "cuda") / "bin/python"
    ours = json.loads(subprocess.check_output(machine.command(arm_python, *digests), env=machine.environment))
    assert "cubin" in json.dumps(ours)
    assert ours == json.loads(subprocess.check_output([official_python, *digests], env={}))


@pytest.mark.slow
def test_the_smoke_tests_pass(forge, arm_dist, python):
    assert " 0 failed, 0 skipped" in projects.run(forge, "test", "--target", ARM.name, "--python", python).stdout
