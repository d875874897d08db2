"""The packages split from Triton: where they lie, how they are found, and what is said when one is missing."""

import email
import json
import sys
import zipfile

import pytest

from tests.overlay.integration.launch_hosts import PINS, every_line
from triton_forge.inputs.store import Store
from triton_forge.steps.files import files_under
from triton_forge.steps.finish import metadata, steps
from triton_forge.steps.finish.parts import NVIDIA, is_restricted, parts_of
from triton_forge.steps.finish.request import Request
from triton_forge.steps.targets import host_target

pytest_plugins = ["tests.overlay.integration.launch_hosts"]

PROFILE = "import triton.profiler as p; p.profile.__globals__['libproton'].start = lambda *_: 0; p.start('/tmp/p')"
WHICH_PTXAS = """
import triton
from triton._forge import tools
for tool in (triton.knobs.nvidia.ptxas, triton.knobs.nvidia.ptxas_blackwell):
    print(tool.version, tools.provider(tool.path))
"""
AMD_REVISION = "from triton.backends.amd.compiler import get_amd_codegen_revision as revision; print(revision())"


def hiding(host, package):
    return ["--tmpfs", host.triton.with_name(package.replace("-", "_"))]


@pytest.fixture
def wheels(forge, python, install, triton_line):
    install(triton_line)
    version, tag = PINS.for_line(triton_line).triton.version, python.replace(".", "")

    def of(name):
        found = forge.wheels.glob(f"{name.replace('-', '_')}-{version}+*{host_target().machine}.whl")
        return next(path for path in found if f"-cp{tag}-cp{tag}-" in path.name or "-py3-" in path.name)

    return {name: zipfile.ZipFile(of(name)) for name in parts_of(triton_line)}


@every_line
def test_every_file_of_upstreams_is_in_one_package_and_only_triton_has_any_at_upstreams_paths(wheels, official_host):
    places = {name: [n for n in wheel.namelist() if ".dist-info/" not in n] for name, wheel in wheels.items()}
    assert {name for name, files in places.items() if any(file.startswith("triton/") for file in files)} == {"triton"}
    ours = [file.split("/", 1 if name == "triton" else 2)[-1] for name, files in places.items() for file in files]
    upstreams = {str(path.relative_to(official_host.triton)) for path in files_under(official_host.triton)}
    assert len(ours) == len(set(ours))
    assert {name for name in upstreams - set(ours) if not name.endswith(".pyc")} == set()
    assert [file for file in places["triton"] if is_restricted(file)] == []


@every_line
def test_the_all_extra_brings_every_optional_package(wheels):
    (name,) = (name for name in wheels["triton"].namelist() if name.endswith("/METADATA"))
    requirements = email.message_from_bytes(wheels["triton"].read(name)).get_all("Requires-Dist")
    brought = {each.partition("==")[0] for each in requirements if each.endswith('extra == "all"')}
    assert brought == set(wheels) - {"triton", "triton-cuda-tools"}


@every_line
def test_packages_may_lie_in_separate_directories(crowded_host):
    packages = ("triton_cuda_tools", "triton_proton", "triton_cupti")
    moves = [("--ro-bind", crowded_host.triton.with_name(name), f"/tmp/{name}.site/{name}") for name in packages]
    mounts = [word for name, move in zip(packages, moves, strict=True) for word in (*move, *hiding(crowded_host, name))]
    env = {"PYTHONPATH": ":".join(f"/tmp/{name}.site" for name in packages)}
    check = f"""{PROFILE}
assert triton.knobs.proton.cupti_lib_dir.startswith("/tmp/triton_cupti.site/")
assert triton.backends.nvidia.driver.include_dirs[1].startswith("/tmp/triton_cuda_tools.site/")
"""
    (ptxas,) = crowded_host.launch("--after", check, mounts=mounts, env=env)["programs"]
    assert ptxas[0].startswith("/tmp/triton_cuda_tools.site/")


@every_line
def test_the_knobs_name_cupti_before_proton_starts(crowded_host, triton_line):
    code = """import os, triton
for name in triton.knobs.proton.knob_descriptors:
    if name.startswith("cupti_lib"):
        print(os.path.isfile(getattr(triton.knobs.proton, name) + "/libcupti.so"))
"""
    assert crowded_host.output("-c", code).split() == ["True"] * (1 if triton_line == "3.7" else 2)


