"""What nix/providers/pinned takes from locks/, beyond what the conda builds use."""

from dataclasses import dataclass

from pydantic import NonNegativeInt

from triton_forge import progress
from triton_forge.inputs import locks, store, tables, toolchains, transfer
from triton_forge.inputs.pins import Download, Pins
from triton_forge.inputs.project import Project
from triton_forge.inputs.tables import Sha256, Word
from triton_forge.inputs.toolchains import Environment
from triton_forge.steps import files
from triton_forge.steps.targets import TARGETS, Target

SEED_PYTHON = "3.14"  # the first whose standard library reads zstd, and so .conda files
NUMPY_LOCK = "locks/nix-numpy.toml"


def targets(host: Target) -> list[Target]:
    """Those that `host` can build for."""
    return [t for t in TARGETS.values() if t.is_linux and (t == host or toolchains.can_emulate(t, host))]


def seed(pins: Pins, host: Target) -> Environment:
    specs = (*toolchains.python(SEED_PYTHON, host).specs, f"patchelf =={pins.tool('patchelf')}")
    return Environment("nix-seed", host, (*specs, toolchains.sysroot(pins, host)))


def environments(pins: Pins, host: Target) -> list[Environment]:
    """Each locked environment that Nix alone uses."""
    if not host.is_linux:
        return []
    # Only its pure packages are used. Solved for the oldest Python, they serve every one.
    oldest = toolchains.python(pins.all_pythons[0], host).specs
    return [
        seed(pins, host),
        Environment("nix-shell", host, ("bash", "coreutils", "patch")),
        Environment("nix-smoke", host, ("lit", "packaging", "pytest", *oldest)),
        *(Environment("nix-runtime", t, (toolchains.sysroot(pins, t), "libstdcxx", "libzlib")) for t in targets(host)),
    ]


def check_locks(project: Project, host: Target, python: str, cross: bool = True) -> None:
    """Stops at a lock that is behind the pins, and writes one that this host never had."""
    pins = project.pins
    needed = [*environments(pins, host), toolchains.hatchling(pins, host), toolchains.python(pins.forge.python, host)]
    for target in targets(host) if cross else [host]:
        needed += [toolchains.python(python, target), toolchains.cc(pins, target, host)]
        _lock_numpy(project, target, python)
    for environment in needed:
        locks.load(project, environment)


@dataclass(frozen=True)
class LockedWheel:
    name: Word
    sha256: Sha256
    size: NonNegativeInt


@dataclass(frozen=True)
class WheelLock:
    format: int
    wheel: dict[Word, LockedWheel]  # by PYTHON.TARGET


def _lock_numpy(project: Project, target: Target, python: str) -> None:
    """A wheel, since it brings its own BLAS and since mirrors of conda-forge often lack NumPy for Arm."""
    path, key = project.root / NUMPY_LOCK, f"{python}.{target.name}"
    wheels = tables.decode(WheelLock, tables.read(path), str(path)).wheel if path.exists() else {}
    if key in wheels:
        return
    progress.say(f"NumPy has no lock for Python {python} on {target.name} yet; writing {path}. Keep it.")
    newest = _newest_numpy(project, target, python)
    rows = tables.encode(wheels)
    rows[key] = {"name": newest.name, "sha256": newest.sha256, "size": newest.size}
    lines = [f'"{name}" = {locks.inline(row)}' for name, row in sorted(rows.items())]
    head = "# Written by `triton-forge nix-build`. Delete a line to move it to the newest release."
    files.write_text(path, "\n".join([head, f"format = {locks.FORMAT}", "", "[wheel]", *lines, ""]))


def _newest_numpy(project: Project, target: Target, python: str) -> Download:
    glibc_minor = int(project.pins.linux.glibc.split(".")[1])
    platforms = [f"--platform=manylinux_2_{minor}_{target.machine}" for minor in range(glibc_minor, 16, -1)]
    with files.scratch(project.store) as directory:
        store.pip(
            ["download", "--no-deps", *transfer.for_python(python), *platforms, "-d", directory, "numpy"], directory
        )
        return store.Store(project.store).add(next(directory.glob("*.whl")))
