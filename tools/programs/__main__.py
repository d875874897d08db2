"""Builds and installs triton-mps, and compares libraries with PyTorch: on a Mac's GPU, or the simulated mps device."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.judge.installed import library
from tools.stand_ins.apple_mac import Mac
from triton_forge import cli
from triton_forge.check import smoke
from triton_forge.inputs.project import Project
from triton_forge.run import environments
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import host_target

HERE = Path(__file__).parent
# For each file check_NAME.py, the pinned libraries that it needs.
LIBRARIES = {
    "mamba": ("mamba-ssm", "einops"),
    "flash_attn": ("flash-attn", "einops"),
    "cut_cross_entropy": ("cut-cross-entropy",),
    "torchao": ("torchao",),
    "bitsandbytes": ("bitsandbytes",),
    "sageattention": ("sageattention",),
    "mlstm": ("mlstm-kernels", "einops"),
    "gemlite": ("gemlite",),
    "training": ("liger-kernel",),
}
NEEDS_NO_PRETENCE = ("training",)
FROM_CONDA_FORGE = ("transformers=5.17.0",)


def import_root(folder):
    """A wheel is unpacked as it is imported, and a source archive has one folder around everything."""
    return next((each.parent for each in folder.glob("*/PKG-INFO")), folder)


def check(project, prefix, name, pytest_flags):
    roots = [import_root(library(project, each)) for each in LIBRARIES[name]]
    packages = tuple(each.parent.name for root in roots for each in root.glob("*/__init__.py"))
    python = [prefix / "bin/python"] if name in NEEDS_NO_PRETENCE else [prefix / "bin/triton-mps", "run"]
    with tempfile.TemporaryDirectory() as scratch:  # some libraries save what they have tuned where they are run
        environment = {**os.environ, "PYTHONPYCACHEPREFIX": str(project.work / "bytecode"), "OMP_NUM_THREADS": "1"}
        path = [project.root, *roots]
        if host_target().is_linux:
            mac = Mac(libraries=packages).install(Path(scratch))
            environment |= {**mac, "TRITON_MPS_CPU_CACHE_DIR": str(project.cache / "stand-in")}
            path.append(mac["PYTHONPATH"])
        environment["PATH"] = os.pathsep.join([str(prefix / "bin"), os.defpath])
        environment["PYTHONPATH"] = os.pathsep.join(map(str, path))
        command = [*python, "-m", "pytest", HERE / f"check_{name}.py", *pytest_flags]
        return subprocess.run(command, env=environment, cwd=scratch).returncode == 0


def main():
    parser = argparse.ArgumentParser(prog="programs-mps", description=f"{__doc__} Other flags go to pytest.")
    parser.add_argument("--only", action="append", choices=LIBRARIES, help="check this library, and not all")
    flags, pytest_flags = parser.parse_known_args()
    if status := cli.main(["build", "--origin=portable"]):
        return status
    project, host = Project.find(), host_target()
    version = project.pins.forge.python
    specs = [smoke.built(project, host, version, origin="portable").spec, "triton-mps", *FROM_CONDA_FORGE]
    prefix = environments.installed(project, host, version, [*specs, *["gxx"] * host.is_linux])
    failed = [name for name in flags.only or LIBRARIES if not check(project, prefix, name, pytest_flags)]
    print(f"These failed: {', '.join(failed)}." if failed else "Every library matches PyTorch.")
    return bool(failed)


try:
    sys.exit(main())
except ForgeError as error:
    sys.exit(f"error: {error}")
