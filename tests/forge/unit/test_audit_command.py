import json
import subprocess
import sys

import pytest

from tests.fixtures.audit_packages import Entry, conda, wheel


def run(*words):
    return subprocess.run([sys.executable, "-m", "triton_forge", "audit", *words], capture_output=True, text=True)


def test_with_no_path_all_of_dist_is_audited_but_not_a_builds_drafts(tmp_path):
    dist = tmp_path / "my dist"
    for directory in ("wheels/.tmp-1", "channel/noarch"):
        (dist / directory).mkdir(parents=True)
    wheel(dist / "wheels", {"a.py": b""})
    conda(dist / "channel/noarch", {"a.py": b""}, subdir="noarch")
    (dist / "channel/noarch/repodata.json").write_text("{}")
    (dist / "wheels/.tmp-1/half.whl").write_text("PK")
    result = run("--dist", dist)
    assert (result.returncode, result.stdout) == (0, "0 findings in 2 packages\n")


def test_findings_are_printed_as_text_or_json_and_fail_the_command(tmp_path):
    package = wheel(tmp_path, {"a.py": Entry(mode=0o666)})
    package = package.rename(package.with_suffix(".WHL"))
    text, as_json = run(package, tmp_path), run("--json", package)
    assert text.returncode == as_json.returncode == 1
    assert text.stdout == f"{package}: a.py: has mode 666: anyone can write it [mode]\n1 finding in 1 package\n"
    finding = {"package": str(package), "path": "a.py", "rule": "mode", "message": "has mode 666: anyone can write it"}
    assert json.loads(as_json.stdout) == {"packages": [str(package)], "findings": [finding], "faults": [finding]}


def test_restricted_files_are_findings_only_with_public(tmp_path):
    package = wheel(tmp_path, {"nvidia/cu13/bin/ptxas": b""})
    assert run(package).returncode == 0
    assert "[restricted]" in run("--public", package).stdout


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("missing", "is not a file or a directory"),
        (".", "holds no conda package"),
        ("a.txt", "not named like a package"),
    ],
)
def test_nothing_to_audit_is_never_a_pass(tmp_path, name, words):
    (tmp_path / "a.txt").write_text("text")
    result = run(tmp_path / name)
    assert result.returncode == 1
    assert words in result.stdout + result.stderr and "Traceback" not in result.stderr
