"""Stages a job in a fresh folder and runs a conda builder on it, inside the seal."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from triton_forge import files, programs, progress
from triton_forge.errors import ForgeError
from triton_forge.package.jobs import Job
from triton_forge.package.seal import Seal
from triton_forge.project import Project
from triton_forge.store import Store


@dataclass(frozen=True)
class Products:
    package: Path
    wheels: tuple[Path, ...]


def stage_recipe(job: Job, folder: Path) -> None:
    """The recipe and its variables: all that rendering needs."""
    folder.mkdir(parents=True, exist_ok=True)
    variables = {"version": job.version, "build_number": job.build_number, "build_string": job.build_string}
    # JSON is YAML, and in it no value can be read as anything but what it is.
    variants = {name: [value] for name, value in {**variables, **job.variables}.items()}
    (folder / "variants.yaml").write_text(json.dumps(variants), encoding="utf-8")
    (folder / "recipe.yaml").write_text(files.read_text(job.copies["recipe.yaml"], files.CHUNK), encoding="utf-8")


def stage(job: Job, store: Store, folder: Path) -> None:
    for name in (*job.copies, *job.texts):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name, path in job.copies.items():
        if name.endswith(".sh"):  # bash takes a carriage return for part of the command
            (folder / name).write_text(files.read_text(path, files.CHUNK), encoding="utf-8")
        else:
            shutil.copyfile(path, folder / name)
    for name, text in job.texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    for name, download in job.downloads.items():
        files.link_or_copy(store.get(download), folder / name)
    stage_recipe(job, folder)


def locked_channel(job: Job, project: Project) -> Path:
    """A channel of the job's locked packages. The builder is given no other, so it can take nothing else."""
    key = hashlib.sha256(" ".join(sorted(lock.key for lock in job.locks)).encode()).hexdigest()
    channel = project.workshop / "channels" / key[:16]
    packages = list(dict.fromkeys(package for lock in job.locks for package in lock.package))
    with files.locked(channel.parent / ".lock"):
        if channel.exists():
            return channel
        paths = Store(project.store).get_all(package.download for package in packages)
        with files.scratch(channel.parent) as folder:
            subdirs = {"noarch", job.target.name, *(lock.platform for lock in job.locks)}
            indexes: dict[str, dict[str, dict[str, object]]] = {
                s: {"packages": {}, "packages.conda": {}} for s in subdirs
            }
            for package, path in zip(packages, paths, strict=True):
                files.link_or_copy(path, folder / "channel" / package.file)
                section = "packages.conda" if path.suffix == ".conda" else "packages"
                indexes[package.subdir][section][path.name] = package.record
            for subdir, index in indexes.items():
                files.write_text(folder / "channel" / subdir / "repodata.json", json.dumps(index))
            (folder / "channel").rename(channel)
    return channel


def run(job: Job, project: Project, seal: Seal, work: Path) -> Products:
    recipe, output, log = work / "recipe", work / "output", work / "log"
    stage(job, Store(project.store), recipe)
    channel = locked_channel(job, project)
    for name in ("home", "tmp"):
        (work / name).mkdir()
    command: list[str | Path] = ["rattler-build", "build", "--recipe", seal.inner(recipe / "recipe.yaml")]
    command += ["--output-dir", seal.inner(output), "--channel", seal.inner(channel).as_uri()]
    command += [] if job.noarch else ["--target-platform", job.target.name]
    # The package is written again afterwards, so the builder compresses as little as it can.
    command += ["--package-format=conda:-7", "--test=skip", "--no-include-recipe", "--no-build-id", "--log-style=plain"]
    environment = {
        "PATH": seal.path(),
        "HOME": str(seal.inner(work / "home")),
        "TMPDIR": str(seal.inner(work / "tmp")),
        "RATTLER_CACHE_DIR": str(seal.inner(project.workshop / "rattler")),
        "NO_COLOR": "1",
    }
    with log.open("wb") as sink, progress.step(f"building {job}", lambda: _last_line(log)):
        status = subprocess.run(
            seal.command(command, read_only=[recipe, channel]),
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=sink,
            stderr=subprocess.STDOUT,
            umask=0o022,
        ).returncode
    kept = project.cache / "logs" / f"{job.package}.{job.subdir}.{job.label}.log"
    with files.replacing(kept) as draft:
        shutil.copyfile(log, draft)
    if status != 0:
        raise _failure(job, kept)
    return Products(output / job.subdir / job.file_name, tuple(sorted(work.glob("wheels/*.whl"))))


def _last_line(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 4096))
        return programs.tail(file.read().decode(errors="replace"), 1).strip()[:120]


def _failure(job: Job, log: Path) -> ForgeError:
    text = log.read_text(errors="replace")
    programs.raise_if_disk_full(text)
    # Our own steps have explained themselves already; repeat that rather than the builder's account of it.
    if ours := re.search(r"^\W*error: (.*?)\n\W*fix: ([^\n]*)", text, re.MULTILINE | re.DOTALL):
        return ForgeError(f"{job}: {ours[1]}", ours[2])
    return ForgeError(
        f"the recipe for {job} failed:\n{programs.tail(text, 40)}",
        f"read {log}. A recipe has no network, and only the programs that it lists and locks/ holds",
    )
