"""What stops the Metal suite before it starts, and which C++ compiler it picks."""

import os
import sys

import pytest

from triton_smoke.errors import SmokeError
from triton_smoke.metal import cpu_stand_in, probe, suite


def program(path, script=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


def test_compilers_are_tried_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "env/python"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("CXX", "left-over-from-another's-environment")
    with pytest.raises(SmokeError, match="conda install"):
        cpu_stand_in.find_compiler()
    on_path = program(tmp_path / "bin/g++")
    assert cpu_stand_in.find_compiler() == [on_path]
    monkeypatch.setenv("CXX", "ccache g++")
    assert [program(tmp_path / "bin/ccache"), "g++"] == cpu_stand_in.find_compiler()
    monkeypatch.setenv("CXX", named := program(tmp_path / "my tools/c++"))
    assert cpu_stand_in.find_compiler() == [named]
    own = program(tmp_path / f"env/{os.uname().machine}-conda-linux-gnu-g++")
    assert cpu_stand_in.find_compiler() == [own]


def test_a_mac_that_cannot_run_kernels_never_falls_back_to_the_cpu(monkeypatch):
    monkeypatch.setattr(probe, "probe", lambda seconds: probe.NO_BACKEND)
    with pytest.raises(SmokeError, match=r"not installed\n  fix: conda install"):
        suite.plan()


@pytest.mark.parametrize(
    ("python", "problem"),
    [("echo", "finds no Apple GPU"), ("echo 'OSError: no libomp' >&2; exit 1", "exit status 1: OSError: no libomp")],
)
def test_a_mac_needs_its_gpu(tmp_path, monkeypatch, python, problem):
    monkeypatch.setattr(probe, "probe", lambda seconds: probe.Diagnosis("ready", "", None, True, True))
    monkeypatch.setattr(sys, "executable", program(tmp_path / "python", python))
    with pytest.raises(SmokeError, match=problem):
        suite.plan()
