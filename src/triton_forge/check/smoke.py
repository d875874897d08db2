"""Installs built packages as a user would, and runs their smoke tests: natively, or under qemu."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from triton_forge import progress
from triton_forge.channel import receipts
from triton_forge.inputs import conda_forge, toolchains
from triton_forge.inputs.project import Project
from triton_forge.plan.job_builder import PORTABLE_LABEL, python_label
from triton_forge.run import environments
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.finish.parts import line_of
from triton_forge.steps.targets import Target

# What the GPU's driver and Apple's tools read. Nothing else of the caller's environment may help a package start.
PASSED_ON = ("CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH", "DEVELOPER_DIR", "TOOLCHAINS", "TMPDIR", "TRITON_MPS_BACKEND")
EXAMPLE_TESTS = "tests/apple/examples"


@dataclass(frozen=True)
class Machine:
    """How this host runs programs of a target."""

    wrapper: tuple[Path, ...]
    environment: Mapping[str, str]

    def command(self, *words: str | Path) -> list[str]:
        return [str(word) for word in (*self.wrapper, *words)]


def machine(project: Project, target: Target, host: Target) -> Machine:
    if target == host:
        return Machine((), {name: os.environ[name] for name in PASSED_ON if name in os.environ})
    if not toolchains.can_emulate(target, host):
        raise ForgeError(f"{target.name} programs cannot run on {host.name}", f"run the tests on a {target.name} host")
    prefix = environments.locked(project, toolchains.emulator(project.pins, target, host))
    qemu = prefix / f"bin/qemu-execve-{target.machine}"
    # This qemu starts child programs, ptxas among them, under itself. That takes no root and no binfmt_misc.
    variables = {"QEMU_EXECVE": str(qemu), "QEMU_LD_PREFIX": str(prefix / target.triple / "sysroot")}
    variables["LD_LIBRARY_PATH"] = str(_libgcc(project, target))
    # Graviton 2's core. qemu's default one is three times slower, and OpenBLAS gives wrong products on it.
    return Machine((qemu,), variables | {"QEMU_CPU": "neoverse-n1"})


def _libgcc(project: Project, target: Target) -> Path:
    """A directory with libgcc_s alone. Every Linux has it and the sysroot has not, and 3.7's newer ptxas needs it."""
    prefix = environments.locked(project, toolchains.python(project.pins.forge.python, target))
    link = project.work / "emulated" / prefix.name / "libgcc_s.so.1"
    link.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        link.symlink_to(prefix / "lib" / link.name)
    return link.parent


@dataclass(frozen=True)
class Built:
    """One `triton` in dist/."""

    path: Path
    origin: str

    @property
    def version(self) -> str:
        return self.path.stem.rsplit("-", 2)[1]

    @property
    def spec(self) -> str:
        return "{} =={} {}".format(*self.path.stem.rsplit("-", 2))


def built(project: Project, target: Target, python: str, line: str | None = None, origin: str | None = None) -> Built:
    """The newest of this line and origin. With no origin, a native core goes before the portable one on Linux."""
    line = line or project.pins.line
    origins = {project.dist / one.package: one.origin for one in receipts.read_all(project.dist).values()}
    found = [
        Built(path, origins.get(path) or ("portable" if "_portable_" in path.name else "wheel"))
        for label in (python_label(python), PORTABLE_LABEL)
        for path in (project.channel / target.name).glob(f"triton-[0-9]*-{label}_*.conda")
    ]
    # A user's checkout may be of any line.
    found = [
        one for one in found if origin in (None, one.origin) and (origin == "source" or line_of(one.version) == line)
    ]
    if not found:
        flags = f"--target {target.name} --python {python} --triton {line}" + (f" --origin {origin}" if origin else "")
        wanted = f"Python {python} on {target.name}, of version {line}" + (
            f" and the {origin} origin" if origin else ""
        )
        raise ForgeError(
            f"{project.channel} has no triton for {wanted}", f"run `triton-forge build {flags}`, or add --build"
        )
    return max(found, key=lambda one: ((one.origin == "portable") != target.is_linux, one.path.stat().st_mtime))


def install(
    project: Project,
    target: Target,
    python: str,
    backend: str,
    line: str | None = None,
    origin: str | None = None,
    examples: bool = False,
) -> Path:
    """The prefix of an environment with what `backend` needs and, if asked, with what examples/ needs."""
    triton = built(project, target, python, line, origin).spec
    if backend != "metal":
        return environments.installed(project, target, python, [triton, "triton-smoke"])
    # Inductor calls the compiler by its plain name. A Mac has Apple's, since it has python3.
    more = ["matplotlib-base", "pandas", *["gxx"] * target.is_linux] if examples else []
    try:
        return environments.installed(project, target, python, [triton, "triton-mps", *more])
    except conda_forge.Unsolvable:
        if not target.is_linux or _has_pytorch(project, target, python):
            raise
    progress.say(
        f"note: your conda-forge has no PyTorch for Python {python} on {target.name}; testing without triton-mps"
    )
    return environments.installed(project, target, python, [triton, "triton-smoke", f"gxx_impl_{target.name} >=13"])


def _has_pytorch(project: Project, target: Target, python: str) -> bool:
    specs = [*toolchains.python(python, target).specs, f"pytorch >={project.pins.pytorch.accepts.min}"]
    try:
        return bool(conda_forge.solve(specs, target, project.pins, project.cache))
    except conda_forge.Unsolvable:
        return False


def run(prefix: Path, on: Machine, arguments: Sequence[str]) -> int:
    with tempfile.TemporaryDirectory() as elsewhere:
        command = on.command(prefix / "bin/python", "-m", "triton_smoke", *arguments)
        return subprocess.run(command, cwd=elsewhere, env=on.environment, stdin=subprocess.DEVNULL).returncode


def run_examples(project: Project, prefix: Path, on: Machine) -> int:
    """The tests of examples/, with the Python and the commands of `prefix`."""
    if not any(prefix.glob("conda-meta/pytorch-*.json")):
        progress.say("note: the examples need PyTorch, so they are left out")
        return 0
    environment = {**on.environment, "PATH": os.pathsep.join([str(prefix / "bin"), os.defpath])}
    command = on.command(prefix / "bin/python", "-m", "pytest", EXAMPLE_TESTS)
    return subprocess.run(command, cwd=project.root, env=environment, stdin=subprocess.DEVNULL).returncode
