"""What the releases of version 0.1.0 offered to Python callers still imports, and takes the same arguments."""

import importlib
import json
import subprocess
import sys
import zipfile

import pytest

from tests import projects
from tools.released_names import check
from triton_forge.inputs import tables
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import TARGETS

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

LINUX, MAC = TARGETS["linux-64"], TARGETS["osx-arm64"]
# The tables and the function with which a release patched old calls into the new modules.
CANNOT_WORK = {f"triton_forge.changed:{name}" for name in ("ADDED", "RENAMED", "WRAPPED", "restore(old, module)")}


@pytest.mark.parametrize("package", ["triton_forge", "triton_core"])
def test_every_released_name_is_there_and_takes_its_arguments(package):
    problems = check.problems(package)
    assert len(check.released(package)) > 200
    assert set(problems) == {line for line in CANNOT_WORK if line.startswith(package)}, problems
    assert all("import the function by its old path" in problem for problem in problems.values())


@pytest.mark.parametrize(
    "line",
    [
        "triton_forge.nothing",
        "triton_forge.pins:nothing",
        "triton_forge.pins:Pins.nothing",
        "triton_forge.pins:load(file)",
        "triton_forge.pins:load(path, origin=)",
        "triton_forge.pins:parse(origin, table)",
        "triton_forge.pins:load(path=)",
        "triton_forge.pins:load(path, *more)",
    ],
)
def test_the_check_sees_what_is_gone_or_changed(line):
    assert check.problem_of(line)


LOOK_AT_TODAYS_MODULES = """
import importlib, inspect, pkgutil, warnings
import triton_forge
from tools.released_names import check

def state():
    holders = [*modules, *(each for module in modules for each in vars(module).values() if inspect.isclass(each))]
    ours = [each for each in holders if (getattr(each, "__module__", None) or each.__name__).startswith("triton_forge")]
    return {(each, name): id(value) for each in ours for name, value in vars(each).items() if name[0] != "_"}

names = [each.name for each in pkgutil.walk_packages(triton_forge.__path__, "triton_forge.") if "._" not in each.name]
with warnings.catch_warnings():
    warnings.filterwarnings("error", "triton_forge")
    modules = [importlib.import_module(name) for name in names]
before = state()
check.problems("triton_forge")
changed = {holder for holder, _ in dict(state().items() ^ before.items())}
assert changed <= {triton_forge.cli, triton_forge.inputs, triton_forge.inputs.bump}, changed
"""


def test_old_names_change_none_of_todays_modules_but_for_the_packages_that_gain_a_facade(project):
    subprocess.run([sys.executable, "-c", LOOK_AT_TODAYS_MODULES], cwd=project, check=True)


@pytest.mark.parametrize(
    ("statement", "warning"),
    [
        ("from triton_forge.pins import load, Pins", "triton_forge.pins has moved to triton_forge.inputs.pins"),
        ("from triton_forge.inputs.pins import python_tag", "triton_forge.inputs.pins.python_tag is kept only"),
    ],
)
def test_an_old_name_warns_once_at_the_callers_line(statement, warning):
    command = [sys.executable, "-Walways", "-c", f"{statement}\n{statement}"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert said.count("DeprecationWarning") == 1 and f"<string>:1: DeprecationWarning: {warning}" in said


def test_an_old_path_shares_its_classes_and_settings_with_the_new_one(monkeypatch):
    assert load("errors").ForgeError is ForgeError
    limit = tables.MAX_BYTES
    monkeypatch.setattr(load("tables"), "MAX_BYTES", 5)
    assert tables.MAX_BYTES == 5
    monkeypatch.undo()
    assert limit == tables.MAX_BYTES


def test_a_step_still_runs_under_its_old_name():
    assert "usage:" in subprocess.check_output([sys.executable, "-m", "triton_forge.finish", "--help"], text=True)


def load(name):
    return importlib.import_module(f"triton_forge.{name}")


def test_old_keywords_and_new_ones_give_the_same(forge):
    options = load("package.choices").Choices(LINUX, LINUX, ("3.12",))
    old, new = load("package.plan").jobs(forge, choices=options), load("plan.wheel").jobs(forge, options=options)
    assert [job.key for job in old] == [job.key for job in new] and all(job.locks[0].package for job in old)
    keys = load("cli.cache_key").keys
    assert keys(forge, choices=options) == keys(forge, options=options) == keys(forge, options)


def test_a_seal_has_its_workshop(tmp_path):
    seal = load("package.seal").Seal(workshop=tmp_path, tools=tmp_path / "tools", mounted=True)
    assert (seal.workshop, str(seal.inner(tmp_path / "a"))) == (tmp_path, "/forge/a")


def test_pins_still_give_an_sbom_its_versions(forge):
    def versions(pins, inputs):
        document = load("sbom").describe("triton", "3.8.0", LINUX, pins, inputs)
        return {each["name"]: each.get("version") for each in document["components"]}

    of_wheel = versions(forge.pins, {"triton-3.8.0.whl": "0" * 64})
    assert of_wheel["llvm"] == forge.pins.llvm.commit and of_wheel["pybind11"] is None
    assert versions(forge.pins, {"source.tar.gz": "0" * 64})["pybind11"] == forge.pins.tool("pybind11")


def test_pins_still_fill_the_requests_of_the_steps(forge, tmp_path):
    request = load("finish.steps").Request("triton", tmp_path, forge.pins, LINUX, forge.root, None, ("0001",))
    assert (request.target, request.project, request.skip_patches) == (LINUX, forge.root, ("0001",))
    assert request.pins is forge.pins and request.local("3.8.0") == f"3.8.0+forge.{forge.pins.forge.build}"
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


def test_a_patch_of_edits_and_hunks_is_read_and_applied(tmp_path):
    patches = load("finish.patches")
    diff = "--- a/x\n+++ b/x\n@@ -2,2 +2,2 @@\n b\n-c\n+d\n\\ No newline at end of file\n"
    patch = patches.parse("0001-x.patch", projects.HEADER + diff)
    assert patch.edits == (patches.Edit("x", False, False, (patches.Hunk(1, ("b\n", "c\n"), ("b\n", "d")),)),)
    creation = patches.Edit("new", True, False, (patches.Hunk(0, (), ("text\n",)),))
    by_hand = patches.Patch("0002-y.patch", "", {}, (creation, *patch.edits))
    (tmp_path / "x").write_text("moved\na\nb\nc\n")
    patches.apply_all([by_hand], tmp_path)
    assert [(tmp_path / name).read_text() for name in ("x", "new")] == ["moved\na\nb\nd", "text\n"]
    assert [misfit.path for misfit in patches.misfits([patch], tmp_path)] == ["x"]


def test_what_cannot_work_any_more_says_what_to_use(forge):
    drafts = load("package.drafts").Drafts(forge, load("package.choices").Choices(LINUX, LINUX, ("3.12",)))
    with pytest.raises(ForgeError, match=r"triton_forge\.plan\.wheel\.jobs"):
        load("package.jobs").Job("triton", "3.8.0", 1, LINUX, False, "py312", {}, ())
    with pytest.raises(ForgeError, match=r"triton_forge\.plan\.wheel\.jobs"):
        drafts.part("triton", "3.8.0", "3.12")
    with pytest.raises(ForgeError, match=r"builder\.stage\(job, project, root\)"):
        load("package.builder").stage(drafts.base("triton-mps", "3.8.0", "any"), None, None)
    assert drafts.triton_variables()["glibc"] == forge.pins.linux.glibc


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
