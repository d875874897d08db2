"""What our pyproject.toml files declare, and what earlier releases offered, is there in the conda packages."""

import subprocess

import pytest

from triton_forge.inputs import tables


@pytest.mark.parametrize("package", ["triton_apple", "triton_smoke"])
def test_every_declared_command_and_entry_point_is_installed(project, installed_python, package, tmp_path):
    declared = tables.read(project / "src" / package / "pyproject.toml")["project"]
    for name in declared.get("scripts", {}):
        link = tmp_path / f"a link to {name}"
        link.symlink_to(installed_python.with_name(name))
        for command, variables in ((installed_python.with_name(name), {}), (link, {"PATH": "/usr/bin:/bin"})):
            assert "usage:" in subprocess.check_output([command, "--help"], env=variables, text=True)
    code = f"import importlib.metadata as m; print(*(e.group for e in m.distribution({package!r}).entry_points))"
    groups = subprocess.check_output([installed_python, "-c", code], text=True).split()
    assert set(groups) - {"console_scripts"} == set(declared.get("entry-points", {}))


@pytest.mark.parametrize("package", ["triton_smoke", "triton"])
def test_an_installed_package_has_every_name_that_a_release_had(project, mps_python, package):
    command = [mps_python, "-m", "tools.released_names.check", package]
    done = subprocess.run(command, cwd=project, env={}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
