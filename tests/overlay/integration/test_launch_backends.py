"""Which backends Triton has, whatever else is installed and however it is packed."""

import json
import re
import shutil
import subprocess
import zipfile

import pytest

from tests.overlay.integration.launch_hosts import PINS, SCRIPTS, every_line
from triton_forge.inputs.store import Store
from triton_forge.steps import portable
from triton_forge.steps.finish import steps
from triton_forge.steps.finish.request import Request
from triton_forge.steps.targets import TARGETS, host_target

pytest_plugins = ["tests.overlay.integration.launch_hosts"]

BACKENDS = "import triton; print(*sorted(set(triton.backends.backends) - {'apple'}))"


def vendor(entry_point):
    return {
        "Other_Vendor-1.0.dist-info/METADATA": "Name: other-vendor\nVersion: 1.0\n",
        "Other_Vendor-1.0.dist-info/entry_points.txt": f"[triton.backends]\r\n# a comment\r\n{entry_point}\r\n",
    }


@pytest.mark.parametrize("place", ["site", "site.zip"])
def test_out_of_tree_backend_is_found(our_host, place):
    files = vendor("other=other_backend") | {
        "other_backend/__init__.py": "",
        "other_backend/compiler.py": "from triton.backends.amd.compiler import HIPBackend",
        "other_backend/driver.py": "from triton.backends.amd.driver import HIPDriver",
    }
    with zipfile.ZipFile(our_host.tmp / "site.zip", "w") as archive:
        for name, text in files.items():
            our_host.write(f"site/{name}", text)
            archive.writestr(name, text)
    assert our_host.output("-c", BACKENDS, env={"PYTHONPATH": f"/tmp/{place}"}) == "amd nvidia other"


@every_line
@pytest.mark.parametrize("module", ["gone", "triton.backends.gone", "json"])
def test_broken_backend_is_named_and_left_out(our_host, module):
    for name, text in vendor(f"other = {module}").items():
        our_host.write(f"site/{name}", text)
    done = our_host.run("-W", "error::UserWarning", "-c", BACKENDS, env={"PYTHONPATH": "/tmp/site"})
    assert done.stdout == "amd nvidia\n"
    assert "backend 'other' of the package other-vendor" in done.stderr


def test_broken_backend_of_tritons_own_is_still_an_error(our_host):
    mounts = our_host.replacing("backends/nvidia/driver.py", "raise ValueError('damaged')")
    assert our_host.error("-c", BACKENDS, mounts=mounts).endswith("ValueError: damaged\n")


@every_line
def test_own_backends_need_no_dist_info(our_host):
    (info,) = our_host.triton.parent.glob("triton-*.dist-info")
    our_host.launch(mounts=["--tmpfs", info])


@pytest.mark.slow
def test_frozen_program_compiles_with_no_c_compiler(new_host, install, triton_line, tmp_path):
    python = install(triton_line, "pyinstaller")
    shutil.copy(SCRIPTS / "launch_steps.py", tmp_path)
    freeze = [python, "-m", "PyInstaller", "--add-data=launch_steps.py:.", "launch_steps.py"]
    subprocess.run(freeze, cwd=tmp_path, env={"HOME": tmp_path, "PATH": "/usr/bin:/bin"}, check=True)
    host = new_host(python, site=tmp_path / "dist")
    without_python = ["--tmpfs", host.prefix, "--chdir", host.site / "launch_steps/_internal"]
    printed = host.output(python=host.site / "launch_steps/launch_steps", bare=True, mounts=without_python)
    assert "exit with_scratch" in json.loads(printed)["events"]


def test_apple_backend_is_forwarded_only_when_asked_for(our_host):
    code = """
import sys, triton
triton.runtime.cache.triton_key()
assert "triton.backends.apple" not in sys.modules
from triton.backends.apple.compiler import MPSBackend
from triton.backends.apple import driver
print(MPSBackend is triton.backends.backends["apple"].compiler, driver.MPSDriver.__module__)
"""
    assert our_host.output("-c", code) == "True triton_apple.backend.driver"


@every_line
def test_backend_may_have_every_assigned_variable_carried(our_host):
    assert our_host.output("/tmp/scripts/loop_carries.py").split() == ["2", "2", "1", "1"]


@every_line
def test_variable_that_a_loop_loses_is_named_with_its_line(our_host):
    lines = enumerate((SCRIPTS / "lost_variables.py").read_text().splitlines(), start=1)
    marked = {(str(number), line.split()[-1]) for number, line in lines if "# loses" in line}
    done = our_host.run("-Werror::UserWarning", "/tmp/scripts/lost_variables.py", env={"TRITON_DEFAULT_FP_FUSION": 1})
    assert done.returncode == 0, done.stderr
    assert sorted(re.findall(r"/tmp/scripts/lost_variables.py:(\d+): .*? `(\w+)`", done.stderr)) == sorted(marked)
    assert len(marked) == 3


AS_ON_PYTHON_315 = """
import ast, triton, triton.language as tl
from triton.backends.compiler import GPUTarget

def strictly(node, **fields):
    assert {"target", "annotation", "simple"} <= set(fields)
    vars(node).update(fields)

@triton.jit
def running_sum(x):
    tl.store(x + tl.arange(0, 32), tl.cumsum(tl.load(x + tl.arange(0, 32))))

ast.AnnAssign.__init__ = strictly
triton.compile(triton.compiler.ASTSource(running_sum, {"x": "*fp32"}), GPUTarget("cuda", 90, 32))
print("compiled")
"""


def test_the_front_end_gives_ast_nodes_every_field_that_python_315_requires(our_host, triton_line):
    if not PINS.for_line(triton_line).triton.apple:
        pytest.skip(f"no package of Triton {triton_line} serves Python 3.15")
    assert our_host.output(our_host.write("strict.py", AS_ON_PYTHON_315)) == "compiled"


def test_absent_apple_backend_is_named(our_host):
    code = "import triton, sys; sys.modules['triton_apple'] = None; import triton.backends.apple.compiler"
    error = our_host.error("-c", code).splitlines()[-1]
    assert error.startswith("ModuleNotFoundError") and "Install triton-mps" in error


@pytest.fixture
def portable_host(new_host, forge, python, triton_line, install, tmp_path):
    """The files of a Mac's `triton`."""
    pins = forge.pins.for_line(triton_line)
    if not pins.triton.apple:
        pytest.skip(f"the portable core does not serve Triton {triton_line}")
    upstream = Store(forge.store).get(pins.triton_wheel(host_target(), python))
    raw = portable.build(upstream, forge.root / "src/triton_core", "py3-none-macosx_14_0_arm64", tmp_path)
    steps.finish(Request("triton", raw, TARGETS["osx-arm64"], forge.root, 1), tmp_path / "site")
    host = new_host(install(triton_line), site=tmp_path / "site")
    host.env["LD_LIBRARY_PATH"] = None
    return host


def test_a_mac_with_no_backend_is_told_which_package_it_lacks(portable_host):
    code = "import sys, triton; sys.platform = 'darwin'; triton.runtime.driver.active.get_current_target()"
    assert "Install triton-apple" in portable_host.error("-S", "-c", code)


def test_portable_core_names_the_origin_that_compiles_for_cuda(portable_host):
    code = """
import triton
print(triton.runtime.cache.triton_key() != "", triton.backends.backends, flush=True)
triton.compiler.make_backend(triton.backends.compiler.GPUTarget("cuda", 90, 32))
"""
    done = portable_host.run("-S", "-c", code)
    assert done.stdout == "True {}\n"
    assert "--origin source" in done.stderr
