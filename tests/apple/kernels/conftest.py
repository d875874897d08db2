"""Gives these tests a Triton with no package build: upstream's Python files, on the core and backend in src/.

TRITON_FORGE_TEST_LINE chooses the release of Triton. It must be importable before the tests are collected, and other
tests expect none, so this directory gets a pytest process of its own.
"""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path

from triton_forge.inputs.project import Project
from triton_forge.inputs.store import Store
from triton_forge.steps import portable
from triton_forge.steps.targets import target_named


def lay_out_triton(project, site):
    pins = project.pins.for_line(os.environ.get("TRITON_FORGE_TEST_LINE", project.pins.line))
    wheel = Store(project.store).get(pins.triton_wheel(target_named("linux-64"), pins.forge.python))
    portable.lay_out(wheel, project.root / "src/triton_core", site)
    (info := site / "triton_apple-0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: triton-apple\n")
    (info / "entry_points.txt").write_text("[triton.backends]\napple = triton_apple.backend\n")


project, scratch = Project.find(), Path(tempfile.mkdtemp())
atexit.register(shutil.rmtree, scratch, ignore_errors=True)
lay_out_triton(project, scratch / "site")
sys.path.insert(0, str(scratch / "site"))
os.environ["PYTHONPATH"] = os.pathsep.join(map(str, [scratch / "site", project.root / "src", project.root]))
os.environ["TRITON_CACHE_DIR"] = str(scratch / "cache")
os.environ["TRITON_MPS_DEVICE"] = "cpu"
