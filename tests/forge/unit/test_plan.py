"""Which jobs a build has, and which keys change with what. Nothing here builds."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests import projects
from tests.projects import append
from triton_forge.inputs import project_files
from triton_forge.inputs.project import Project
from triton_forge.plan import wheel as plan
from triton_forge.plan.options import Options, Source
from triton_forge.steps.targets import TARGETS

X86, ARM, MAC = (TARGETS[name] for name in ("linux-64", "linux-aarch64", "osx-arm64"))
DEFAULT = Options(X86, X86, ("3.12",))
ON_A_MAC = Options(MAC, MAC, ("3.12",), Source())
LINE = ("triton", "lines", "3.8")
NVIDIAS = {"triton-cuda-tools", "triton-cupti", "triton-disasm"}
NATIVE = {"triton", "triton-dev", "triton-proton", *NVIDIAS}
OURS = {"triton-apple", "triton-smoke"}
EVERYTHING = {*NATIVE, *OURS, "triton-msl", "triton-mps", "triton-cuda"}


@pytest.fixture
def copy(tmp_path):
    return projects.copy(tmp_path / "a copy")


def keys(project, options=DEFAULT):
    return {job.package: job.key for job in plan.jobs(replace(project), options)}


def changed(before, after):
    return {name for name in before if before[name] != after[name]}


@pytest.mark.parametrize(
    ("options", "packages"),
    [
        (DEFAULT, EVERYTHING),
        (replace(DEFAULT, line="3.7"), {*NATIVE, *OURS, "triton-cuda"}),
        (replace(DEFAULT, line="3.9"), {*NATIVE, *OURS, "triton-amd-codegen", "triton-mps", "triton-cuda"}),
        (replace(DEFAULT, portable=True), {"triton", *OURS, "triton-mps"}),
        (replace(DEFAULT, target=MAC), {"triton", *OURS, "triton-mps"}),
        (ON_A_MAC, {"triton-llvm", "triton", "triton-dev", *OURS, "triton-msl", "triton-mps"}),
        (replace(DEFAULT, only=("triton",)), {"triton", "triton-cuda-tools", "triton-apple"}),
        (replace(DEFAULT, only=("triton",), test=False), {"triton"}),
        (replace(DEFAULT, only=("triton",), target=ARM), {"triton"}),
        (replace(DEFAULT, only=("triton-msl",), target=MAC), {"triton-msl"}),
    ],
)
def test_the_packages_of_a_build(forge, options, packages):
    assert set(keys(forge, options)) == packages


def test_all_lines_and_targets_share_one_channel_and_each_job_follows_what_it_installs(forge):
    builds = [
        Options(target, X86, pins.forge.pythons, line=pins.line)
        for target in TARGETS.values()
        for pins in forge.pins.every_line()
        if target.is_linux or pins.triton.apple
    ]
    jobs = plan.joined(forge, builds)
    files = [(job.subdir, job.file_name) for job in jobs]
    assert len(set(files)) == len(files)
    assert [job.package for job in jobs].count("triton-smoke") == 1
    for at, job in enumerate(jobs):
        assert {(each.subdir, each.file_name) for each in job.tested_with} <= set(files[:at])


@pytest.mark.parametrize("other", [{"line": "3.7"}, {"target": MAC}, {"pythons": ("3.10",)}, {"public": True}])
def test_our_own_packages_are_the_same_in_every_build(forge, other):
    here, there = keys(forge), keys(forge, replace(DEFAULT, **other))
    assert [there[name] for name in OURS] == [here[name] for name in OURS]


def test_a_public_build_differs_only_where_restricted_files_were(forge):
    assert changed(keys(forge), keys(forge, replace(DEFAULT, public=True))) == {*NVIDIAS, "triton-dev"}


def test_keys_do_not_depend_on_the_directory(copy, forge):
    assert keys(copy) == keys(forge)


@pytest.mark.parametrize(
    ("options", "pin", "value", "packages"),
    [
        (DEFAULT, "forge.build", 99, EVERYTHING),
        (DEFAULT, "forge.date", "2030-01-01", EVERYTHING),
        (DEFAULT, "pytorch.version", "2.14.9", set()),
        (DEFAULT, "tools.pybind11", "9.0", set()),
        (DEFAULT, (*LINE, "source", "sha256"), "a" * 64, set()),
        (DEFAULT, ("triton", "lines", "3.9", "cuda", "ptxas"), "12.0.1", set()),
        (DEFAULT, "pytorch.accepts.min", "2.14", {"triton-mps", "triton-msl", "triton-smoke"}),
        (ON_A_MAC, (*LINE, "llvm", "commit"), "a" * 40, {"triton-llvm", "triton", "triton-dev"}),
        (ON_A_MAC, (*LINE, "source", "sha256"), "a" * 64, {"triton", "triton-dev"}),
        (ON_A_MAC, "tools.cmake", "4.0.0", {"triton", "triton-dev"}),
    ],
)
def test_a_pin_changes_the_packages_that_read_it_and_no_others(copy, options, pin, value, packages):
    before = keys(copy, options)
    projects.set_pin(copy, pin, value)
    assert changed(before, keys(copy, options)) == packages


@pytest.mark.parametrize(
    ("pattern", "options", "packages"),
    [
        ("patches/triton/common/*.patch", DEFAULT, {"triton"}),
        ("patches/triton/3.9/*.patch", DEFAULT, set()),
        ("overlay/triton/_forge/*.py", DEFAULT, {"triton"}),
        ("src/triton_core/*.py", DEFAULT, set()),
        ("src/triton_core/*.py", replace(DEFAULT, portable=True), {"triton"}),
        ("src/triton_apple/*.py", DEFAULT, {"triton-apple"}),
    ],
)
def test_an_edit_changes_the_packages_that_hold_the_file_and_no_others(copy, pattern, options, packages):
    before = keys(copy, options)
    append(min(copy.root.glob(pattern)))
    assert changed(before, keys(copy, options)) == packages


def test_neither_the_form_of_the_pins_nor_a_stray_file_changes_anything(copy):
    before, pins = keys(copy), copy.root / "pins.toml"
    pins.write_bytes(b"\xef\xbb\xbf" + pins.read_bytes().replace(b"\n", b"\r\n") + b"# a comment\r\n")
    for directory in ("src/triton_smoke", "src/triton_apple", "overlay/triton/_forge", "recipe/triton"):
        for name in (".env", "cli.py~", "cli.py.orig", "#cli.py#", ".cli.py.swp", "LICENSE~", "key.pem"):
            (copy.root / directory / name).write_text("stray")
    assert keys(copy) == before


def test_no_file_of_the_project_is_taken_for_a_stray_one(project):
    if not (project / ".git").exists():
        pytest.skip("only git knows which files are the project's")
    tracked = subprocess.check_output(["git", "ls-files", *project_files.PARTS], cwd=project, text=True).splitlines()
    assert tracked
    assert [name for name in tracked if not project_files.belongs(Path(name))] == []


PLAN_UNDER_WATCH = """
import os, sys
from triton_forge.inputs.project import Project
from triton_forge.plan import wheel as plan
from triton_forge.plan.options import Options, Source
from triton_forge.steps.targets import TARGETS

def watch(event, args):
    writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
    assert not writes and not event.startswith(("socket.", "subprocess.", "os.mkdir")), (event, args)

sys.addaudithook(watch)
for target in TARGETS.values():
    for source in (None, Source()):
        assert plan.jobs(Project.find(), Options(target, target, ("3.12",), source))
"""


def test_planning_writes_nothing_and_reaches_nothing_even_on_a_host_with_no_locks():
    subprocess.run([sys.executable, "-B", "-c", PLAN_UNDER_WATCH], check=True)


def test_the_variants_of_the_recipes_follow_the_pins(copy):
    committed = (Project.find().root / "recipe/variants.yaml").read_text()
    assert plan.project_variants(copy) == committed, "run `triton-forge render --variants`"
    projects.set_pin(copy, "tools.gcc", "99.1")
    projects.run(copy, "render", "--variants")
    assert 'gcc: ["99.1"]' in (copy.root / "recipe/variants.yaml").read_text()
