import contextlib
import hashlib
import http.server
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace

import pytest

from triton_forge.inputs import conda_forge
from triton_forge.inputs.pins import Download
from triton_forge.inputs.store import Store
from triton_forge.steps import files
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import TARGETS

DATA = b"triton" * 1000
PAGE = b"<!DOCTYPE html><h1>Please log in</h1>"
WHEEL = "a-1-py3-none-any.whl"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        way = self.path.split("/")[1]
        if way == "silent":
            return self.server.closing.wait()
        if way == "missing":
            return self.send_error(404)
        body = {"huge": DATA * 1000, "page": PAGE, "long-page": PAGE * 5000}.get(way, DATA)
        if self.path.endswith("/a/"):
            body = f'<a href="/{way}/{WHEEL}">{WHEEL}</a>'.encode()
            way = "index"
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if way == "index" else "application/octet-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write({"cut": body[:100], "stall": body[:100], "huge": body[:-1]}.get(way, body))
        if way in ("stall", "huge"):  # a huge one that ended could be judged by its content before its size is seen
            self.server.stalled.set()
            self.server.closing.wait()

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests, running.stalled, running.closing = [], threading.Event(), threading.Event()
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.closing.set()
        running.shutdown()


def pin(server, path="/good"):
    return Download(
        "a.tar", hashlib.sha256(DATA).hexdigest(), len(DATA), f"http://127.0.0.1:{server.server_port}{path}"
    )


@pytest.fixture(params=["url", "conda", "pip"])
def mirror(request, server, monkeypatch):
    """Gives a pin for each of the three clients, behind a mirror that behaves in the given way."""

    def pin_behind(way):
        address = f"http://127.0.0.1:{server.server_port}/{way}"
        for name in [name for name in os.environ if name.startswith("PIP_")]:
            monkeypatch.delenv(name)
        settings = {"CONDA_CHANNEL_ALIAS": address, "PIP_INDEX_URL": address, "PIP_CONFIG_FILE": os.devnull}
        for name, value in (settings | {"PIP_RESUME_RETRIES": "0"}).items():
            monkeypatch.setenv(name, value)
        name, url = {"url": ("a.tar", address), "conda": ("a.conda", "conda-forge:noarch/a.conda")}.get(
            request.param, (WHEEL, None)
        )
        return replace(pin(server), name=name, url=url)

    return pin_behind


def stored(folder):
    return [path.name for path in files.files_under(folder) if path.stat().st_size]


