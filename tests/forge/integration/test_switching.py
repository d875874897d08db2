"""From the official wheel or our first release to today's packages and back, with no file of anyone's lost."""

import importlib.metadata
import re
import shlex
import zipfile

import pytest

from tests.fixtures import audit_packages, small_builds
from tests.forge.integration.installers import MANUAL, PYTHON_INSTALLERS, Conda, Venv, output
from triton_forge.steps.finish.parts import parts_of
from triton_forge.steps.targets import host_target

pytestmark = pytest.mark.skipif(not host_target().is_linux, reason="upstream publishes no wheel for macOS")
PTXAS, LIBPROTON = "triton/backends/nvidia/bin/ptxas", "triton/_C/libproton.so"
COMMANDS = b"[console_scripts]\nproton = triton.profiler.proton:main\nproton-viewer = triton.profiler.viewer:main\n"
COMPILE = """
import triton, triton.profiler
from triton.backends.compiler import GPUTarget
from triton_smoke.kernels.programs import vector_add
types = dict(zip(vector_add.arg_names, ["*fp32"] * 3 + ["i32", "constexpr"]))
source = triton.compiler.ASTSource(vector_add, types, {vector_add.arg_names[-1]: 64})
print("EXIT" in triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["sass"], triton.knobs.nvidia.ptxas.path)
"""


def hollow(wheel, directory):
    """The wheel with its own metadata and paths, and a name in place of each file's contents."""
    with zipfile.ZipFile(wheel) as whole, zipfile.ZipFile(directory / wheel.name, "w") as archive:
        names = [name for name in whole.namelist() if not name.endswith("/")]
        (record,) = [name for name in names if name.endswith(".dist-info/RECORD")]
        files = {name: whole.read(name) if ".dist-info/" in name else f"# {wheel.name}".encode() for name in names}
        del files[record]
        for name, data in audit_packages.with_record(record, files).items():
            archive.writestr(name, data)


def first_release(directory):
    """The paths and requirements of +forge.1, whose parts lay inside triton/."""
    project = small_builds.project(directory, 1)
    needs = ["triton-cuda-tools==3.8.0+forge.1", 'triton-proton==3.8.0+forge.1; extra == "proton"']
    small_builds.wheel(project, {"triton/__init__.py": b""}, requires=needs)
    small_builds.wheel(project, {PTXAS: b"1"}, "triton-cuda-tools")
    proton = {LIBPROTON: b"1", "triton_proton-3.8.0+forge.1.dist-info/entry_points.txt": COMMANDS}
    small_builds.wheel(project, proton, "triton-proton", requires=["triton==3.8.0+forge.1"])
    return project.wheels


@pytest.fixture(scope="module")
def ours(forge):
    return f"{forge.pins.triton.version}+forge.{forge.pins.forge.build}"


@pytest.fixture(scope="module")
def links(forge, dist, ours, official_wheel, tmp_path_factory):
    """Flags that offer all three, and nothing else."""
    directory = tmp_path_factory.mktemp("hollow")
    for wheel in (official_wheel, *forge.wheels.glob(f"*-{ours}-*{host_target().machine}.whl")):
        hollow(wheel, directory)
    return ["--no-index", f"--find-links={directory}", f"--find-links={first_release(directory / 'first')}"]


def whole(venv):
    """The installed versions, once each file that a RECORD names has been found as it was installed."""
    versions = {}
    for distribution in importlib.metadata.distributions(path=[str(venv.site_packages)]):
        assert distribution.name not in versions
        versions[distribution.name] = distribution.version
        for row in distribution.read_text("RECORD").splitlines():
            name, _, size = row.rsplit(",", 2)
            path = venv.site_packages / name
            assert path.is_file() and size in ("", str(path.stat().st_size)), f"{distribution.name} has lost {name}"
    return versions


def way_back():
    (command,) = re.findall(r"^\| back to the official wheel \| `pip install (.*?)`", MANUAL, re.MULTILINE)
    return shlex.split(command)


