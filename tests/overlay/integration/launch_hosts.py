"""Throwaway hosts on which a test launches a kernel: a read-only sandbox, an ordinary user and a stub driver.

Test modules load the fixtures by naming this module in `pytest_plugins`. They test the default line of Triton, or the
one in TRITON_FORGE_TEST_LINE. A test marked `every_line` also runs on the others, as a slow test.
PYTEST_DONT_REWRITE: some import it first, and its assertions carry their own messages.
"""

import functools
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tools.stand_ins import stub_driver
from triton_forge.cli import main
from triton_forge.inputs.project import Project
from triton_forge.inputs.store import Store
from triton_forge.run import environments
from triton_forge.steps.finish.parts import parts_of
from triton_forge.steps.targets import host_target

SCRIPTS = Path(__file__).with_name("launch_scripts")
STAND_IN_TORCH = Path(__file__).parents[3] / "benchmarks/workloads/stand_in_torch.py"
USER = 1000
DRIVER = "/tmp/driver/libcuda.so.1"
ENVIRONMENT = {
    "HOME": "/tmp/home",
    "PATH": "/usr/bin:/bin",
    "LD_LIBRARY_PATH": "/tmp/driver",
    "PYTHONPYCACHEPREFIX": "/tmp/bytecode",
}
C_RUNTIME = ("libc.so.6", "libm.so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0", "libutil.so.1", "libgcc_s.so.1")
PINS = Project.find().pins
LINE = os.environ.get("TRITON_FORGE_TEST_LINE", PINS.line)
OTHER_LINES = [pytest.param(line, marks=pytest.mark.slow) for line in PINS.lines if line != LINE]
every_line = pytest.mark.parametrize("triton_line", [LINE, *OTHER_LINES])


def c_runtime_mounts():
    maps = Path("/proc/self/maps").read_text().split()
    folder = next(Path(word).parent for word in maps if Path(word).name.startswith(("libc.so", "libc-2")))
    loader = next(Path("/").glob(f"lib*/{Path(host_target().loader).name}"))
    paths = (loader, *(folder / name for name in C_RUNTIME), "/proc")  # the loader reads $ORIGIN from /proc
    return [word for path in paths for word in ("--ro-bind", path, path)]