def test_many_at_once_download_once(server, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        paths = set(pool.map(Store(tmp_path / "a store").get, [pin(server)] * 4))
    assert [path.read_bytes() for path in paths] == [DATA]
    assert server.requests == ["/good"]


@pytest.mark.parametrize(
    ("path", "change", "message"),
    [
        ("/good", {"sha256": "0" * 64}, f"has sha256 {hashlib.sha256(DATA).hexdigest()}, and its pin is 0000"),
        ("/good", {"size": 7000}, "has 6000 bytes, and its pin says 7000"),
        ("/cut", {}, "cut short: 100 of 6,000 bytes"),
        ("/cut", {"size": None}, "cut short: 100 of 6,000 bytes"),
        ("/missing", {}, "cannot download .*Not Found"),
    ],
)
def test_a_bad_download_is_explained_and_leaves_nothing(server, tmp_path, path, change, message):
    with pytest.raises(ForgeError, match=message):
        Store(tmp_path).get(replace(pin(server, path), **change))
    assert stored(tmp_path) == []


@pytest.mark.parametrize("way", ["page", "long-page"])
def test_a_mirrors_web_page_is_called_one(mirror, tmp_path, way):
    with pytest.raises(ForgeError, match=r"(?s)(127\.0\.0\.1|package index).* web page.*login"):
        Store(tmp_path).get(mirror(way))
    assert stored(tmp_path) == []


def test_a_download_stops_at_its_pinned_size(mirror, tmp_path):
    with pytest.raises(ForgeError, match="larger than the limit of 6,000 bytes"):
        Store(tmp_path).get(mirror("huge"))
    assert stored(tmp_path) == []


def test_a_mirror_that_stalls_times_out(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_FORGE_TIMEOUT", "1")
    with pytest.raises(ForgeError, match=r"127\.0\.0\.1.* sent nothing for 1 s|from the package index"):
        Store(tmp_path).get(mirror("stall"))
    assert stored(tmp_path) == []


def fetching(download, root):
    code = f"""
import sys
from pathlib import Path
from triton_forge.inputs.store import Download, Store
from triton_forge.steps.reporting import exit_status
sys.exit(exit_status(lambda: not Store(Path({str(root)!r})).get_all([{download!r}])))
"""
    return [sys.executable, "-c", code]


def test_one_ctrl_c_ends_a_stalled_download_and_a_wait_for_it(mirror, server, tmp_path):
    download = mirror("stall")
    with subprocess.Popen(fetching(download, tmp_path), stderr=subprocess.PIPE, text=True) as fetch:
        try:
            assert server.stalled.wait(30)
            stop = threading.Event()
            stop.set()
            with pytest.raises(CancelledError):
                Store(tmp_path).get(download, stop)
            fetch.send_signal(signal.SIGTERM if signal.getsignal(signal.SIGINT) == signal.SIG_IGN else signal.SIGINT)
            assert fetch.communicate(timeout=30)[1].endswith("interrupted\n")  # a stall is given 60 s
        finally:
            fetch.kill()
    assert (fetch.returncode, stored(tmp_path)) == (130, [])


@pytest.mark.downloads
@pytest.mark.parametrize("size", [len(DATA), None], ids=["known before", "met on the way"])
def test_a_full_disk_is_named(mirror, bwrap, tmp_path, size):
    small = [bwrap, "--dev-bind", "/", "/", "--size", "4096", "--tmpfs", tmp_path]
    done = subprocess.run([*small, *fetching(replace(mirror("good"), size=size), tmp_path)], capture_output=True)
    assert done.returncode == 1
    assert f"error: No space left on device: the disk of {tmp_path} is full".encode() in done.stderr


def test_a_message_holds_no_password_of_the_mirror(server, tmp_path, monkeypatch):
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"http://me:secret@127.0.0.1:{server.server_port}/page/t/secret")
    with pytest.raises(ForgeError, match="web page") as caught:
        Store(tmp_path).get(replace(pin(server), url="conda-forge:noarch/a.conda"))
    assert "secret" not in str(caught.value)


def test_a_solve_gives_up_on_an_index_that_stalls(forge, server, tmp_path, monkeypatch):
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"http://127.0.0.1:{server.server_port}/silent")
    monkeypatch.setenv("TRITON_FORGE_TIMEOUT", "0.05")
    with pytest.raises(ForgeError, match=r"did not arrive within 0\.5 s"):
        conda_forge.solve(["python"], TARGETS["linux-64"], forge.pins, tmp_path)


def test_with_no_network_it_says_how_to_work_without_one(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(ForgeError, match=r"(?s)cannot download.*refused.*copy the store"):
        Store(tmp_path).get(pin(server))


def test_a_file_that_rotted_in_the_store_is_fetched_again(server, tmp_path):
    path = Store(tmp_path).get(pin(server))
    path.chmod(0o644)
    path.write_bytes(DATA[:-1] + b"!")
    assert Store(tmp_path).get(pin(server)).read_bytes() == DATA


def test_what_a_killed_run_left_is_swept_and_what_a_live_one_holds_is_not(tmp_path):
    files.write_text(tmp_path / ".tmp-killed/half", "x")
    with files.scratch(tmp_path) as live, files.scratch(tmp_path), files.scratch(live):
        assert live.is_dir()
        assert not (tmp_path / ".tmp-killed").exists()
    assert list(tmp_path.iterdir()) == []
