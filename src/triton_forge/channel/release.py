"""Joins several builds into flat files: one channel in a tar, the wheels, and their checksums."""

import shutil
import tarfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from triton_forge.channel import repodata
from triton_forge.channel.builds import distinct, gather, place
from triton_forge.inputs.pins import Pins
from triton_forge.inputs.project import Project
from triton_forge.steps import files
from triton_forge.steps.errors import ForgeError

CHANNEL = "channel.tar"  # a release's files cannot stand in directories, and a channel's must
SUMS = "SHA256SUMS"
Check = Callable[[Sequence[Path]], None]  # raises if the packages may not go out


def collect(builds: Sequence[Path], out: Path, pins: Pins | None = None, check: Check | None = None) -> int:
    """Returns the number of conda packages."""
    if out.exists():
        raise ForgeError(f"{out} exists already", "name a new directory")
    pins = pins or Project.find().pins
    chosen = list(distinct(gather(builds, pins), pins).values())
    if check:
        check(chosen)
    with files.naming_a_full_disk(out, "--out"), files.scratch(out.parent) as work:
        channel, draft = work / "channel", work / "release"
        draft.mkdir()
        for path in chosen:
            if path.suffix == ".whl":  # never a link, through which a change to dist/ would reach the release
                shutil.copyfile(path, draft / path.name)
            else:
                files.link_or_copy(path, channel / place(path))
        (channel / "noarch").mkdir(parents=True, exist_ok=True)
        for subdir in list(channel.iterdir()):
            records = {path.name: repodata.record(path) for path in repodata.packages_in(subdir)}
            files.write_text(subdir / repodata.NAME, repodata.text(subdir.name, records))
        _write_sums(channel)
        with tarfile.open(draft / CHANNEL, "w", dereference=True) as archive:
            archive.add(channel, "channel", filter=_plain)
        _write_sums(draft)
        draft.rename(out)
    return sum(path.suffix == ".conda" for path in chosen)


def sums(hashes: Mapping[str, str]) -> str:
    """As `sha256sum -c` reads them."""
    return "".join(f"{sha256}  {name}\n" for name, sha256 in sorted(hashes.items()))


def _write_sums(directory: Path) -> None:
    hashes = {path.relative_to(directory).as_posix(): files.sha256_of(path) for path in files.files_under(directory)}
    files.write_text(directory / SUMS, sums(hashes))


def _plain(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    entry.mtime, entry.mode = files.EPOCH, 0o755 if entry.isdir() else 0o644
    return entry
