"""Runs an installed Python with no variables but those given: on Linux, or on a stand-in Mac."""

import json
import subprocess

import pytest

from tools.stand_ins import apple_mac

LAUNCHES = apple_mac.HERE / "metal_launches.py"
# What it gives with either backend, on the default Mac.
LAUNCH_RESULTS = [
    ("histogram", {"arch": "apple-m2-pro", "metallib": ""}),
    ("half scalar", -1.5),
    ("tuple", -15),
    ("huge scalar", -2),
    ("reinterpreted", 7),
    ("null pointer", 31),
    ("aligned matmul", True),
    ("fp8", 2.5),
    ("empty grid", 0),
    ("true assertion", 5),
    ("hooks", ["enter", "exit"]),
]


def run(python, *arguments, **variables):
    environment = {name: str(value) for name, value in variables.items()}
    flags = [] if "PYTHONPYCACHEPREFIX" in variables else ["-B"]
    return subprocess.run([python, *flags, *arguments], env=environment, capture_output=True, text=True, cwd="/")


def output_of(python, *arguments, **variables):
    done = run(python, *arguments, **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Macs:
    """Each run gets a new Mac with an empty home. Only bytecode and what the CPU stand-in has compiled are shared."""

    def __init__(self, python, tmp_path_factory, **variables):
        if run(python, "-c", "import importlib.util as u; exit(not u.find_spec('torch'))").returncode:
            pytest.skip("this environment has no PyTorch for the stand-in Mac to use")
        self.python, self.directories = python, tmp_path_factory
        shared = tmp_path_factory.getbasetemp()
        # PyTorch is installed without bytecode, and compiling it anew would be most of each run.
        caches = {"TRITON_MPS_CPU_CACHE_DIR": shared / "stand-in", "PYTHONPYCACHEPREFIX": shared / "bytecode"}
        self.variables = caches | variables

    def run(self, mac, *arguments, status=0, **variables):
        """The output, and the calls of Apple's programs."""
        home = self.directories.mktemp("a mac")
        done = run(self.python, *arguments, **mac.install(home) | {"HOME": home} | self.variables | variables)
        assert done.returncode == status, done.stdout + done.stderr
        assert not (home / "installer-window").exists()
        return done.stdout + done.stderr * bool(status), apple_mac.calls(home)

    def launch(self, mac, *names, **variables):
        output, calls = self.run(mac, LAUNCHES, *names, **variables)
        return json.loads(output), calls
