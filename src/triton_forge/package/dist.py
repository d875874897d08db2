"""dist/: an indexed channel, the wheels, and a receipt for each job that says what it put there."""

import asyncio
import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from triton_forge import files
from triton_forge.package.jobs import Job
from triton_forge.project import Project


def _receipt(project: Project, job: Job) -> Path:
    return project.dist / ".receipts" / f"{job.package}.{job.version}.{job.subdir}.{job.label}.json"


def outputs(project: Project, job: Job) -> list[Path] | None:
    """The job's package and wheels, if they stand in dist/ as the job would write them now."""
    try:
        receipt = json.loads(_receipt(project, job).read_bytes())
        sizes = {project.dist / name: size for name, size in receipt["files"].items()}
        whole = all(path.stat().st_size == size for path, size in sizes.items())
        return list(sizes) if whole and receipt["key"] == job.key else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def is_indexed(project: Project, job: Job) -> bool:
    indexes = [project.channel / subdir / "repodata.json" for subdir in (job.subdir, "noarch")]
    return all(index.is_file() for index in indexes) and job.file_name.encode() in indexes[0].read_bytes()


def publish(project: Project, job: Job, package: Path, wheels: Sequence[Path]) -> None:
    """Moves files in from a folder inside dist/. At every moment, each package that the index names is there."""
    _receipt(project, job).unlink(missing_ok=True)
    places = {package: project.channel / job.subdir / job.file_name, **{w: project.wheels / w.name for w in wheels}}
    for draft, place in places.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        draft.chmod(0o644)
        draft.replace(place)
    replaced = set(places[package].parent.glob(job.siblings)) - {places[package]}
    for subdir in dict.fromkeys((job.subdir, "noarch")):  # installers take a folder with no noarch for no channel
        _index(project, subdir, without=replaced, fresh=job.file_name)
    for path in replaced:
        path.unlink()
    sizes = {place.relative_to(project.dist).as_posix(): place.stat().st_size for place in places.values()}
    files.write_text(_receipt(project, job), json.dumps({"key": job.key, "files": sizes}, indent=1))


def _index(project: Project, subdir: str, without: set[Path], fresh: str) -> None:
    """Indexes a copy made of links, so that the real index is replaced in one step."""
    import rattler.index

    folder = project.channel / subdir
    folder.mkdir(parents=True, exist_ok=True)
    with files.scratch(project.dist) as copy:
        (copy / subdir).mkdir()
        for package in {*folder.glob("*.conda"), *folder.glob("*.tar.bz2")} - without:
            files.link_or_copy(package, copy / subdir / package.name)
        _carry_over(folder / "repodata.json", copy / subdir / "repodata.json", fresh)
        platform = rattler.Subdir(subdir)  # type: ignore[arg-type]
        asyncio.run(rattler.index.index_fs(copy, platform, write_zst=False, write_shards=False))
        shutil.move(copy / subdir / "repodata.json", folder / "repodata.json")


def _carry_over(index: Path, copy: Path, fresh: str) -> None:
    """Entries that are there already spare the indexer from reading their packages again."""
    try:
        entries = json.loads(index.read_bytes())
        entries["packages.conda"].pop(fresh, None)
    except (OSError, ValueError, LookupError, TypeError):
        return
    copy.write_text(json.dumps(entries))
