"""triton-doctor on real Tritons and the real ptxas."""

import json
import subprocess
import sys

import pytest

from tools.stand_ins import stub_driver
from triton_smoke.cuda.architectures import ARCHITECTURES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the CUDA checks run on Linux alone")


def codes(python, folder, *options, **environment):
    environment |= {"HOME": str(folder), "LD_LIBRARY_PATH": str(stub_driver.build(folder).parent)}
    command = [python.with_name("triton-doctor"), "--json", *options]
    result = subprocess.run(command, env=environment, cwd=folder, capture_output=True, check=False)
    return {finding["code"]: finding["level"] for finding in json.loads(result.stdout)["findings"]}


def test_our_packages_are_sound_to_the_last_byte_with_no_host_program(installed_python, tmp_path):
    found = codes(
        installed_python, tmp_path, "--thorough", PATH="", STUB_CUDA_CAPABILITY=str(ARCHITECTURES[-1].capability)
    )
    assert set(found.values()) == {"ok"} and {"imports", "files", "ptxas", "ptxas-blackwell", "gpu"} <= found.keys()


def test_upstreams_wheel_is_sound_but_too_new_for_a_cuda_11_driver(official_python, tmp_path):
    found = codes(official_python, tmp_path, "--thorough", STUB_CUDA_DRIVER_VERSION="11080")
    assert {code for code, level in found.items() if level == "error"} == {"driver-too-old"}
    assert found["files"] == found["imports"] == "ok"
