"""Runs tests/lowering on each line of Triton that the Apple backend serves."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from triton_forge.inputs.store import Store
from triton_forge.steps import portable
from triton_forge.steps.targets import target_named

TESTS = Path(__file__).parents[1]


@pytest.fixture(scope="module", params=portable.LINES)
def site(request, forge, tmp_path_factory):
    tree = tmp_path_factory.mktemp("lowering") / "site"
    wheel = forge.pins.for_line(request.param).triton_wheel(target_named("linux-64"), forge.pins.forge.python)
    portable.lay_out(Store(forge.store).get(wheel), forge.root / "src/triton_core", tree)
    (info := tree / "triton_apple-0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: triton-apple\n")
    (info / "entry_points.txt").write_text("[triton.backends]\napple = triton_apple.backend\n")
    return tree


@pytest.mark.parametrize("checks", sorted(TESTS.glob("lowering/check_*.py")), ids=lambda path: path.stem)
def test_the_checks_pass(forge, site, checks):
    variables = {
        "PYTHONPATH": os.pathsep.join(map(str, [site, forge.root / "src", forge.root])),
        "TRITON_MPS_DEVICE": "cpu",
        "TRITON_CACHE_DIR": str(site.with_name("cache")),
    }
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--noconftest", checks]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
