"""What our real packages solve to.

The other channel is metadata with no files, as a mirror may lack these PyTorches. Which Triton each asks for is taken
from conda-forge's packages.
"""

import asyncio
import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import rattler
from rattler.exceptions import SolverError

from tests import projects
from tests.forge.integration.installers import Conda, manual_file
from triton_forge.channel import repodata
from triton_forge.cli import main
from triton_forge.inputs import conda_forge, pytorch, tables
from triton_forge.inputs.pins import Download
from triton_forge.inputs.store import CONDA, Store
from triton_forge.steps import archives, files
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import host_target

REAL = tables.read(Path(__file__).parents[2] / "fixtures/conda_forge_pytorch.toml")
TRITON_OF = {package["file"].split("-")[1]: package.get("triton") for package in (*REAL["cuda"], *REAL["cpu"])}
OTHERS = ("lit", "numpy", "packaging", "pytest", "tomli", "libgcc", "libstdcxx")
# The last release without the Metal loader. Its hash is from the bytes.
OLD_TORCH = Download(
    "torch-2.12.1-cp312-cp312-macosx_14_0_arm64.whl",
    "d2dd0f2c5f7ccbddaf34cade0deaf476808368f902b9cdb7f36a2ab42301bc0e",
    87991951,
)


def stand_in_channel(directory):
    """As in conda-forge, it has Tritons of its own, and a CUDA PyTorch asks for one by its version alone."""
    both = [(name, "99", "0", []) for name in OTHERS] + [("libzlib", "1.3", "0", [])]
    both += [("python", python, "0", []) for python in ("3.10.0", "3.12.0", "3.15.0")]
    both += [
        ("python_abi", "3.12", "0_cp312", []),
        *(("pytorch", torch, "cpu_0", []) for torch in (*TRITON_OF, "99.0")),
    ]
    linux = [("triton", triton, "cuda130_0", []) for triton in TRITON_OF.values() if triton]
    linux += [
        ("pytorch", torch, "cuda130_0", [f"triton {triton}"] * bool(triton)) for torch, triton in TRITON_OF.items()
    ]
    for subdir, rows in {"osx-arm64": both, host_target().name: both + linux, "noarch": []}.items():
        records = {
            f"{name}-{version}-{build}.conda": {"name": name, "version": version, "build": build, "depends": depends}
            | {
                "build_number": 200 * build.startswith("cuda"),
                "subdir": subdir,
                "sha256": "0" * 64,
                "md5": "0" * 32,
                "size": 1,
            }
            for name, version, build, depends in rows
        }
        files.write_text(directory / subdir / "repodata.json", repodata.text(subdir, records))
    return directory


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    return stand_in_channel(tmp_path_factory.mktemp("others"))


@pytest.fixture(scope="module")
def mac(forge, tmp_path_factory):
    project = replace(forge, dist=tmp_path_factory.mktemp("mac"))
    flags = ["--target=osx-arm64", "--triton=all", "--python=3.12", "--no-test"]
    assert main(["build", *flags, f"--dist={project.dist}"]) == 0
    return project


def solve(channels, subdir, specs, macos="14.0", priority=rattler.ChannelPriority.Strict):
    system = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in {"__osx": macos, "__glibc": "2.28"}.items()
    ]
    options = {"platforms": [subdir, "noarch"], "virtual_packages": system, "channel_priority": priority}
    solved = asyncio.run(rattler.solve([channel.as_uri() for channel in channels], specs, **options))
    return {record.name.normalized: record for record in solved}


def test_triton_mps_brings_a_matched_set_of_3_mb_or_less(mac, others):
    solved = solve([mac.channel, others], "osx-arm64", ["triton-mps 3.8.*"])
    ours = {name: record for name, record in solved.items() if name.startswith("triton")}
    assert set(ours) == {"triton", "triton-apple", "triton-smoke", "triton-mps"}
    assert str(solved["triton"].version) == "3.8.0"
    assert sum(record.size for record in ours.values()) <= 3e6
    assert str(solve([mac.channel, others], "osx-arm64", ["triton-mps 3.9.*"])["triton"].version) == "3.9.0"


@pytest.mark.parametrize(
    ("spec", "macos", "named"),
    [("pytorch 2.12.*", "14.0", "pytorch"), ("triton 3.9.*", "14.0", "triton"), ("python", "13.6", "__osx")],
)
def test_a_wrong_pairing_or_an_old_macos_does_not_solve(mac, others, spec, macos, named):
    with pytest.raises(SolverError, match=named):
        solve([mac.channel, others], "osx-arm64", ["triton-mps 3.8.*", spec], macos)


