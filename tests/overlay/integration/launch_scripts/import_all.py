"""Imports every module of Triton, and prints as JSON the error of each that fails."""

import importlib
import json
import sys
from pathlib import Path

# Most environments have these by chance. Triton does not declare them.
sys.modules.update(setuptools=None, pkg_resources=None, distutils=None)

root = Path(importlib.import_module("triton").__file__).parent
errors = {}
for path in sorted(root.rglob("*.py")):
    name = ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")
    if "hook-" in name:  # PyInstaller runs it
        continue
    try:
        importlib.import_module(name)
    except ImportError as error:
        errors[name] = str(error)
print(json.dumps(errors))
