"""The runner and the command, on small suites and on Tritons that are missing or broken."""

import subprocess
import sys

import pytest

from triton_smoke import children, cli, runner
from triton_smoke.cuda import cubin, driver
from triton_smoke.cuda.suite import suite_for
from triton_smoke.errors import SmokeError
from triton_smoke.runner import Cases, Counts, Suite


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder on sys.path, holding an empty `triton` whose FileCheck accepts anything."""
    site = tmp_path / "a site"
    (site / "triton").mkdir(parents=True)
    (site / "triton/__init__.py").touch()
    (site / "triton/FileCheck").symlink_to("/usr/bin/true")
    monkeypatch.syspath_prepend(site)
    return site


def suite_of(site, cases, lit="RUN: %python -c pass", **environment):
    (site / "some_cases.py").write_text(f"import os, pytest\n{cases}")
    (site / "lit tests").mkdir()
    (site / "lit tests/one.test").write_text(lit + "\n")
    return Suite(None, "none here", (Cases("cases", ("some_cases",), environment),), site / "lit tests", "all is well")


def smoke(site, *arguments):
    command = [sys.executable, "-m", "triton_smoke", "--backend", "cuda", *arguments]
    environment = {"PYTHONPATH": str(site), "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run(command, env=environment, cwd=site.parent, capture_output=True, text=True, check=False)


def test_every_outcome_is_counted_once(site):
    cases = """
def test_passes(): pass
def test_fails(): assert False
def test_skips(): pytest.skip("no reason")
def test_has_no_fixture(missing): pass
"""
    assert runner.run(suite_of(site, cases, "REQUIRES: sm_999\nRUN: %python -c pass")) == Counts(1, 2, 2)


def test_a_run_in_which_everything_is_skipped_is_no_pass():
    assert not Counts(skipped=3).ok


def test_a_failing_run_line_fails(site):
    assert runner.run(suite_of(site, "def test(): pass", 'RUN: %python -c "exit(1)"')) == Counts(1, 1, 0)


def test_lit_tests_are_skipped_without_filecheck(site, monkeypatch):
    (site / "triton/FileCheck").unlink()
    monkeypatch.setenv("PATH", str(site))
    assert runner.run(suite_of(site, "def test(): pass")) == Counts(1, 0, 1)


def test_filecheck_is_started_by_its_full_path(site):
    (site / "triton/FileCheck").unlink()
    (site / "triton/FileCheck").symlink_to("/bin/sh")
    lit = """RUN: FileCheck -c 'case "$0" in /*) ;; *) exit 1;; esac'"""
    assert runner.run(suite_of(site, "def test(): pass", lit)) == Counts(passed=2)


def test_lit_runs_among_the_artifacts_with_the_whole_environment(site, monkeypatch):
    monkeypatch.setenv("QEMU_EXECVE", "kept")
    cases = "from triton_smoke import runner\ndef test(): (runner.artifacts() / 'made').touch()"
    lit = """RUN: %python -c "import os; open('made'); assert os.environ['QEMU_EXECVE'] == 'kept'" """
    assert runner.run(suite_of(site, cases, lit)) == Counts(passed=2)


def test_a_stage_sets_and_removes_variables(site, monkeypatch):
    monkeypatch.setenv("CPATH", "/somewhere")
    cases = "def test(): assert os.environ['ADDED'] == 'yes' and 'CPATH' not in os.environ"
    assert runner.run(suite_of(site, cases, ADDED="yes", CPATH=None)) == Counts(passed=2)


def test_the_users_pytest_and_lit_settings_are_ignored(site, tmp_path, monkeypatch):
    (tmp_path / "conftest.py").write_text("raise SystemExit('the conftest was read')")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option")
    (site / "plugin.py").write_text("raise SystemExit('the plugin was loaded')")
    (site / "plugin-1.dist-info").mkdir()
    (site / "plugin-1.dist-info/METADATA").write_text("Name: plugin\nVersion: 1")
    (site / "plugin-1.dist-info/entry_points.txt").write_text("[pytest11]\nplugin = plugin")
    monkeypatch.chdir(tmp_path)
    for name, value in {"PYTEST_ADDOPTS": "-k nothing", "PYTEST_PLUGINS": "plugin", "LIT_FILTER": "nothing"}.items():
        monkeypatch.setenv(name, value)
    assert runner.run(suite_of(site, "def test(): pass")) == Counts(passed=2)


def test_variables_that_name_tools_stay_and_those_that_redirect_go(tmp_path):
    inherited = {
        "TRITON_PTXAS_PATH": "p",
        "TRITON_INTERPRET": "1",
        "TRITON_CACHE_DIR": "/mine",
        "TRITON_DUMP_DIR": "/d",
    }
    environment = children.environment(inherited, tmp_path)
    assert environment["TRITON_PTXAS_PATH"] == "p"
    assert environment["TRITON_CACHE_DIR"] == str(tmp_path / "cache")
    assert not {"TRITON_INTERPRET", "TRITON_DUMP_DIR"} & environment.keys()


def test_a_process_that_dies_after_its_cases_pass_is_an_error(site):
    with pytest.raises(SmokeError, match="exit status 9"):
        runner.run(suite_of(site, "import atexit; atexit.register(os._exit, 9)\ndef test(): pass"))


def test_the_last_line_claims_nothing_after_a_failure(site, monkeypatch, capfd):
    suite = suite_of(site, "def test(): assert False")
    monkeypatch.setattr("triton_smoke.cuda.suite.plan", lambda: suite)
    assert cli.main(["--backend", "CUDA"]) == 1
    assert capfd.readouterr().out.endswith("1 failed, 0 skipped\nFAILED. No GPU was used. triton-doctor may say why.\n")


def test_the_report_has_each_failure_with_its_source_and_each_skip(site, monkeypatch, tmp_path):
    cases = """
