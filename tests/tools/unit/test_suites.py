"""`pixi run test` reaches every test, and sends each path to the environment that it needs."""

import sys

import pytest

from tools import suites
from triton_forge.steps import portable
from triton_forge.steps.targets import host_target

pytestmark = pytest.mark.skipif(not host_target().is_linux, reason="a Mac leaves out the suites that simulate one")


@pytest.fixture(autouse=True)
def in_the_checkout(project, monkeypatch):
    monkeypatch.chdir(project)


def test_every_test_file_is_in_some_suite(project):
    apart = [suite.path for suite in (*suites.suites(), suites.EXAMPLES)]
    for path in project.glob("tests/**/test_*.py"):
        assert path.parent.name in ("unit", "integration") or any(map(path.is_relative_to, apart)), path


@pytest.mark.parametrize(("allowed", "status"), [(0, 1), (1, 0), (2, 1), (None, 0)])
def test_a_whole_suite_fails_if_it_skips_more_or_less_than_it_should(forge, tmp_path, allowed, status):
    python = [sys.executable, "-c", "print('3 passed, 1 skipped')"]
    suite = suites.Suite(suites.APPLE, "here", lambda *_: (python, {}), skips=allowed)
    assert suites.run(forge, suite, [str(suite.path)], tmp_path, in_background=True) == status


def test_flags_alone_go_to_every_suite():
    paths, chosen, flags = suites.plan(["-k", "test"])
    assert (paths, flags) == ([], ["-k", "test"]) and len(chosen) == len(list(suites.suites()))


def test_one_test_of_a_kernel_runs_on_each_line_with_no_build():
    paths, chosen, flags = suites.plan([name := "tests/apple/kernels/test_dots.py::test_x", "--pdb"])
    assert (paths, flags) == (None, ["--pdb"])
    assert [(suite.is_built, words) for suite, words in chosen] == [(False, [name])] * len(portable.LINES)


def test_a_component_has_its_own_suites_and_no_others():
    assert suites.plan(["tests/forge"]) == (["tests/forge"], [], [])
    paths, chosen, _ = suites.plan(["tests/apple"])
    assert paths == ["tests/apple"] and len(chosen) == len(list(suites.suites()))
    paths, chosen, _ = suites.plan(["tests/apple/simulated_mac"])
    assert paths is None and {suite.path.parent.name for suite, _ in chosen} == {"simulated_mac"}
