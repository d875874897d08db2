"""ptxas, the driver and the optional packages: what is missing or mismatched is named."""

import json

import pytest

from tests.overlay.integration.launch_hosts import every_line

pytest_plugins = ["tests.overlay.integration.launch_hosts"]

INVALID_IMAGE = 200
AMPERE = {"STUB_CUDA_CAPABILITY": 80}  # which every line assembles with the older ptxas


@pytest.mark.parametrize("capability", [75, 87, 90, 100, 103, 110, 120, 121])
def test_each_promised_gpu_gets_a_cubin(our_host, capability):
    (ptxas,) = our_host.launch(env={"STUB_CUDA_CAPABILITY": capability})["programs"]
    assert any(word.startswith(f"--gpu-name=sm_{capability}") for word in ptxas)


def test_packaged_tools_run_and_have_their_recorded_versions(crowded_host):
    tools = json.loads((crowded_host.triton / "forge.json").read_text())["tools"]
    assert len(tools) == 4
    for name, tool in tools.items():
        program = crowded_host.file(f"backends/nvidia/bin/{name}")
        assert f"V{tool['version']}" in crowded_host.output("--version", python=program)


def test_ptxas_that_lost_its_mode_is_explained(our_host):
    mounts = our_host.replacing("backends/nvidia/bin/ptxas", "", mode=0o644)
    assert "chmod +x" in our_host.failed_launch(mounts=mounts, env=AMPERE)


def test_ptxas_that_was_cut_short_is_explained(our_host):
    mounts = our_host.replacing("backends/nvidia/bin/ptxas", "\x7fELF", mode=0o755)
    assert "it is damaged" in our_host.failed_launch(mounts=mounts, env=AMPERE)


def test_every_cuda_release_has_a_ptx_version(our_host):
    expected = {"11.8": 78, "12.0": 80, "12.6": 85, "12.8": 87, "12.9": 88, "13.0": 90, "13.3": 93}
    for release in expected:
        our_host.write(release, f"#!/bin/sh\necho 'Cuda compilation tools, release {release}, V{release}.1'\n", 0o755)
    code = f"""
from triton.backends.nvidia import compiler
for release in {list(expected)}:
    compiler.knobs.nvidia.ptxas = f"/tmp/{{release}}"
    print(compiler.get_ptx_version_from_options(compiler.CUDAOptions(), 80))
"""
    assert list(map(int, our_host.output("-c", code).split())) == list(expected.values())


@every_line
@pytest.mark.parametrize(
    ("driver", "capability", "words"),
    [
        (11040, 80, ["supports CUDA 11.4", "driver for CUDA 12", "TRITON_PTXAS_PATH"]),
        (12080, 120, ["supports CUDA 12.8", "driver for CUDA 13", "TRITON_PTXAS_BLACKWELL_PATH"]),
    ],
)
def test_old_driver_is_explained(our_host, official_host, driver, capability, words):
    env = {
        "STUB_CUDA_DRIVER_VERSION": driver,
        "STUB_CUDA_CAPABILITY": capability,
        "STUB_CUDA_LOAD_ERROR": INVALID_IMAGE,
    }
    error = our_host.failed_launch(env=env)
    assert [word for word in ["driver is too old", *words] if word not in error] == []
    assert official_host.failed_launch(env=env).endswith("device kernel image is invalid\n")


def test_new_driver_is_not_blamed(our_host):
    env = {**AMPERE, "STUB_CUDA_DRIVER_VERSION": 12000, "STUB_CUDA_LOAD_ERROR": INVALID_IMAGE}
    assert our_host.failed_launch(env=env).endswith("device kernel image is invalid\n")


def test_thor_is_not_offered_a_ptxas_that_does_not_know_it(our_host):
    env = {"STUB_CUDA_DRIVER_VERSION": 12080, "STUB_CUDA_CAPABILITY": 110, "STUB_CUDA_LOAD_ERROR": INVALID_IMAGE}
    assert our_host.failed_launch(env=env).endswith("Install a driver for CUDA 13 or later.\n")


@every_line
def test_dump_without_the_disassembler_lacks_only_sass(our_host):
    stderr = our_host.launch("--autotune", env={"TRITON_KERNEL_DUMP": 1})["stderr"]
    dumped = {path.suffix for path in our_host.tmp.glob("home/.triton/dump/*/*")}
    assert {".ttir", ".ptx", ".cubin"} <= dumped and ".sass" not in dumped
    assert stderr.count("Install triton-disasm") == 1


@every_line
def test_disassembler_works_once_installed(crowded_host):
    crowded_host.launch(env={"TRITON_KERNEL_DUMP": 1})
    (sass,) = crowded_host.tmp.glob("home/.triton/dump/*/vector_add.sass")
    assert "FADD" in sass.read_text()