@pytest.mark.parametrize("installer", PYTHON_INSTALLERS)
def test_from_the_official_wheel_to_ours_and_back(installer, forge, links, ours, tmp_path):
    venv, parts = Venv.create(installer, tmp_path / "venv"), parts_of(forge.pins.line)
    venv.run("install", *links, *way_back())
    assert whole(venv) == {"triton": forge.pins.triton.version}
    venv.run("install", *links, f"triton[all]=={ours}")
    assert whole(venv) == dict.fromkeys(parts, ours)
    venv.run("install", *links, *way_back())
    venv.run("uninstall", *parts.keys() - {"triton"})
    assert whole(venv) == {"triton": forge.pins.triton.version}


@pytest.mark.parametrize("extra", ["", "[proton]"])
@pytest.mark.parametrize("installer", [pytest.param("pip", marks=pytest.mark.slow), "uv"])
def test_from_the_first_release_to_this_one_and_back(installer, extra, links, ours, tmp_path):
    venv = Venv.create(installer, tmp_path / "venv")
    for version in ("3.8.0+forge.1", ours, "3.8.0+forge.1"):
        venv.run("install", *links, f"triton{extra}=={version}")
        assert whole(venv)["triton"] == whole(venv)["triton-cuda-tools"] == version


@pytest.mark.parametrize("installer", PYTHON_INSTALLERS)
def test_uninstalling_triton_leaves_nothing_that_imports_under_its_name(installer, links, ours, tmp_path):
    venv = Venv.create(installer, tmp_path / "venv")
    venv.run("install", *links, f"triton[all]=={ours}")
    venv.run("uninstall", "triton")
    assert "No module named 'triton'" in venv.says("import triton", status=1)


def test_each_part_may_have_a_directory_of_its_own(forge, dist, ours, tmp_path):
    venv, directories = Venv.create("uv", tmp_path / "venv"), []
    for name in ("triton", "triton-cuda-tools", "triton-disasm", "triton-proton", "triton-smoke"):
        directories.append(tmp_path / name)
        wanted = name if name == "triton-smoke" else f"{name}=={ours}"
        venv.run(
            "install", "--no-index", "--no-deps", f"--find-links={forge.wheels}", "--target", tmp_path / name, wanted
        )
    said = venv.says(COMPILE, PYTHONPATH=":".join(map(str, directories)), TRITON_CACHE_DIR=str(tmp_path / "cache"))
    assert said.startswith(f"True {tmp_path / 'triton-cuda-tools'}/")


@pytest.mark.slow
def test_conda_goes_from_the_official_wheel_or_the_first_release_to_ours_and_back(
    forge, dist, links, ours, python, tool_env, tmp_path
):
    conda = Conda(tool_env("test-installers") / "bin/conda", tmp_path / "conda")
    first = small_builds.project(tmp_path / "first", 1)
    inside, subdir = f"lib/python{python}/site-packages", host_target().name
    small_builds.conda(first, {f"{inside}/triton/__init__.py": b""}, subdir=subdir, depends=["triton-cuda-tools"])
    small_builds.conda(first, {f"{inside}/{PTXAS}": b"1"}, "triton-cuda-tools", subdir=subdir)
    conda.install([first.channel, "conda-forge"], f"python={python}")
    prefix = Venv("uv", conda.prefix)
    prefix.run("install", *links, *way_back())
    prefix.run("uninstall", "triton")  # as the manual says, since conda does not know of pip's files

    conda.install([first.channel, "conda-forge"], "triton")
    conda.install([forge.channel, "conda-forge"], f"triton =={forge.pins.triton.version} *_native_*")
    ptxas = prefix.says("import triton; print(triton.knobs.nvidia.ptxas.path)")
    assert "release" in output(ptxas, "--version") and not (conda.prefix / inside / PTXAS).exists()
    assert prefix.says("import importlib.metadata as m; print(m.version('triton'))") == ours

    conda.run("remove", "-y", "-p", conda.prefix, "--offline", "triton")
    assert "No module named 'triton'" in prefix.says("import triton", status=1)
    prefix.run("install", *links, *way_back())
    assert (conda.prefix / inside / PTXAS).is_file()
