"""Files by sha256. Filling the store is the only step of a build that uses the network."""

import contextlib
import errno
import fcntl
import os
import shutil
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

from triton_forge import progress
from triton_forge.inputs import transfer as transfers
from triton_forge.inputs.pins import SDIST, Download
from triton_forge.inputs.transfer import OFFLINE_FIX, Transfer
from triton_forge.steps import files, programs
from triton_forge.steps.errors import ForgeError

PARALLEL_DOWNLOADS = 4
CONDA = "conda-forge:"  # stands before subdir/file in a Download's url
INDEX = "the package index"


@dataclass(frozen=True)
class Store:
    root: Path

    def path(self, download: Download) -> Path:
        return self.root / "sha256" / download.sha256 / download.name

    def get(self, download: Download, stop: threading.Event | None = None) -> Path:
        """The file, checked against its pin now: a stored file can rot, or be edited through a link."""
        path = self.path(download)
        with (
            files.naming_a_full_disk(self.root, "TRITON_FORGE_CACHE"),
            _locked(self.root / "locks" / download.sha256, stop),
        ):
            if path.is_file() and files.sha256_of(path) == download.sha256:
                _check_size(download, path.stat().st_size)
                return path
            if path.exists():
                progress.say(f"{download.name} is damaged in the store; getting it again")
            with files.scratch(self.root) as directory:
                draft = retrieve(download, directory, stop)
                _check(download, draft)
                self._place(draft, path)
        return path

    def get_all(self, downloads: Iterable[Download]) -> list[Path]:
        """The first failure, or Ctrl-C, stops the rest."""
        stop = threading.Event()
        with ThreadPoolExecutor(PARALLEL_DOWNLOADS) as pool:
            try:
                paths = [pool.submit(self.get, download, stop) for download in dict.fromkeys(downloads)]
                for finished in wait(paths, return_when=FIRST_EXCEPTION).done:
                    finished.result()
                return [path.result() for path in paths]
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)

    def add(self, file: Path) -> Download:
        """Moves in a file that has no pin yet, and says what its pin would be."""
        download = Download(file.name, files.sha256_of(file), file.stat().st_size)
        self._place(file, self.path(download))
        return download

    @staticmethod
    def _place(draft: Path, path: Path) -> None:
        draft.chmod(0o444)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)


def retrieve(download: Download, folder: Path, stop: threading.Event | None = None) -> Path:
    """Downloads into `folder`, and leaves the hash unchecked."""
    if download.size is not None and shutil.disk_usage(folder).free < download.size:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    origin = transfers.without_login(download.url or INDEX)
    transfer = Transfer(folder / download.name, origin, download.size, stop or threading.Event())
    size = f" ({download.size / 1e6:,.1f} MB)" if download.size else ""
    with progress.step(
        f"fetching {download.name}{size}", lambda: f"{download.name}: {transfer.received / 1e6:,.0f} MB"
    ):
        if download.url is None:
            _from_index(transfer)
        elif download.url.startswith(CONDA):
            from triton_forge.inputs import (
                conda_forge,
            )  # importing rattler takes longer than a build with nothing to do

            conda_forge.receive(download.url.removeprefix(CONDA), transfer)
        else:
            transfers.from_url(download.url, transfer)
    if not transfer.received:
        raise ForgeError(f"{transfer.origin} sent an empty file", OFFLINE_FIX)
    return transfer.draft


def retrieve_wheel(project: str, version: str, tag: str, folder: Path) -> Path:
    """The index's best match for `tag`."""
    return transfers.from_index(f"{project}=={version}", tag, Transfer(folder / f"{project} {version}", INDEX))


def pip(arguments: programs.Command, temporary: Path) -> None:
    programs.run(transfers.pip_command(arguments), OFFLINE_FIX, env={**os.environ, "TMPDIR": str(temporary)})


def _from_index(transfer: Transfer) -> None:
    name = transfer.draft.name
    if name.endswith(".whl"):
        project, version, tag = name.removesuffix(".whl").split("-", 2)
    else:
        project, version, tag = *name.removesuffix(".tar.gz").rsplit("-", 1), SDIST
    if (offered := transfers.from_index(f"{project}=={version}", tag, transfer)) != transfer.draft:
        raise ForgeError(f"the index has {offered.name} rather than {name}", "correct the tag in pins.toml")
    transfer.count(offered.stat().st_size)


def _check(download: Download, draft: Path) -> None:
    size, found = draft.stat().st_size, files.sha256_of(draft)
    if found == download.sha256:
        return _check_size(download, size)
    if download.size is not None and size < download.size:
        problem = f"the download of {download.name} was cut short: {size:,} of {download.size:,} bytes"
        raise ForgeError(problem, "run the command again; if the size stays the same, check your mirror")
    raise ForgeError(
        f"{download.name} has sha256 {found}, and its pin is {download.sha256}",
        "the pin is mistyped, or the file was replaced upstream: find out which before you change the pin",
    )


def _check_size(download: Download, size: int) -> None:
    if download.size not in (None, size):
        raise ForgeError(f"{download.name} has {size} bytes, and its pin says {download.size}", "correct the size")


@contextlib.contextmanager
def _locked(path: Path, stop: threading.Event | None) -> Iterator[None]:
    """Waits for another process's download of the same file, in a way that Ctrl-C can end from any thread."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        while True:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if (stop or threading.Event()).wait(transfers.POLL_SECONDS):
                raise CancelledError
        yield
