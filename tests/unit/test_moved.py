"""What release 0.1.0 offered to Python callers still imports, and takes the same arguments."""

import importlib
import inspect
import json
import operator
import subprocess
import sys
import zipfile

import pytest

from triton_forge import changed, moved
from triton_forge.inputs import tables
from triton_forge.steps.targets import TARGETS

LINUX, MAC = TARGETS["linux-64"], TARGETS["osx-arm64"]


@pytest.mark.parametrize("old", sorted(moved.MODULES.keys() - {"package"}))
def test_an_old_path_gives_the_very_module_at_the_new_one(old):
    module = importlib.import_module(f"triton_forge.{old}")
    assert module is importlib.import_module(f"triton_forge.{moved.MODULES[old]}")
    assert all(hasattr(module, name) for name in moved.NAMES.get(old, {}))


def test_a_step_still_runs_under_its_old_name():
    assert "usage:" in subprocess.check_output([sys.executable, "-m", "triton_forge.finish", "--help"], text=True)


def load(name):
    return importlib.import_module(f"triton_forge.{name}")


@pytest.mark.parametrize(("module", "names"), changed.RENAMED.items())
def test_each_function_with_a_renamed_parameter_has_the_new_one(module, names):
    for name in names:
        function = operator.attrgetter(name)(load(module))
        assert set(inspect.signature(function.__wrapped__).parameters) & set(moved.KEYWORDS.values())


def test_old_keywords_and_new_ones_give_the_same(forge):
    options = load("package.choices").Choices(LINUX, LINUX, ("3.12",))
    assert load("package.plan").jobs(forge, choices=options) == load("plan.wheel").jobs(forge, options=options)
    assert load("cli.cache_key").keys(forge, choices=options) == load("cli.cache_key").keys(forge, options)


def test_pins_still_give_an_sbom_its_versions(forge):
    def versions(components, inputs):
        document = load("sbom").describe("triton", "3.8.0", LINUX, components, inputs)
        return {each["name"]: each.get("version") for each in document["components"]}

    of_wheel = versions(forge.pins, {"triton-3.8.0.whl": "0" * 64})
    assert of_wheel["llvm"] == forge.pins.llvm.commit and of_wheel["pybind11"] is None
    assert versions(forge.pins, {"source.tar.gz": "0" * 64})["pybind11"] == forge.pins.tool("pybind11")
    assert versions({"llvm": "abc"}, {})["llvm"] == "abc"


def test_pins_still_fill_the_requests_of_the_steps(forge, tmp_path):
    request = load("finish.steps").Request("triton", tmp_path, forge.pins, LINUX, forge.root, None, ("0001",))
    assert (request.target, request.project, request.skip_patches) == (LINUX, forge.root, ("0001",))
    assert request.local("3.8.0") == f"3.8.0+forge.{forge.pins.forge.build}"
    settings = load("origin.compilers").Settings(MAC, pins=forge.pins, jobs=None, work=tmp_path)
    assert (settings.mac.deployment_target, settings.work) == (forge.pins.metal.native_macos, tmp_path)


def test_the_manifest_is_written_from_four_arguments(tmp_path):
    (tmp_path / "triton/_C").mkdir(parents=True)
    (tmp_path / "triton/_C/libtriton.so").touch()
    load("finish.manifest").write(tmp_path, "3.8.0+forge.1", {"triton/backends/nvidia/bin/ptxas": 5}, {"ptxas": "12.9"})
    written = json.loads((tmp_path / "triton/forge.json").read_text())
    assert written["packages"]["triton-cuda-tools"] == ["backends/nvidia/bin/ptxas"]


def test_a_patch_can_be_kept_out_of_a_directory(forge):
    (patch,) = (
        each for each in load("finish.patches").series(folder=forge.root / "patches/triton") if "0016" in each.name
    )
    assert set(patch.files) - set(patch.outside("triton/profiler").files) == {"triton/profiler/profile.py"}


def test_a_source_build_is_planned_from_drafts(forge):
    choices = load("package.choices")
    drafts = load("package.drafts").Drafts(forge, choices=choices.Choices(LINUX, LINUX, ("3.12",)))
    jobs = load("package.source_plan").jobs(drafts, choices.Source())
    assert sorted(job.package for job in jobs) == ["triton", "triton-dev", "triton-llvm", "triton-proton"]
    job = load("package.jobs").Job.late(jobs[0], lambda job: job.plus(texts={"a": "b"})).resolved()
    assert job.texts["a"] == "b"


def test_the_finish_step_still_takes_pins(forge, tmp_path):
    raw = tmp_path / "triton_smoke-0.1.0-py3-none-any.whl"
    with zipfile.ZipFile(raw, "w") as wheel:
        wheel.writestr("triton_smoke/__init__.py", "")
        wheel.writestr(
            "triton_smoke-0.1.0.dist-info/METADATA", "Metadata-Version: 2.4\nName: triton-smoke\nVersion: 0.1.0\n"
        )
        wheel.writestr("triton_smoke-0.1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    pins = tmp_path / "pins.json"
    pins.write_text(json.dumps(tables.read(forge.root / "pins.toml")))
    flags = ["--target=linux-64", "--pins", pins, "--project", forge.root, "--wheels", tmp_path / "out"]
    command = [sys.executable, "-m", "triton_forge.finish", "triton-smoke", raw, *flags]
    subprocess.run(command, check=True)
    assert [path.name for path in (tmp_path / "out").iterdir()] == [
        f"triton_smoke-0.1.0+forge.{forge.pins.forge.build}-py3-none-any.whl"
    ]
    pins.write_text("format = 1")
    assert subprocess.run(command, capture_output=True, text=True).stderr.startswith(f"error: {pins} is not JSON")