@pytest.mark.parametrize(
    ("package", "code", "kind"),
    [
        ("triton-proton", "import triton.profiler", "ModuleNotFoundError"),
        ("triton-cupti", PROFILE, "RuntimeError"),
        ("triton-disasm", "import triton; triton.knobs.nvidia.cuobjdump", "RuntimeError"),
        ("triton-cuda-tools", "import triton; triton.knobs.nvidia.ptxas", "RuntimeError"),
        ("triton-dev", "import triton", "ImportError"),
    ],
)
def test_missing_package_is_named(crowded_host, package, code, kind):
    plugin = crowded_host.triton / "plugins/libMLIRDialectPlugin.so" if package == "triton-dev" else None
    error = crowded_host.error("-c", code, mounts=hiding(crowded_host, package), env={"TRITON_PLUGIN_PATHS": plugin})
    assert error.splitlines()[-1].startswith(kind) and f"Install {package} " in error.splitlines()[-1]


def test_the_parts_of_another_triton_are_not_taken(crowded_host):
    (ours,) = crowded_host.triton.with_name("triton_proton").iterdir()
    mounts = [*hiding(crowded_host, "triton-proton"), "--ro-bind", ours, ours.with_name("3.0.0")]
    assert "Install triton-proton" in crowded_host.error("-c", "import triton.profiler", mounts=mounts)


@pytest.mark.slow
@pytest.mark.parametrize("triton_line", [line for line in PINS.lines if "triton-amd-codegen" in parts_of(line)])
def test_amd_code_generator_is_found_or_named(our_host, crowded_host, official_host):
    assert crowded_host.output("-c", AMD_REVISION) == official_host.output("-c", AMD_REVISION)
    assert "Install triton-amd-codegen" in our_host.error("-c", AMD_REVISION)


def test_without_our_ptxas_nvidias_wheels_serve_and_then_the_conda_environment(our_host):
    def install(path, version):
        return our_host.write(path, f"#!/bin/sh\necho 'release {version}, V{version}.1'\n", 0o755)

    def which():
        mounts = hiding(our_host, "triton-cuda-tools")
        code = f"import sys; sys.base_prefix = '/tmp/prefix'\n{WHICH_PTXAS}"
        return our_host.run("-c", code, mounts=mounts, env={"PYTHONPATH": "/tmp/a:/tmp/b"}).stdout.splitlines()

    install("prefix/bin/ptxas", "12.8")
    assert which() == []  # as /usr/bin/ptxas would be
    (our_host.tmp / "prefix/conda-meta").mkdir()
    assert which() == ["12.8 the conda environment"] * 2
    install("a/nvidia/cu13/bin/ptxas", "13.0")
    assert which() == ["13.0 NVIDIA's wheel"] * 2
    install("b/nvidia/cuda_nvcc/bin/ptxas", "12.9")
    assert which() == ["12.9 NVIDIA's wheel", "13.0 NVIDIA's wheel"]
    assert our_host.output("-c", WHICH_PTXAS, env={"PYTHONPATH": "/tmp/a"}).count("triton-cuda-tools") == 2


@pytest.mark.skipif(sys.platform != "linux", reason="there is no CUDA on macOS")
def test_public_tools_hold_nothing_of_nvidias_and_require_nvidias_wheels(forge, python, triton_line, tmp_path):
    pins = PINS.for_line(triton_line)
    raw = Store(forge.store).get(pins.triton_wheel(host_target(), python))
    request = Request("triton-cuda-tools", raw, host_target(), forge.root, 1, components=pins.cuda.tools, public=True)
    identity = steps.finish(request, tmp_path)
    (info,) = tmp_path.iterdir()
    assert email.message_from_string((info / "METADATA").read_text()).get_all("Requires-Dist") == [
        f"{pins.cuda.package_of('ptxas').pypi}=={pins.cuda.tools['ptxas']}",
        f"{pins.cuda.package_of('ptxas-blackwell').pypi}>=13,<={pins.cuda.tools['ptxas-blackwell']}",
    ]
    assert json.loads(next(info.glob("sboms/*")).read_text())["components"][0]["name"] == "triton-forge"
    metadata.forget_nvidias_wheels(identity, info)
    assert "Requires-Dist" not in (info / "METADATA").read_text()


@pytest.mark.parametrize("name", ["include/cuda.h", "lib/libdevice.10.bc", "lib/cupti/libcupti.so.12", "driver.c"])
def test_what_nvidia_lists_as_distributable_is_not_restricted(name):
    assert not is_restricted(f"{NVIDIA}/{name}")
