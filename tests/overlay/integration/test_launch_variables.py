"""Triton's documented variables are obeyed, and leftovers do no harm."""

import shutil

import pytest

from tests.overlay.integration.launch_hosts import every_line

pytest_plugins = ["tests.overlay.integration.launch_hosts"]

AMPERE = {"STUB_CUDA_CAPABILITY": 80}  # which every line assembles with TRITON_PTXAS_PATH
# The variables, and whether they stop the official wheel.
LEFTOVERS = {
    "another environment": ({"CONDA_PREFIX": "/tmp/gone", "CUDA_HOME": "/tmp/gone", "CPATH": "/tmp/gone"}, False),
    "compiler gone": ({"CC": "/tmp/gone/cc"}, True),
    "ptxas gone": ({"TRITON_PTXAS_PATH": "/tmp/gone/ptxas"}, False),
    "ptxas empty": ({"TRITON_PTXAS_PATH": ""}, True),
    "ptxas a folder": ({"TRITON_PTXAS_BLACKWELL_PATH": "/tmp", "STUB_CUDA_CAPABILITY": 121}, True),
    "ptxas of another machine": ({"TRITON_PTXAS_PATH": "/tmp/foreign"}, True),
    "driver gone": ({"TRITON_LIBCUDA_PATH": "/tmp/gone"}, True),
    "cache empty": ({"TRITON_CACHE_DIR": ""}, True),
    "cache of another host": ({"TRITON_CACHE_DIR": "/scratch/gone"}, True),
}


@pytest.mark.parametrize(("env", "stops_official"), LEFTOVERS.values(), ids=LEFTOVERS)
def test_leftover_variable_is_ignored(our_host, official_host, env, stops_official):
    for host in (our_host, official_host):
        host.write("foreign", "\x7fELF of another machine", 0o755)
    env = AMPERE | env
    our_host.launch(env=env)
    if stops_official:
        assert "Traceback" in official_host.failed_launch(env=env)


@every_line
def test_ignored_variable_is_reported_once(our_host):
    stderr = our_host.launch(env={**AMPERE, "TRITON_PTXAS_PATH": "/tmp/gone"})["stderr"]
    assert stderr.count("ignores TRITON_PTXAS_PATH=/tmp/gone") == 1


def test_mistyped_libdevice_is_an_error_rather_than_other_math(our_host):
    assert "/tmp/libdevise.bc" in our_host.failed_launch(env={"TRITON_LIBDEVICE_PATH": "/tmp/libdevise.bc"})


def test_passing_error_does_not_swap_the_chosen_ptxas(our_host):
    code = """
import resource, triton
limits = resource.getrlimit(resource.RLIMIT_NOFILE)
import triton._forge.tools
resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
try:
    triton.knobs.nvidia.ptxas
except OSError as error:
    print(error.strerror)
resource.setrlimit(resource.RLIMIT_NOFILE, limits)
print(triton.knobs.nvidia.ptxas.path)
"""
    chosen = our_host.write("chosen", "#!/bin/sh\necho 'release 13.3, V13.3.1'\n", 0o755)
    assert our_host.output("-c", code, env={"TRITON_PTXAS_PATH": chosen}) == f"Too many open files\n{chosen}"


@pytest.mark.parametrize(("capability", "expected"), [(80, "ptxas"), (121, "ptxas-blackwell")])
def test_each_ptxas_variable_serves_its_own_gpus(our_host, capability, expected):
    def wrapper(tool):
        packaged = our_host.file(f"backends/nvidia/bin/{tool}")
        return our_host.write(tool, f'#!/bin/sh\nexec "{packaged}" "$@"\n', 0o755)

    env = {"STUB_CUDA_CAPABILITY": capability}
    our_host.launch(env=env)  # what the packaged ptxas left in the cache must not answer for another
    env |= {"TRITON_PTXAS_PATH": wrapper("ptxas"), "TRITON_PTXAS_BLACKWELL_PATH": wrapper("ptxas-blackwell")}
    seen = our_host.launch(env=env)
    assert seen["compiled"] == 1
    assert {command[0] for command in seen["programs"]} == {f"/tmp/{expected}"}


def test_documented_paths_override_ours(our_host):
    shutil.copy(our_host.triton / "backends/nvidia/lib/libdevice.10.bc", our_host.tmp / "mine.bc")
    env = {"TRITON_LIBCUDA_PATH": "/tmp/driver", "TRITON_LIBDEVICE_PATH": "/tmp/mine.bc", "TRITON_CACHE_DIR": "/tmp/c"}
    our_host.write("unusable/libcuda.so.1", "")
    decoy = ["--ro-bind", our_host.tmp / "unusable", "/run/opengl-driver/lib"]
    seen = our_host.launch(bare=True, mounts=decoy, env={**env, "LD_LIBRARY_PATH": None})
    assert "/tmp/mine.bc" in seen["opened"]
    assert all(path.startswith("/tmp/c/") for path in seen["files"])
    assert "Triton ignores" not in seen["stderr"]
