"""Fixtures of the Nix tests, which load them with `pytest_plugins = ["tests.forge.integration.nix_stores"]`."""

import shutil
from dataclasses import replace

import pytest

from triton_forge.run.nix import client, flake
from triton_forge.steps.targets import host_target


@pytest.fixture(scope="session")
def nix(forge):
    if not host_target().is_linux:
        pytest.skip("these tests are written for Linux hosts")
    if not shutil.which("nix"):
        pytest.skip(f"there is no nix: {client.GET_NIX}")
    return client.connect(forge)


@pytest.fixture
def checkout(forge, tmp_path):
    """A copy of the project to edit, with no git, in a folder whose name has spaces."""
    root = tmp_path / "my triton forge"
    flake.copy_sources(forge.root, root)
    return replace(forge, root=root)
