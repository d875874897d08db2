"""Builds Triton from pins: inputs -> plan -> run (the steps) -> check -> channel."""

from triton_forge._v0_1 import importer

__version__ = "0.2.0"

importer.install()