def test_good(record_property): record_property("source", "good source")
def test_bad(record_property):
    record_property("source", "kernel void bad() {\\n}")
    assert False, os.environ["HOME"] + "/é"
def test_absent(): pytest.skip("no such GPU")
"""
    suite = suite_of(site, cases)
    monkeypatch.setattr("triton_smoke.cuda.suite.plan", lambda: suite)
    monkeypatch.setenv("HOME", "/home/someone")
    monkeypatch.setenv("TRITON_REDIS_PASSWORD", "secret")
    assert cli.main(["--backend", "cuda", "--report", str(tmp_path / "a report.md")]) == 1
    report = (tmp_path / "a report.md").read_text(encoding="utf-8")
    for text in ("cases: 1 passed, 1 failed, 1 skipped", "no such GPU", "~/é", "kernel void bad() {\n}", "| Chip | "):
        assert text in report
    assert not any(text in report for text in ("good source", "someone", "secret"))


def test_a_run_that_breaks_off_is_reported_too(site):
    (site / "triton/__init__.py").write_text("import ctypes; ctypes.string_at(0)")
    assert smoke(site, "--report", "report.md").returncode == 2
    assert "crashed (Segmentation fault" in (site.parent / "report.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--report", "missing/report.md"], "cannot write the report"),
        (["--report", "."], "cannot write the report"),
        (["--compile-only"], "need --backend metal"),
        (["--backend", "metal", "--liger", "missing.whl"], "missing.whl is no wheel of liger-kernel"),
    ],
)
def test_a_bad_flag_stops_the_run_before_it_starts(site, arguments, message):
    result = smoke(site, *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr and "Traceback" not in result.stderr


def test_a_module_that_is_skipped_whole_is_a_skip(site):
    assert runner.run(suite_of(site, "pytest.importorskip('no_such_module')")) == Counts(1, 0, 1)


def test_a_crashing_triton_is_reported(site):
    (site / "triton/__init__.py").write_text("import ctypes; ctypes.string_at(0)")
    result = smoke(site)
    assert result.returncode == 2
    assert "crashed (Segmentation fault" in result.stderr and "fix: run triton-doctor" in result.stderr


def test_a_triton_that_does_not_import_is_reported_once(site):
    (site / "triton/__init__.py").write_text("import setuptools_that_is_missing")
    result = smoke(site)
    assert result.returncode == 2
    assert "setuptools_that_is_missing" in result.stdout and "Compile for" not in result.stdout
    assert "could not load its cases" in result.stderr


def test_the_folder_that_an_uninstall_leaves_is_no_triton(site):
    (site / "triton/__init__.py").unlink()
    result = smoke(site)
    assert result.returncode == 2
    assert "Triton is not installed" in result.stderr and "Traceback" not in result.stderr


def test_require_gpu_fails_without_one_and_runs_nothing(site):
    result = smoke(site, "--require-gpu")
    assert (result.returncode, result.stdout) == (2, "")
    assert "--require-gpu was given, but" in result.stderr


def test_the_last_line_names_only_what_was_compiled():
    suite = suite_for(driver.Survey("absent", "no driver"), triton=(3, 6, 0))
    assert suite.last_line.startswith("No GPU was used")
    assert "sm_121" in suite.last_line and "sm_110" not in suite.last_line


@pytest.mark.parametrize(
    "content", [b"", b".version 8.0\n.target sm_90" * 9, b"\x7fELF".ljust(64, b"\0")], ids=["empty", "ptx", "elf"]
)
def test_other_files_are_no_cubins(content):
    assert cubin.capability(content) is None
