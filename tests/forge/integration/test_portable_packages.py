"""The Mac's package of Triton is the one that runs on Linux."""

import re

import pytest

from triton_forge.cli import main
from triton_forge.steps import archives
from triton_forge.steps.targets import host_target


def contents(package):
    installed = archives.members(package, re.compile(r"site-packages/triton/.*").fullmatch)
    return {member.name: member.content.read() for member in installed}


@pytest.mark.slow
@pytest.mark.skipif(not host_target().is_linux, reason="compares a Mac's package with a Linux host's")
def test_a_mac_gets_the_very_files_that_linux_tests(python, tmp_path):
    targets = ("osx-arm64", host_target().name)
    options = ["--origin=portable", "--only=triton", "--python", python, "--dist", str(tmp_path)]
    assert main(["build", "--target", ",".join(targets), *options]) == 0
    mac, linux = (contents(next((tmp_path / "channel" / target).glob("triton-3*.conda"))) for target in targets)
    assert len(mac) > 100
    assert mac == linux
