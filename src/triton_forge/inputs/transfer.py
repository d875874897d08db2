"""One download under way. Whichever client makes it, it ends at its size limit, on a stall, or when it is stopped."""

import http.client
import os
import re
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import CancelledError, Future, wait
from dataclasses import dataclass, field
from pathlib import Path

from triton_forge.inputs import versions
from triton_forge.inputs.pins import SDIST
from triton_forge.steps import files, programs
from triton_forge.steps.errors import ForgeError

MAX_BYTES = 8 << 30  # for a pin that states no size
TIMEOUT_SECONDS = 60
POLL_SECONDS = 0.1
OFFLINE_FIX = (
    "check the network and your proxy or mirror settings, then run the command again; for a host with no network, "
    "run `triton-forge fetch` elsewhere and copy the store here"
)
WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|!--|\?xml|html|head|body|meta|title|h1)", re.IGNORECASE)
WEB_PAGE_FIX = "open the mirror's address in a browser: it or a proxy may want a login, or may be down"


def timeout() -> float:
    """How long a server may stay silent."""
    text = os.environ.get("TRITON_FORGE_TIMEOUT", "").strip() or str(TIMEOUT_SECONDS)
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", text, re.ASCII) or not float(text):
        raise ForgeError(f"TRITON_FORGE_TIMEOUT is {text!r:.40}", "set it to a number of seconds, or unset it")
    return float(text)


def without_login(url: str) -> str:
    """For messages: a mirror's address may hold a password, or conda's token."""
    return re.sub(r"(?<=://)[^/\s]*@|(?<=/)t/[^/\s]+/", "", url)


@dataclass
class Transfer:
    draft: Path  # alone in its directory
    origin: str  # for messages
    size: int | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    received: int = 0
    heard: float = field(default_factory=time.monotonic)

    def write(self, chunk: bytes) -> None:
        if not self.received:
            self.refuse_web_page(chunk)
        self.count(self.received + len(chunk))
        with self.draft.open("ab") as file:
            file.write(chunk)

    def refuse_web_page(self, start: bytes) -> None:
        if WEB_PAGE.match(start):
            raise ForgeError(f"{self.origin} sent a web page in the place of {self.draft.name}", WEB_PAGE_FIX)

    def count(self, received: int) -> None:
        self.received, self.heard = received, time.monotonic()
        if received > (limit := MAX_BYTES if self.size is None else self.size):
            raise ForgeError(
                f"{self.draft.name} from {self.origin} is larger than the limit of {limit:,} bytes",
                "check that mirror, and the size in the pin",
            )

    def check(self) -> None:
        if self.stop.is_set():
            raise CancelledError
        if time.monotonic() - self.heard > timeout():
            raise ForgeError(
                f"{self.origin} has sent nothing for {timeout():g} s, after {self.received:,} bytes",
                "run the command again, choose another mirror, or give it more seconds with TRITON_FORGE_TIMEOUT",
            )

    def cut_short(self, expected: int) -> ForgeError:
        problem = f"the download of {self.draft.name} was cut short: {self.received:,} of {expected:,} bytes"
        return ForgeError(f"{problem} came from {self.origin}", "run the command again")


def from_url(url: str, transfer: Transfer) -> None:
    done: Future[None] = Future()

    def read() -> None:
        try:
            done.set_result(_read(url, transfer))  # type: ignore[func-returns-value]
        except Exception as error:
            done.set_exception(error)

    # Nothing interrupts a thread that waits on a socket, so this one must be safe to leave behind.
    threading.Thread(target=read, daemon=True).start()
    while wait([done], POLL_SECONDS).not_done:
        transfer.check()
    done.result()


def _read(url: str, transfer: Transfer) -> None:
    try:
        with urllib.request.urlopen(url, timeout=2 * timeout()) as response:
            expected = int(response.headers.get("Content-Length") or 0)
            while not transfer.stop.is_set() and (chunk := response.read1(files.CHUNK)):
                transfer.write(chunk)
    except (OSError, ValueError, http.client.HTTPException) as error:
        programs.raise_if_disk_full(str(error))
        raise ForgeError(f"cannot download {transfer.origin}: {getattr(error, 'reason', error)}", OFFLINE_FIX) from None
    transfer.check()
    if transfer.received < expected:
        raise transfer.cut_short(expected)


def pip_command(arguments: programs.Command) -> list[str]:
    options = ["--only-binary=:all:", "--retries=1", "--quiet", "--disable-pip-version-check"]
    return [sys.executable, "-m", "pip", *map(str, arguments), *options]


def from_index(requirement: str, tag: str, transfer: Transfer) -> Path:
    """The index's best match for `tag`. Through pip, so that the user's index, certificates and timeout all hold."""
    directory = transfer.draft.parent
    command = [*_download_command(tag), "--no-cache-dir", "--dest", str(directory), requirement]
    if "TRITON_FORGE_TIMEOUT" in os.environ:
        command.append(f"--timeout={timeout()}")
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(directory)}, **pipes) as pip:  # type: ignore[call-overload]
        try:
            output = _watch(pip, transfer).decode(errors="replace").strip()
        finally:
            pip.kill()
    if pip.returncode:
        programs.raise_if_disk_full(output)
        problem = f"cannot get {requirement.replace('==', ' ')} ({tag}) from the package index"
        if re.search("DO NOT MATCH THE HASHES|Wheel .* is invalid|BadZipFile", output):
            fix = "`pip config list` shows which index that is: a mirror or a proxy may want a login, or may be down"
            raise ForgeError(f"{problem}: it sent something else, such as a web page", fix)
        if "ResolutionImpossible" in output:  # no dependency is asked for, so nothing else can conflict
            raise ForgeError(f"{problem}: a constraint of pip's forbids it", "`pip config list` names that file")
        reason = output.rpartition("\n")[2].strip() or f"pip ended with status {pip.returncode}"
        raise ForgeError(f"{problem}: {reason}", f"check that this version exists; {OFFLINE_FIX}")
    return next(file for file in directory.iterdir() if file.is_file())


def for_python(python: str) -> list[str]:
    """The options with which pip chooses wheels for another Python."""
    return [f"--python-version={versions.numbered(python)}", f"--abi={versions.python_tag(python)}"]


def _download_command(tag: str) -> list[str]:
    if tag == SDIST:
        return [sys.executable, "-m", "triton_forge.inputs.get_sdist", "--retries=1"]
    python, abi, platforms = tag.split("-")
    selection = [f"--platform={platform}" for platform in platforms.split(".")]
    if python.startswith("cp"):
        selection += [f"--python-version=3.{python[3:]}", f"--abi={abi}"]
    return pip_command(["download", "--no-deps", *selection])


def _watch(pip: "subprocess.Popen[bytes]", transfer: Transfer) -> bytes:
    while True:
        try:
            return pip.communicate(timeout=POLL_SECONDS)[0]
        except subprocess.TimeoutExpired:
            start, size = _file_so_far(transfer.draft.parent)
            transfer.refuse_web_page(start)
            transfer.count(size)
            transfer.check()


def _file_so_far(directory: Path) -> tuple[bytes, int]:
    """The first bytes and the size of what pip has received."""
    try:
        with max([*directory.rglob("*.whl"), *directory.glob("*.tar.gz")], key=os.path.getsize).open("rb") as file:
            return file.read(256), file.seek(0, os.SEEK_END)
    except (OSError, ValueError):  # there is none yet, or pip moved it just now
        return b"", 0