@pytest.mark.parametrize("python", ["3.10", "3.15"])
def test_the_macs_one_triton_serves_every_python_and_brings_its_backend(mac, others, python, tmp_path):
    assert "triton-apple" in solve([mac.channel, others], "osx-arm64", ["triton 3.8.*", f"python {python}.*"])
    wanted = ["--no-index", "--find-links", mac.wheels, f"--python-version={python}", "triton==3.8.*"]
    # pip reads markers as they hold on the host, whatever the platform that it is asked for.
    as_on_a_mac = "import runpy, sys; from pip._vendor.packaging import markers; "
    as_on_a_mac += "mac = markers.default_environment() | {'sys_platform': 'darwin'}; "
    as_on_a_mac += "markers.default_environment = mac.copy; runpy.run_module('pip', run_name='__main__')"
    installers = {
        "pip": ["-c", as_on_a_mac, "install", "--platform=macosx_14_0_arm64", "--only-binary=:all:"],
        "uv": ["-m", "uv", "pip", "install", "--python-platform=aarch64-apple-darwin", "--python", sys.executable],
    }
    for name, words in installers.items():
        command = [sys.executable, *words, *wanted, "--target", tmp_path / name]
        subprocess.run(command, env={"MACOSX_DEPLOYMENT_TARGET": "14.0", "HOME": str(tmp_path)}, check=True)
        assert {"triton", "triton_apple"} <= {path.name for path in (tmp_path / name).iterdir()}


def test_a_pytorch_that_is_newer_than_we_know_is_installed_on_a_mac(mac, others):
    assert "99.0" not in mac.pins.pytorch.accepts
    assert str(solve([mac.channel, others], "osx-arm64", ["triton-mps", "pytorch 99.*"])["pytorch"].version) == "99.0"


def test_both_lines_for_the_mac_can_be_published(mac, tmp_path):
    assert main(["publish", f"--dist={mac.dist}", f"--out={tmp_path}"]) == 0


@pytest.mark.slow
def test_the_manuals_pixi_project_solves_for_a_mac(mac, others, tool_env, tmp_path):
    pixi = Conda(tool_env("test-installers") / "bin/pixi", tmp_path)
    pixi.write_manifest(manual_file("pixi.toml, on a Mac", mac.channel.as_uri()), conda_forge=others.as_uri())
    assert "triton-apple" in pixi.run("lock")


@pytest.fixture(scope="module")
def older(forge, dist, tmp_path_factory):
    """A channel with the real triton-cuda of 3.7. The records of what it needs are those of 3.8, renumbered."""
    project, subdir = replace(forge, dist=tmp_path_factory.mktemp("older")), host_target().name
    assert main(["build", "--triton=3.7", "--only=triton-cuda", f"--dist={project.dist}"]) == 0
    text = json.dumps(repodata.read(forge.channel / subdir / repodata.NAME))
    records = json.loads(text.replace("3.8.0", forge.pins.for_line("3.7").triton.version))
    records = {name: record for name, record in records.items() if record["name"] in ("triton", "triton-cuda-tools")}
    for directory in {subdir, "noarch"}:
        for channel in (forge.channel, project.channel):
            records |= repodata.read(channel / directory / repodata.NAME)
        chosen = {name: record for name, record in records.items() if record["subdir"] == directory}
        files.write_text(project.channel / directory / repodata.NAME, repodata.text(directory, chosen))
    return project.channel


@pytest.mark.parametrize("priority", [rattler.ChannelPriority.Strict, rattler.ChannelPriority.Disabled])
@pytest.mark.parametrize("torch", ["*", "2.13.*"])
def test_triton_cuda_follows_the_line_that_conda_forges_pytorch_asks_for(older, others, priority, torch):
    solved = solve([older, others], host_target().name, ["triton-cuda", f"pytorch {torch}"], priority=priority)
    version = str(solved["pytorch"].version)
    assert version == ("2.13.0" if torch != "*" else "2.14.1") and str(solved["pytorch"].build).startswith("cuda")
    assert str(solved["triton"].version) == TRITON_OF[version] and "_native_forge_" in str(solved["triton"].build)


