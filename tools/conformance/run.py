"""Runs Triton's language tests with the triton-mps of this Python, and prints the tally by kind."""

import argparse
import collections
import json
import os
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

from tools.conformance import kinds, options, suite


class Outcomes:
    """A pytest plugin that keeps each case's kind, and its error."""

    def __init__(self):
        self.cases = {}

    def pytest_runtest_logreport(self, report):
        if report.failed:
            error = dict(report.user_properties).get("error") or report.longreprtext
            self.cases[report.nodeid] = kinds.of_failure(report.nodeid, error), error
        elif report.skipped or report.when == "call":
            self.cases[report.nodeid] = kinds.SKIPPED if report.skipped else kinds.PASSED, ""

    def pytest_collectreport(self, report):
        if report.failed:
            self.cases[report.nodeid] = kinds.UNEXPECTED, report.longreprtext

    def pytest_report_teststatus(self, report):
        """The tally takes the place of pytest's list of failures, most of which are expected."""
        return ("failed", "x", "") if report.failed else None


def run(flags, directory):
    (tests := directory / "tests").mkdir()
    suite.copy(flags.tree, tests, on_the_cpu=flags.device == "cpu")
    (tests / "pytest.ini").write_text("[pytest]\n")
    for cache in ("TRITON_CACHE_DIR", "TRITON_MPS_CPU_CACHE_DIR", "CUPY_CACHE_DIR"):
        os.environ.setdefault(cache, str(directory / "cache"))
    os.environ["TRITON_MPS_DEVICE"] = "cpu" if flags.device == "cpu" else "mps"

    arguments = [
        str(tests),
        "-q",
        "--tb=line",
        "--no-summary",
        "-p",
        "tools.conformance.plugin",
        "-p",
        "no:cacheprovider",
    ]
    arguments += [f"--runs-on={flags.device}", f"--device={'cpu' if flags.device == 'cpu' else 'cuda'}"]
    # Even one job gets a process of its own, so that a crash costs one case and not the whole run.
    arguments += [f"--numprocesses={flags.jobs}", "--dist=worksteal", "--max-worker-restart=100"]
    arguments += [f"--sample={flags.sample}"] if flags.sample else []
    arguments += ["-k", flags.keyword] if flags.keyword else []
    outcomes = Outcomes()
    return pytest.main(arguments, [outcomes]), outcomes.cases


def main():
    parser = argparse.ArgumentParser("python -m tools.conformance.run", description=__doc__, allow_abbrev=False)
    parser.add_argument("tree", type=Path, help="a source tree of Triton")
    options.add_to(parser)
    flags = parser.parse_args()
    if not flags.tree.is_dir():
        parser.error(f"{flags.tree} is not a folder: unpack an archive first")
    if flags.report and not flags.report.parent.is_dir():
        parser.error(f"--report: the folder {flags.report.parent} does not exist")
    try:
        with tempfile.TemporaryDirectory() as directory:
            status, cases = run(flags, Path(directory))
    except suite.NoTests as error:
        parser.error(str(error))

    for name, (kind, error) in sorted(cases.items()):
        if kind == kinds.UNEXPECTED:
            print(f"\n{name}\n{textwrap.indent(error[-1500:], '    ')}")
    if flags.report:
        flags.report.write_text(json.dumps(cases, indent=1, sort_keys=True))
    counts = collections.Counter(kind for kind, _ in cases.values())
    print(f"\n{len(cases):,} cases on {options.DEVICES[flags.device]}")
    for kind, count in counts.most_common():
        print(f"{count:7,}  {kind}")
    finished = status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
    return int(not finished or kinds.UNEXPECTED in counts)


if __name__ == "__main__":
    sys.exit(main())
