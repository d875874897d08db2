"""The names of triton-apple 0.1 can still be imported, and called as they were."""

import importlib
import subprocess
import sys
from pathlib import Path

from tools.released_names import check


def test_each_released_name_is_there_and_takes_its_arguments():
    assert len(check.released("triton_apple")) > 300
    assert check.problems("triton_apple") == {}


def test_a_facade_warns_once_and_leaves_todays_modules_alone():
    program = """
import warnings
from triton_apple.ir import nodes
before = dict(vars(nodes))
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    from triton_apple.ttir.ir import Op, Value, merges
    import triton_apple.ttir.ir as again
    assert Op is nodes.Op is again.Op and vars(nodes) == before
print(*(f"{each.filename}: {each.message}" for each in caught), sep="\\n")
"""
    source = str(Path(importlib.import_module("triton_apple").__file__).parents[1])
    done = subprocess.run([sys.executable, "-c", program], cwd=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (warning,) = done.stdout.splitlines()
    assert warning.startswith("<string>: triton_apple.ttir.ir has moved")
