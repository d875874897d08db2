"""Writes the feedstock of one job into a fresh directory, and runs a conda builder on it inside the sandbox."""

import errno
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from triton_forge import progress
from triton_forge.channel import dist
from triton_forge.inputs.project import Project
from triton_forge.plan import variants
from triton_forge.plan.job import Job, recipe_of
from triton_forge.run import ccache, feedstock, unpacked
from triton_forge.run.locked_channel import locked_channel
from triton_forge.run.sandbox import Sandbox
from triton_forge.steps import files, programs
from triton_forge.steps.compile import resources
from triton_forge.steps.errors import ForgeError

CAUSES_SHOWN = 10
# A builder that runs out of room tidies up and blames the solver. No environment of ours fits into this much.
TOO_LITTLE_ROOM = 500_000_000
# A ForgeError as a step inside the recipe printed it. The step's tools may have printed an "error:" before.
OUR_ERROR = re.compile(r"^error: ((?:(?!\nerror: ).)*?)\n  fix: ([^\n]*)", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Products:
    package: Path
    wheels: list[Path]
    raw_wheels: list[Path]


def stage_recipe(job: Job, directory: Path) -> None:
    """The recipe and its variables: all that rendering needs."""
    recipe = files.read_text(job.copies[f"{recipe_of(job.package)}/recipe.yaml"], files.CHUNK)
    files.write_text(directory / "recipe.yaml", recipe)
    files.write_text(directory / "variants.yaml", variants.of_job(job))


def stage(job: Job, project: Project, root: Path) -> None:
    feedstock.write(project, [feedstock.checked(project, job)], variants.of_job(job), root)
    for path in (path for need in job.needs for path in dist.outputs(project, need) or ()):
        if path.is_relative_to(dist.raw(project)):
            files.link_or_copy(path, root / "sources/compiled" / path.name)


def run(
    job: Job, project: Project, sandbox: Sandbox, work: Path, conda_build: Path | None = None, count: str = ""
) -> Products:
    """With rattler-build, or with the conda-build in that prefix."""
    root, channel, log, cache = work / "feedstock", work / "channel", work / "log", project.work / "rattler"
    stage(job, project, root)
    unpacked.drop_damaged(cache / "pkgs", (path.name for path in locked_channel(job, project, channel)))
    places = {"HOME": work / "home", "TMPDIR": work / "tmp", "WHEEL_DIR": work / "wheels", "RATTLER_CACHE_DIR": cache}
    if job.ccache:
        places["RAW_WHEEL_DIR"] = work / "raw"
    for directory in places.values():
        directory.mkdir(exist_ok=True, parents=True)
    environment = {"PATH": sandbox.path, "RATTLER_BUILD_LOG_STYLE": "plain", "NO_COLOR": "1"}
    if job.ccache:
        places["CCACHE_CONFIGPATH"] = work / "ccache.conf"
        places["CCACHE_CONFIGPATH"].write_text(ccache.settings(job.ccache, project, sandbox, work))
        counts = resources.host_jobs()  # measured out here: the sandbox hides the container's limits
        environment["JOB_COUNTS"] = f"{counts.compile} {counts.link}"
        environment |= {name: os.environ[name] for name in ("DEVELOPER_DIR", "SDKROOT") if name in os.environ}
    environment |= {name: str(sandbox.inner(path)) for name, path in places.items()}
    command = _command(job, sandbox.inner(work), conda_build and sandbox.inner(conda_build))
    title = f"building {job}{count}"
    with log.open("wb") as sink, progress.step(title, lambda: _ninjas_count(log)):
        status = subprocess.run(
            sandbox.command(command, read_only=[root, channel]),
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=subprocess.STDOUT,
            umask=0o022,
        ).returncode
    package = work / "output" / job.subdir / job.file_name
    room = min(shutil.disk_usage(directory).free for directory in (work, cache))
    if status != 0 and room < TOO_LITTLE_ROOM and b"Failed to resolve" in log.read_bytes():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), project.work)
    with files.replacing(log_of(project, job)) as draft:
        shutil.copyfile(log, draft)
    if status != 0:
        raise _failure(job, log_of(project, job))
    if not package.exists():
        raise ForgeError(
            f"the recipe for {job} made no {job.file_name}",
            f"give it the build number and string of the other recipes; the log is {log_of(project, job)}",
        )
    if job.ccache:
        progress.say(ccache.summary(work))
    return Products(package, sorted(work.glob("wheels/*.whl")), sorted(work.glob("raw/*.whl")))


def log_of(project: Project, job: Job) -> Path:
    return project.cache / "logs" / f"{job.package}-{job.version}.{job.subdir}.{job.label}.log"


def _command(job: Job, work: Path, conda_build: Path | None) -> list[str | Path]:
    """The package is written again afterwards, so both builders compress as little as they can."""
    recipe = work / "feedstock" / recipe_of(job.package)
    shared: list[str | Path] = [
        "-m",
        work / "feedstock/variants.yaml",
        "-c",
        (work / "channel").as_uri(),
        "--no-build-id",
    ]
    if conda_build:  # through its Python, since the script names its prefix as the host sees it
        return [
            *(conda_build / "bin/python", conda_build / "bin/conda-build", recipe, *shared),
            *("--output-folder", work / "output", "--package-format=2", "--zstd-compression-level=1"),
            *([] if job.tested else ["--no-test"]),
        ]
    return [
        *("rattler-build", "build", "--recipe", recipe, *shared, "--output-dir", work / "output"),
        *([] if job.noarch else ["--target-platform", job.target.name]),
        *("--package-format=conda:-7", f"--test={'native' if job.tested else 'skip'}"),
    ]


def _ninjas_count(log: Path) -> str:
    """The builder's own lines are long out of date by the time that anyone waits."""
    with log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 4096))
        line = programs.tail(file.read().decode(errors="replace"), 1).strip()
    return line[:120] if re.match(r"\[\d+/\d+\]", line) else ""


def _failure(job: Job, log: Path) -> ForgeError:
    text = log.read_text(errors="replace")
    programs.raise_if_disk_full(text)
    # Our own steps have explained themselves already; repeat that rather than the builder's account of it.
    if ours := OUR_ERROR.search(text):
        causes = re.findall(r"^.*(?:\S error:|^FAIL|CMake Error).*$", text[: ours.start()], re.MULTILINE)[:CAUSES_SHOWN]
        shown = "".join(f"\n    {line[:200]}" for line in causes)
        return ForgeError(f"{job}: {ours[1]}{shown}\n  log: {log}", ours[2])
    tested = "Archive written to" in text
    text = re.split(r"^.* ERROR Running .*Script failed", text, maxsplit=1, flags=re.MULTILINE)[0]  # how to debug it
    if tested:
        return ForgeError(
            f"{job} fails the tests of its recipe:\n{programs.tail(text, 40)}",
            f"read {log}" + ("; --no-test keeps the package all the same" if "Collecting tests" in text else ""),
        )
    return ForgeError(
        f"the recipe for {job} failed:\n{programs.tail(text, 40)}",
        f"read {log}. A recipe has no network, and only the programs that it lists and locks/ holds",
    )