def test_a_line_that_no_pytorch_asks_for_does_not_get_one_that_pins_no_triton(forge, dist, others):
    assert "3.8.0" not in TRITON_OF.values() and None in TRITON_OF.values()
    with pytest.raises(SolverError, match="pytorch"):
        solve([forge.channel, others], host_target().name, ["triton-cuda 3.8.*"])


@pytest.mark.slow
@pytest.mark.parametrize("package", [*REAL["cuda"], *REAL["cpu"]], ids=lambda package: package["file"])
def test_each_pairing_is_the_one_in_conda_forges_package(forge, package):
    download = Download(package["file"], package["sha256"], package["size"], f"{CONDA}linux-64/{package['file']}")
    path = Store(forge.store).get(download)
    if package in REAL["cuda"]:
        found = [spec.split()[1] for spec in repodata.record(path)["depends"] if spec.startswith("triton ")]
    else:
        recipes = archives.members(path, re.compile(r"info/recipe/(parent/)?(meta|recipe)\.yaml").fullmatch)
        found = re.findall(r'triton\s*[=:] "([\d.]+)"', "".join(each.content.read().decode() for each in recipes))
    assert {version.strip("=.*") for version in found} == {package.get("triton")} - {None}


@pytest.mark.slow
def test_conda_forges_newest_cuda_pytorch_asks_for_a_triton_that_we_have(forge):
    query = rattler.Gateway(client=conda_forge.client()).query(
        [conda_forge.channel()], ["linux-64"], ["pytorch * cuda*"], recursive=False
    )
    newest = max((record for found in asyncio.run(query) for record in found), key=lambda record: record.version)
    if newest.version < rattler.Version(forge.pins.every_line()[0].cuda_pytorch.min):
        pytest.skip(f"this mirror of conda-forge has no CUDA build of PyTorch after {newest.version}")
    (asked,) = (spec.split()[1].strip("=.*") for spec in newest.depends if spec.startswith("triton "))
    assert asked in {line.triton.version for line in forge.pins.every_line()}


def test_an_extra_comes_from_the_line_of_the_triton_beside_it(forge, dist, others, tmp_path):
    subdir, extras = host_target().name, ["triton-cupti", "triton-disasm"]
    records = json.loads((forge.channel / subdir / "repodata.json").read_text())["packages.conda"].values()
    newer = [record | {"version": "99"} for record in records if record["name"] in extras]
    for name, rows in {subdir: newer, "noarch": []}.items():
        named = {f"{row['name']}-99-{row['build']}.conda": row for row in rows}
        files.write_text(tmp_path / name / "repodata.json", repodata.text(name, named))
    specs = [f"triton =={forge.pins.triton.version} *_native_forge_*", *extras]
    solved = solve([tmp_path, forge.channel, others], subdir, specs, priority=rattler.ChannelPriority.Disabled)
    assert {str(solved[name].version) for name in extras} == {forge.pins.triton.version}


@pytest.mark.slow
@pytest.mark.parametrize("installer", ["conda", "micromamba"])
def test_triton_cuda_is_right_under_condas_own_flexible_priority(installer, older, others, tool_env, tmp_path):
    conda = Conda(tool_env("test-installers") / "bin" / installer, tmp_path)
    channels = ["--override-channels", "-c", older, "-c", others]
    said = conda.run("create", "-y", "-n", "triton", "--dry-run", "--json", *channels, "triton-cuda")
    linked = {one["name"]: one["build_string"] for one in json.JSONDecoder().raw_decode(said)[0]["actions"]["LINK"]}
    assert "_native_forge_" in linked["triton"] and linked["pytorch"] == "cuda130_0"


def test_the_pinned_pytorch_loads_metal_libraries_and_an_older_one_does_not(forge):
    pytorch.require_metal_loader(Store(forge.store).get(forge.pins.pytorch_wheel()))
    with pytest.raises(ForgeError, match=r"torch-2\.12\.1.* cannot load Metal libraries.*libtorch_python"):
        pytorch.require_metal_loader(Store(forge.store).get(OLD_TORCH))


@pytest.mark.slow
@pytest.mark.parametrize("newest", ["3.15", "3.14t"])
def test_the_metal_suite_passes_with_the_newest_python_whether_or_not_it_has_a_pytorch(forge, newest):
    done = projects.run(forge, "test", "--origin=portable", "--build", "--python", newest)
    assert " 0 failed" in done.stdout
