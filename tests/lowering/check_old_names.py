"""Every module-level name of triton-apple 0.1 can still be imported, and called with the same parameters."""

import importlib
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

LINES = Path(__file__).with_name("names_of_0_1.txt").read_text().splitlines()[1:]
MODULES = {module: names for module, *names in map(str.split, LINES)}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("module", MODULES)
def test_each_name_is_there_and_takes_its_parameters(module):
    for written in MODULES[module]:
        name, has_parameters, parameters = written.removesuffix(")").partition("(")
        found = getattr(importlib.import_module(module), name)
        if has_parameters:
            old = [each for each in parameters.split(",") if each]
            inspect.signature(found).bind(*old)
            assert list(inspect.signature(found).parameters)[: len(old)] == old, written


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
