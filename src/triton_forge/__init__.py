"""Builds Triton from pins: inputs -> plan -> run (the steps) -> check -> channel."""

import sys

from triton_forge import moved

__version__ = "0.2.0"

# First in line, or a module under an old package's path would be found and run a second time.
sys.meta_path.insert(0, moved.Importer())
