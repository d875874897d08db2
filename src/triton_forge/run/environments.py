"""Installs conda environments: locked ones from the store, and ones that hold the packages we built."""

import asyncio
import atexit
import contextlib
import fcntl
import functools
import hashlib
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import rattler

from triton_forge import progress
from triton_forge.inputs import conda_forge, locks, store, toolchains, transfer
from triton_forge.inputs.project import Project
from triton_forge.inputs.toolchains import Environment
from triton_forge.run import unpacked
from triton_forge.steps import files, programs
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import Target

UNUSED_SECONDS = 24 * 3600  # for test environments of other directories, which nothing ever replaces
_in_use = contextlib.ExitStack()  # held until the process ends
atexit.register(_in_use.close)


def locked(project: Project, environment: Environment) -> Path:
    """The prefix of a locked environment. Needs no network once its packages are in the store."""
    lock = locks.load(project, environment)

    def fill(prefix: Path) -> None:
        paths = store.Store(project.store).get_all(package.download for package in lock.package)
        records = [asyncio.run(rattler.RepoDataRecord.from_package_archive(path)) for path in paths]
        _link(project, records, prefix, environment.platform)

    name = f"{environment.name}.{environment.platform.name}"
    return _prefix(project, name, lock.key, fill, unpacked.damage_in_prefix)


def installed(project: Project, target: Target, python: str, specs: Sequence[str], wheels: Sequence[Path] = ()) -> Path:
    """The prefix that a user gets for `specs`, from dist/channel first and then conda-forge; `wheels` go on top."""
    specs = [*toolchains.python(python, target).specs, *specs]
    channels = [project.channel] if (project.channel / "noarch/repodata.json").exists() and not wheels else []
    records, lacks_numpy = _solve(project, target, specs, channels)
    if lacks_numpy:
        progress.say(f"note: your conda-forge has no numpy for Python {python} on {target.name}; taking its wheel")

    def fill(prefix: Path) -> None:
        _link(project, records, prefix, target)
        if lacks_numpy:
            tags = [f"--platform=manylinux_2_{minor}_{target.machine}" for minor in (17, 27, 28)]
            selection = [*transfer.for_python(python), *(tags if target.is_linux else [])]
            site = prefix / f"lib/python{python}/site-packages"
            store.pip(["install", "--no-deps", "--no-compile", *selection, "--target", site, "numpy"], prefix)
        if wheels:
            store.pip(["--python", prefix / "bin/python", "install", "--no-deps", *wheels], prefix)

    contents = [*sorted((record.sha256 or b"").hex() for record in records), *map(files.sha256_of, wheels)]
    name = f"test-{_digest([*specs, *(wheel.name for wheel in wheels), str(project.dist)])[:8]}.{target.name}"
    return _prefix(project, name, _digest(contents), fill)


def _digest(words: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(words).encode()).hexdigest()


def _prefix(
    project: Project,
    name: str,
    key: str,
    fill: Callable[[Path], None],
    damage: Callable[[Path], Path | None] = lambda _: None,
) -> Path:
    """A prefix cannot be moved into place, so a marker written last says that it is whole."""
    directory = project.work / "envs"
    prefix = directory / f"{name}.{key[:12]}"
    marker = prefix / ".whole"
    directory.mkdir(parents=True, exist_ok=True)
    _in_use.enter_context(files.held(project.work, fcntl.LOCK_SH))  # against `clean`
    with files.locked(directory / ".lock"):
        if marker.exists() and (damaged := damage(prefix)):
            progress.say(f"{damaged} is damaged")
            marker.unlink()
        if not marker.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            with progress.step(f"installing {name}"):
                fill(prefix)
        marker.touch()
        _in_use.enter_context(files.held(prefix, fcntl.LOCK_SH))
        old = [m.parent for m in directory.glob("test-*/.whole") if time.time() - m.stat().st_mtime > UNUSED_SECONDS]
        for other in {*directory.glob(f"{name}.*"), *old}:
            with contextlib.suppress(BlockingIOError), files.held(other, fcntl.LOCK_EX | fcntl.LOCK_NB):
                (other / marker.name).unlink(missing_ok=True)
                shutil.rmtree(other)
    return prefix


def _link(project: Project, records: list[rattler.RepoDataRecord], prefix: Path, platform: Target) -> None:
    cache = project.work / "unpacked"
    unpacked.drop_damaged(cache, (record.file_name for record in records))
    try:
        asyncio.run(
            rattler.install(
                records,
                prefix,
                cache_dir=cache,
                platform=rattler.Subdir(platform.name),
                execute_link_scripts=False,
                show_progress=False,
                client=conda_forge.client(),
            )
        )
    except Exception as error:  # rattler's errors share no base class
        programs.raise_if_disk_full(str(error))
        raise ForgeError(f"cannot install into {prefix}: {error}", "run the command again") from None
    # Every build has a new name, so its unpacked copy would pile up. The prefix keeps the files through hard links.
    for record in records:
        if record.url.startswith(project.channel.as_uri()):
            for path in cache.glob(f"{record.name.normalized}-{record.version}-{record.build}*"):
                with contextlib.suppress(OSError):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()


def _solve(
    project: Project, target: Target, specs: Sequence[str], channels: Sequence[Path]
) -> tuple[list[rattler.RepoDataRecord], bool]:
    """The packages, and whether NumPy's wheel must go on top: a partial mirror lacks it for some Pythons on Arm."""
    solve = functools.partial(conda_forge.solve, specs, target, project.pins, project.cache, channels)
    try:
        return solve(), False
    except conda_forge.Unsolvable as failure:
        numpy = rattler.PackageRecord("numpy", "2", rattler.BuildString("wheel"), 0, "noarch")
        try:
            records = solve([rattler.RepoDataRecord(numpy, "numpy-2-wheel.conda", "file:///numpy", "file:///")])
        except conda_forge.Unsolvable:
            raise failure from None
    return [record for record in records if record.name.normalized != "numpy"], True
