"""Smoke tests and diagnosis for an installed Triton. Never imports triton_forge."""

from triton_smoke import _v0_1

_v0_1.install()
