"""dist/: an indexed channel and the wheels. Nothing there counts until it has matched its receipt."""

import contextlib
import hashlib
from collections.abc import Collection, Sequence
from pathlib import Path

from triton_forge import progress
from triton_forge.channel import receipts, repodata
from triton_forge.channel.receipts import Receipt, Verdict
from triton_forge.inputs.project import Project
from triton_forge.plan.job import Job, digest
from triton_forge.steps import files

WITHDRAWN = ".withdrawn"
_UNAUDITED = Verdict()


def raw(project: Project) -> Path:
    """Raw wheels of source builds, from which later jobs cut their packages."""
    return project.dist / ".raw"


def package_of(project: Project, job: Job) -> Path:
    return project.channel / job.subdir / job.file_name


def outputs(project: Project, job: Job) -> list[Path] | None:
    """The job's package and wheels, if they stand in dist/ as the job would write them now."""
    receipt = receipts.read(receipts.path_of(project.dist, job))
    if receipt is None or receipt.key != job.key or not receipt.sha256 or (job.tested and not receipt.tested):
        return None
    damaged = [name for name in receipt.files if not receipt.matches(project.dist, name)]
    for path in (project.dist / name for name in damaged if (project.dist / name).exists()):
        progress.say(f"{path} has changed since it was built, so it needs building again")
    return None if damaged else [project.dist / name for name in receipt.files]


def publish(
    project: Project,
    job: Job,
    package: Path,
    wheels: Sequence[Path],
    raw_wheels: Sequence[Path] = (),
    verdict: Verdict = _UNAUDITED,
    origin: str = "",
) -> None:
    """Moves files in from a directory inside dist/. At every moment, each package that the index names is there."""
    receipt = receipts.path_of(project.dist, job)
    earlier = receipts.read(receipt)
    places = {package: package_of(project, job)}
    places |= {wheel: project.wheels / wheel.name for wheel in wheels}
    places |= {wheel: raw(project) / wheel.name for wheel in raw_wheels}
    for draft, place in places.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        draft.chmod(0o644)
        draft.replace(place)
    names = {place.relative_to(project.dist).as_posix(): place for place in places.values()}
    sizes = {name: place.stat().st_size for name, place in names.items()}
    hashes = {name: digest(place) for name, place in names.items()}
    pinned = job.version in receipts.pinned_versions(job.package, project.pins)
    receipts.write(receipt, Receipt(job.key, sizes, hashes, verdict, pinned, origin, job.tested))
    enter(
        project, job, without=[project.dist / name for name in (earlier.files if earlier else ()) if name not in names]
    )


def enter(project: Project, job: Job, without: Collection[Path] = ()) -> None:
    """Puts the job's package into the index, in place of its earlier builds. Those and `without` are deleted."""
    package = package_of(project, job)
    replaced = {*package.parent.glob(job.siblings), *without} - {package}
    for subdir in dict.fromkeys((job.subdir, "noarch")):  # installers take a directory with no noarch for no channel
        index(project, subdir, replaced, fresh=job.file_name)
    for path in replaced:
        path.unlink(missing_ok=True)


def withdraw(project: Project, receipt: Path) -> Path:
    """Moves a job's files aside, since some take hours to build, and returns where to."""
    found = receipts.read(receipt)
    paths = [project.dist / name for name in found.files] if found else []
    if found:
        index(project, found.package.parent.name, without=paths)
    aside = project.dist / WITHDRAWN
    aside.mkdir(exist_ok=True)
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            path.replace(aside / path.name)
    receipt.unlink()
    return aside


def tidy(project: Project, jobs: Sequence[Job]) -> None:
    """Withdraws the versions that have been abandoned, and makes each index name exactly the packages beside it."""
    current = {job.package: job.version for job in jobs if job.package in receipts.SELF_VERSIONED}
    for path, receipt in receipts.read_all(project.dist).items():
        if receipt.is_abandoned(project.pins) or current.get(receipt.name, receipt.version) != receipt.version:
            aside = withdraw(project, path)
            progress.say(f"{receipt.package.name} is no longer the project's version; moved it to {aside}")
    for job in jobs:  # a build may have been killed before it deleted these
        if len(list(package_of(project, job).parent.glob(job.siblings))) > 1:
            enter(project, job)
    if project.channel.is_dir():
        for subdir in sorted({"noarch", *(path.parent.name for path in project.channel.glob("[!.]*/*.*"))}):
            index(project, subdir)


def index(project: Project, subdir: str, without: Collection[Path] = (), fresh: str = "") -> None:
    """Reads only the packages that the index lacks, and the one named `fresh`."""
    known, records = _indexed(project, subdir), {}
    for package in repodata.packages_in(project.channel / subdir):
        if package in without:
            continue
        if package.name != fresh and known.get(package.name, {}).get("size") == package.stat().st_size:
            records[package.name] = known[package.name]
        elif _is_damaged(project, package):
            progress.say(
                f"{package} has changed since it was built, and stays out of the index until it is built again"
            )
        else:
            records[package.name] = repodata.record(package)
    text = repodata.text(subdir, records)
    checksum = hashlib.sha256(text.encode()).hexdigest()
    if records != known or not _is_intact(project, subdir):
        files.write_text(project.channel / subdir / repodata.NAME, text)
        files.write_text(_checksum(project, subdir), checksum)


def _is_damaged(project: Project, package: Path) -> bool:
    name = package.relative_to(project.dist).as_posix()
    claims = [receipt for receipt in receipts.read_all(project.dist).values() if name in receipt.files]
    return not all(receipt.matches(project.dist, name) for receipt in claims)


def _checksum(project: Project, subdir: str) -> Path:
    return project.dist / receipts.DIRECTORY / f"{repodata.NAME}.{subdir}.sha256"


def _is_intact(project: Project, subdir: str) -> bool:
    index, checksum = project.channel / subdir / repodata.NAME, _checksum(project, subdir)
    return index.is_file() and checksum.is_file() and checksum.read_bytes() == files.sha256_of(index).encode()


def _indexed(project: Project, subdir: str) -> dict[str, repodata.Record]:
    """Nothing, unless the index is byte for byte the one that was written last."""
    return repodata.read(project.channel / subdir / repodata.NAME) if _is_intact(project, subdir) else {}
