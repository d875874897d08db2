"""The comparison that needs no GPU: installs each Triton as its users do, and launches on a stub driver."""

import os
import runpy
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks import builds, launches, sizes
from benchmarks.rows import OURS, Row
from triton_forge.channel import dist
from triton_forge.inputs import store
from triton_forge.inputs.pins import Pins
from triton_forge.inputs.project import Project
from triton_forge.plan import wheel as plan
from triton_forge.plan.options import Options
from triton_forge.run import environments
from triton_forge.steps import files
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import host_target

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
LAUNCH_PACKAGES = ("triton", "triton-cuda-tools")
# conda-forge's package cannot compile its driver shim without these, and does not ask for them.
UNDECLARED = ("cuda-cudart-dev",)
NEEDS_PYTORCH = ("3.7",)  # upstream's asks it for the GPU


@dataclass(frozen=True)
class Installation:
    contender: launches.Contender
    download: float  # MB
    size: float
    note: str = ""


def measure(rounds: int, release_dist: Path | None, line: str | None = None) -> tuple[list[Row], str]:
    """A line against its official wheel. With no `line`: the default one, and conda-forge's and our builds too."""
    project = Project.find()
    pins = project.pins.for_line(line) if line else project.pins
    with files.scratch(project.cache) as stubs:
        runpy.run_path(str(project.root / "tools/stand_ins/stub_driver.py"))["build"](stubs)
        shutil.copy(launches.ROOT / "benchmarks/workloads/stand_in_torch.py", stubs / "torch.py")
        env = {"PATH": os.environ.get("PATH", os.defpath), "LD_LIBRARY_PATH": str(stubs)}
        with_torch = {**env, "PYTHONPATH": str(stubs)}
        env = with_torch if pins.line in NEEDS_PYTORCH else env
        installations = [_ours(project, pins, release_dist, env), _official(project, pins, env)]
        installations += [] if line else [_conda_forges(project, with_torch)]
        launch_rows = launches.measure([each.contender for each in installations], rounds, on_gpu=False)
    rows = [
        Row("Download", "MB", {each.contender.name: each.download for each in installations}, charted=True),
        Row("Installed", "MB", {each.contender.name: each.size for each in installations}, charted=True),
        *launch_rows,
        *([] if line else builds.measure(project)),
    ]
    return rows, installations[0].note


def measure_lines(rounds: int, release_dist: Path | None) -> tuple[list[Row], str]:
    """The sizes and times to a first kernel of every line, in one table."""
    rows, notes = [], []
    for pins in Project.find().pins.every_line():
        measured, note = measure(rounds, release_dist, pins.line)
        rows += [replace(row, title=f"{pins.triton.version}: {row.title}") for row in measured if row.charted]
        notes.append(note)
    return rows, " ".join(dict.fromkeys(notes))


def _from_others(project: Project, specs: Sequence[str] = (), wheels: Sequence[Path] = ()) -> Path:
    return environments.installed(
        replace(project, dist=project.cache / "no-dist"), host_target(), PYTHON, specs, wheels
    )


def _ours(project: Project, pins: Pins, release_dist: Path | None, env: Mapping[str, str]) -> Installation:
    release = _release_packages(replace(project, dist=(release_dist or project.dist).resolve()), pins)
    if release_dist and not release:
        raise ForgeError(
            f"{release_dist} holds no release build of Triton {pins.line} from this checkout",
            f"run `triton-forge build --release --triton {pins.line} --dist {release_dist}`",
        )
    if not _release_packages(project, pins):  # an ordinary build would replace them
        builds.build(project.root, project.dist, f"--triton={pins.line}")
    prefix = environments.installed(project, host_target(), PYTHON, [f"triton =={pins.triton.version}"])
    records = sizes.conda_packages(prefix, _from_others(project))
    others = {name: record for name, record in records.items() if name not in LAUNCH_PACKAGES}
    compression = "a `--release` build" if release else "a default build, which compresses less than `--release`"
    return Installation(
        launches.Contender(OURS, prefix / "bin/python", env),
        sizes.download(records, release),
        sizes.installed(prefix, records),
        f"Our download is that of {compression}. Our sizes include {sizes.download(others, {}):.0f} MB to download and "
        f"{sizes.installed(prefix, others):.0f} MB installed for {', '.join(others)}; the wheel uses the host's.",
    )


def _official(project: Project, pins: Pins, env: Mapping[str, str]) -> Installation:
    wheel = store.Store(project.store).get(pins.triton_wheel(host_target(), PYTHON))
    prefix = _from_others(project, wheels=[wheel])
    return Installation(
        launches.Contender("Official wheel", prefix / "bin/python", env),
        wheel.stat().st_size / 1e6,
        sizes.installed_by_pip(prefix / f"lib/python{PYTHON}/site-packages"),
    )


def _conda_forges(project: Project, env: Mapping[str, str]) -> Installation:
    declared = _from_others(project, ["triton"])
    records = sizes.conda_packages(declared, _from_others(project))
    version = records["triton"]["version"]
    completed = _from_others(project, [f"triton =={version}", *UNDECLARED])
    env = {**env, "CPATH": str(next(completed.glob("targets/*/include")))}
    return Installation(
        launches.Contender(f"conda-forge {version}", completed / "bin/python", env),
        sizes.download(records, {}),
        sizes.installed(declared, records),
    )


def _release_packages(project: Project, pins: Pins) -> dict[str, Path]:
    """The conda packages that a launch needs, if project.dist holds them as `build --release` would write them."""
    options = Options(host_target(), host_target(), (PYTHON,), only=LAUNCH_PACKAGES, release=True, line=pins.line)
    jobs = plan.jobs(project, options)
    is_current = all(dist.outputs(project, job) for job in jobs)
    return {job.package: dist.package_of(project, job) for job in jobs} if is_current else {}
