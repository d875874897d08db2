"""Every patch is a hook that stands alone, and that a test would miss."""

import ast
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.overlay.integration.launch_hosts import LINE, PINS, every_line
from tests.overlay.integration.launch_without_patches import named_tests
from triton_forge.inputs.store import Store
from triton_forge.steps import archives
from triton_forge.steps.finish import patches
from triton_forge.steps.targets import TARGETS

pytest_plugins = ["tests.overlay.integration.launch_hosts"]


@every_line
def test_each_patch_applies_alone_and_each_can_be_skipped(forge, python, triton_line, tmp_path):
    series = patches.series(forge.root / "patches/triton", line=triton_line)
    touched = {name for patch in series for name in patch.files}
    wheel = Store(forge.store).get(PINS.for_line(triton_line).triton_wheel(TARGETS["linux-64"], python))
    archives.unpack(wheel, tmp_path / "upstream", touched.__contains__)
    assert [name for name in touched if not (tmp_path / "upstream" / name).exists()] == [], "new files go in overlay/"
    for patch in series:
        neighbours = [other for other in series if other is not patch and set(other.files) & set(patch.files)]
        for name, subset in {"alone": [patch], "skipped": neighbours}.items():
            tree = shutil.copytree(tmp_path / "upstream", tmp_path / f"{patch.name}.{name}")
            patches.apply_all(subset, tree)
            for file in patch.files:
                ast.parse((tree / file).read_text(encoding="utf-8"))


@pytest.mark.slow
def test_each_patchs_named_test_fails_without_it(project, install, tmp_path):
    install(LINE)
    tests, report = named_tests(project), tmp_path / "report.xml"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-p",
        "tests.overlay.integration.launch_without_patches",
        f"--junitxml={report}",
    ]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([*command, "-o", "junit_family=legacy", "--tb=line", *tests], cwd=project, env=env, check=False)
    cases = ElementTree.parse(report).iter("testcase")
    failures = [(case, failure) for case in cases if (failure := case.find("failure")) is not None]
    # Anything but an assertion, such as a patch that could not be taken out, would prove nothing.
    missed = {
        case.find("properties/property").get("value")
        for case, failure in failures
        if failure.get("message").startswith(("assert", "AssertionError"))
    }
    assert {patch.name for patch in patches.series(project / "patches/triton", line=LINE)} - missed == set()
