"""The linux-aarch64 packages, under qemu on any other host."""

import json
import subprocess

import pytest

from tests import projects
from tests.overlay.integration.launch_hosts import SCRIPTS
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


def test_the_workers_allocator_is_sound(forge, arm_dist, python):
    machine, prefix = smoke.machine(forge, ARM, host_target()), smoke.install(forge, ARM, python, "cuda")
    library = prefix / f"lib/python{python}/site-packages/triton/_forge/lib/libheap.so"
    command = machine.command(prefix / "bin/python", SCRIPTS / "allocate.py", "usual")
    assert subprocess.check_output(command, env={**machine.environment, "LD_PRELOAD": library}) == b"true\n"


@pytest.mark.slow
def test_the_smoke_tests_pass(forge, arm_dist, python):
    assert " 0 failed, 0 skipped" in projects.run(forge, "test", "--target", ARM.name, "--python", python).stdout