@dataclass(frozen=True)
class Host:
    """`tmp` is the sandbox's /tmp, which holds the home folder and the driver."""

    bwrap: Path
    python: Path
    tmp: Path
    bytecode: Path  # shared by all hosts: a fresh conda Python's own is stale, and its prefix is read-only here
    site: Path | None = None  # holds Triton, if the prefix does not
    env: dict = field(default_factory=dict)

    @property
    def prefix(self):
        return self.python.parents[1]

    @property
    def triton(self):
        return (self.site or next(self.prefix.glob("lib/python3.*/site-packages")).resolve()) / "triton"

    def file(self, name):
        """Upstream's triton/`name`, in whichever package holds it."""
        return next(self.triton.parent.glob(f"triton_*/[0-9]*/{name}"), self.triton / name)

    @property
    def cache(self):
        return self.tmp / "home/.triton/cache"

    def run(self, *arguments, env=None, mounts=(), bare=False, python=None):
        """Runs Python. A `bare` host has only the C runtime and Python's prefix. None in `env` unsets a variable."""
        variables = {**ENVIRONMENT, **self.env, **(env or {})}
        if self.site:
            variables["PYTHONPATH"] = ":".join(filter(None, (variables.get("PYTHONPATH"), str(self.site))))
        command = [
            *(self.bwrap, "--unshare-user", "--unshare-net", "--uid", USER, "--gid", USER, "--cap-drop", "ALL"),
            *(c_runtime_mounts() if bare else ("--ro-bind", "/", "/")),
            *("--dev", "/dev", "--bind", self.tmp, "/tmp", "--ro-bind", self.prefix, self.prefix),
            *("--ro-bind", SCRIPTS, "/tmp/scripts", "--bind", self.bytecode, "/tmp/bytecode"),
            *(("--ro-bind", self.site, self.site) if self.site else ()),
            *(*mounts, "--remount-ro", "/", "--chdir", "/"),
            *(word for name, value in variables.items() if value is not None for word in ("--setenv", name, value)),
            *(python or self.python, *arguments),
        ]
        return subprocess.run(list(map(str, command)), env={}, capture_output=True, text=True, timeout=300)

    def output(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def error(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode != 0, done.stdout
        return done.stderr

    def launch(self, *arguments, **options):
        """Launches a kernel, checks that the driver got it, and returns what launch.py saw."""
        done = self.run("/tmp/scripts/launch.py", *arguments, **options)
        assert done.returncode == 0, done.stderr
        seen = json.loads(done.stdout)
        assert seen["launches"] > 0
        return {**seen, "stderr": done.stderr}

    def failed_launch(self, *arguments, **options):
        return self.error("/tmp/scripts/launch.py", *arguments, **options)

    def write(self, name, text, mode=0o644):
        """Writes a file under the sandbox's /tmp, and returns its path there."""
        path = self.tmp / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return f"/tmp/{name}"

    def replacing(self, name, text, mode=0o644):
        """Mounts that show `text` in place of the file `name` of the triton package."""
        self.write(f"replaced/{name}", text, mode)
        return ["--ro-bind", self.tmp / "replaced" / name, self.file(name)]

    def add_stand_in_torch(self):
        """Puts it on the path that this returns."""
        self.write("stand_in/torch.py", STAND_IN_TORCH.read_text())
        return "/tmp/stand_in"


@pytest.fixture(scope="session")
def new_host(request, tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("CUDA launches are Linux only")
    bwrap = request.getfixturevalue("bwrap")
    driver = stub_driver.build(tmp_path_factory.mktemp("driver"))
    bytecode = tmp_path_factory.mktemp("bytecode")

    def make(python, site=None):
        tmp = tmp_path_factory.mktemp("host")
        (tmp / "home").mkdir()
        shutil.copytree(driver.parent, tmp / "driver")
        return Host(bwrap, python, tmp, bytecode, site)

    return make


@pytest.fixture(scope="session")
def install(forge, python, dist):
    """Gives the Python of a conda environment with our Triton of a line, and with more packages."""

    @functools.cache
    def build(line, python):
        assert main(["build", "--python", python, "--triton", line]) == 0

    @functools.cache
    def make(line, *specs, python=python):
        build(line, python)
        specs = [f"triton =={PINS.for_line(line).triton.version}", "triton-smoke", *specs]
        return environments.installed(forge, host_target(), python, specs) / "bin/python"

    return make


@pytest.fixture(scope="session")
def install_official(forge, python, dist):
    """Gives the Python of an environment with upstream's wheel of a line, and with our triton-smoke wheel."""

    @functools.cache
    def make(line):
        wheel = Store(forge.store).get(PINS.for_line(line).triton_wheel(host_target(), python))
        wheels = [wheel, *forge.wheels.glob("triton_smoke-*.whl")]
        specs = ["lit", "numpy", "pytest", "tomli"]
        return environments.installed(forge, host_target(), python, specs, wheels) / "bin/python"

    return make


@pytest.fixture
def triton_line():
    return LINE


@pytest.fixture
def our_host(new_host, install, triton_line):
    return new_host(install(triton_line))


@pytest.fixture
def official_host(new_host, install_official, triton_line):
    host = new_host(install_official(triton_line))
    if triton_line == "3.7":  # which cannot launch without PyTorch
        host.env["PYTHONPATH"] = host.add_stand_in_torch()
    return host


@pytest.fixture
def crowded_host(new_host, install, triton_line):
    """Our Triton with every optional package, beside other LLVMs and another allocator."""
    optional = [name for name, part in parts_of(triton_line).items() if part.extra]
    return new_host(install(triton_line, *optional, "libllvm19", "llvmlite", "libjemalloc"))


@pytest.fixture
def jemalloc(crowded_host):
    return {"LD_PRELOAD": crowded_host.prefix / "lib/libjemalloc.so.2"}
