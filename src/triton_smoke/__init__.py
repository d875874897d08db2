"""Smoke tests and diagnosis for an installed Triton. Never imports triton_forge."""
