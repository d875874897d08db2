"""The kernel cache's entries, claims and archives, with no compiler."""

import errno
import hashlib
import json
import os
import shutil
import signal
import sys
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest_plugins = ["tests.overlay.unit.modules"]

A, B, C = (letter * 52 for letter in "ABC")
DAY = 24 * 3600


@pytest.fixture(scope="module")
def store(overlay):
    """Stores a group as Triton's manager does."""
    entries, groups = overlay("cache.entries"), overlay("cache.groups")

    def store_group(cache, key, name="add.json", files=None):
        entry = entries.prepare(str(cache), key)
        files = files or {name: "{}", "add.ptx": key * 100}
        paths = {child: entries.store(entry, child, data) for child, data in files.items()}
        entries.store(entry, groups.PREFIX + name, groups.describe(entry, name, paths))
        return entry

    return store_group


@pytest.fixture
def cache(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir(mode=0o700)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    return tmp_path / "my cache"


@pytest.fixture
def command(overlay, cache, monkeypatch, capsys):
    cli = overlay("cache.cli")
    knobs = SimpleNamespace(cache=SimpleNamespace(dir=str(cache)))
    monkeypatch.setattr(cli, "triton", SimpleNamespace(__version__="3.8.0", knobs=knobs))

    def run(*arguments, status=0):
        try:
            code = cli.main(list(map(str, arguments)))
        except SystemExit as stop:
            code = stop.code
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed.err if status else printed.out

    return run


def contents(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def disk_full(overlay, cache, monkeypatch):
    """While this is set, nothing can be written under the cache."""
    full = threading.Event()

    def guarded(path, *arguments):
        if full.is_set() and Path(path).is_relative_to(cache):
            raise OSError(errno.ENOSPC, "No space left on device")
        return open(path, *arguments)

    monkeypatch.setattr(overlay("cache.entries"), "open", guarded, raising=False)
    return full


def test_deleting_the_cache_clears_its_fallback_too(overlay, store, cache, disk_full):
    disk_full.set()
    entry = store(cache, A)
    assert overlay("cache.groups").find(entry, "add.json")
    shutil.rmtree(cache)
    disk_full.clear()
    assert overlay("cache.groups").find(entry, "add.json") is None
    assert overlay("cache.entries").find(entry, "add.ptx") is None


def test_file_that_was_stored_last_is_found(overlay, cache, disk_full):
    entries = overlay("cache.entries")
    os.utime(entries.store(str(cache / A), "file", "old"), (0, 0))
    disk_full.set()
    entries.store(str(cache / A), "file", "new")
    assert Path(entries.find(str(cache / A), "file")).read_text() == "new"


def test_fallback_is_bounded(overlay, store, cache, disk_full, monkeypatch):
    entries = overlay("cache.entries")
    disk_full.set()
    old = Path(entries.store(str(cache / A), "file", "x" * 1000))
    os.utime(old, (0, 0))
    monkeypatch.setattr(entries, "FALLBACK_BYTES", 500)
    entries._begin_fallback.cache_clear()  # as in the next process
    assert Path(entries.store(str(cache / B), "file", "x")).exists()
    assert not old.exists()


def test_busy_network_disk_is_no_reason_to_fall_back(store, cache, monkeypatch, caplog):
    def busy(path):
        raise OSError(errno.EBUSY, "Device or resource busy")

    with monkeypatch.context() as patch:
        for name in ("rmdir", "removedirs", "remove"):
            patch.setattr(os, name, busy)
        entry = store(cache, A)
    assert sorted(os.listdir(entry)) == ["__grp__add.json", "add.json", "add.ptx"]
    assert not caplog.records


def test_edited_entry_is_named_before_it_is_overwritten(overlay, store, cache, caplog):
    entry = store(cache, A)
    Path(entry, "add.ptx").write_text("edited")
    assert overlay("cache.groups").find(entry, "add.json") is None
    assert f"{entry} (add.ptx is missing or has changed)" in caplog.text
    assert "overwritten" in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="needs a whole ELF file")
@pytest.mark.parametrize("length", [0, 3, 63, 4096, -1])
def test_binary_that_is_cut_short_is_not_cached(overlay, store, cache, length):
    whole = Path("/bin/sh").read_bytes()
    assert overlay("cache.groups").find(store(cache, A, files={"add.cubin": whole}), "add.json")
    with pytest.raises(OSError, match="empty or cut short"):
        store(cache, B, files={"add.cubin": whole[:length]})
    assert overlay("cache.groups").find(str(cache / B), "add.json") is None


def test_read_only_caches_are_searched(overlay, store, cache, tmp_path, monkeypatch):
    store(tmp_path / "named", A)
    store(tmp_path / "env/share/triton/cache", B)
    monkeypatch.setenv("TRITON_READONLY_CACHE_DIRS", os.pathsep.join(["", "/absent", str(tmp_path / "named")]))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "env"))
    found = [overlay("cache.groups").find(str(cache / key), "add.json") for key in (A, B, C)]
    assert [bool(files) for files in found] == [True, True, False]


def test_claim_keeps_out_other_threads_but_not_for_ever(overlay, tmp_path, monkeypatch, caplog):
    claims, waits = overlay("cache.claims"), []
    monkeypatch.setattr(claims, "PATIENCE_SECONDS", 0.2)
    monkeypatch.setattr(claims, "QUIET_SECONDS", 0)

    def contend():
        claims.pause.set(waits.append)
        with claims.held(str(tmp_path / "lock")):
            waits.append("went on")

    with claims.held(str(tmp_path / "lock")):
        thread = threading.Thread(target=contend)
        thread.start()
        thread.join()
        assert (tmp_path / "lock").exists()
    assert (waits[0], waits[-1]) == (claims.POLL_SECONDS, "went on")
    assert (
        caplog.text.count(f"Triton waits for another thread, which is compiling the same kernel into {tmp_path}") == 1
    )
    assert not (tmp_path / "lock").exists()


def test_file_system_without_locks_stops_nothing(overlay, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    claims, entered = overlay("cache.claims"), []
    monkeypatch.setattr(claims.fcntl, "lockf", refuse)
    monkeypatch.setattr(claims, "pause", None)
    for path in (tmp_path / "lock", tmp_path / "absent/lock"):
        with claims.held(str(path)):
            entered.append(path)
    assert len(entered) == 2


def test_export_is_the_same_from_any_path_and_imports(overlay, store, command, cache, tmp_path):
    for directory in (cache, tmp_path / "other"):
        store(directory, A)
        store(directory, B, "add.autotune.json")
    Path(store(cache, C), "add.ptx").write_text("damaged")
    assert "Left out, as damaged or of an unknown format: 1" in command("export", tmp_path / "a")
    command("export", "--cache", tmp_path / "other", tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    shutil.rmtree(cache)
    for _ in range(2):
        assert "Imported 1 kernel, 1 tuning result" in command("import", tmp_path / "a")
    assert Path(overlay("cache.groups").find(str(cache / A), "add.json")["add.ptx"]).read_text() == A * 100
    assert sorted(os.listdir(cache)) == [A, B]


def test_entry_as_the_first_release_wrote_it_opens(overlay, command, cache, tmp_path):
    (cache / A).mkdir(parents=True)
    (cache / A / "add.json").write_text("{}")
    group = {"child_paths": {"add.json": "/old/add.json"}, "sha256": {"add.json": hashlib.sha256(b"{}").hexdigest()}}
    (cache / A / "__grp__add.json").write_text(json.dumps(group))
    assert overlay("cache.groups").find(str(cache / A), "add.json") == {"add.json": str(cache / A / "add.json")}
    assert "Exported 1 kernel" in command("export", tmp_path / "a")


@pytest.fixture(scope="module")
def exported(overlay, store, tmp_path_factory):
    directory = tmp_path_factory.mktemp("exported")
    paths = [f"{store(directory / 'cache', key)}/__grp__add.json" for key in (A, B)]
    found = [(path, overlay("cache.groups").verified(path)) for path in paths]
    overlay("cache.archive").write(directory / "archive", found, "3.8.0")
    overlay("cache.archive").read(directory / "archive", directory / "imported")
    return directory


@given(st.data())
def test_damaged_archive_imports_all_or_nothing(overlay, exported, tmp_path_factory, data):
    archive, directory = overlay("cache.archive"), tmp_path_factory.mktemp("import")
    damaged = bytearray((exported / "archive").read_bytes())
    position = data.draw(st.integers(0, len(damaged) - 1))
    damaged[position] ^= 1 << data.draw(st.integers(0, 7))
    (directory / "archive").write_bytes(damaged[: data.draw(st.sampled_from([None, None, position]))])
    try:
        archive.read(directory / "archive", directory / "cache")
    except archive.ArchiveError:
        assert not list(directory.glob("cache/*"))
    else:
        assert contents(directory / "cache") == contents(exported / "imported")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"../outside": "x"}, "not a file of a cache entry"),
        ({f"{A}/../../outside": "x"}, "not a file of a cache entry"),
        ({f"{B}/add.ptx": "other"}, "add.ptx is missing or has changed"),
        ({f"{B}/add.ptx": None}, "add.ptx is missing or has changed"),
        ({f"{B}/__grp__add.json": "[" * 100_000}, "cannot be read"),
        ({f"{B}/__grp__add.so": "[]," * 2**19}, "__grp__add.so is over 1 MiB, which is the limit"),
        ({"triton-cache.json": "[" + "[]," * 10**6 + "0]"}, "over 1,000,000 files, which is the limit"),
        ({"triton-cache.json": None}, "no triton-cache.json"),
        ({"triton-cache.json": '{"format": 2}'}, "has format 2"),
        ({"triton-cache.json": '{"format": 1, "triton": "", "groups": ["../x"]}'}, "not a manifest"),
    ],
)
def test_wrong_archive_is_refused_whole(command, exported, cache, tmp_path, changes, message):
    with zipfile.ZipFile(exported / "archive") as source, zipfile.ZipFile(tmp_path / "wrong", "w") as wrong:
        for name, data in ({name: source.read(name) for name in source.namelist()} | changes).items():
            if data is not None:
                wrong.writestr(name, data)
    assert message in command("import", tmp_path / "wrong", status=1)
    assert not list(cache.glob("*"))
    assert not (tmp_path / "outside").exists()


def test_prune_removes_the_oldest_entries_and_nothing_else(store, command, cache):
    for key, days in ((A, 0), (B, 10), (C, 40)):
        for path in Path(store(cache, key)).iterdir():
            os.utime(path, (then := path.stat().st_mtime - days * DAY, then))
    (cache / "thesis").mkdir()
    assert "3 kernels" in command()
    assert "Would remove 3 kernels" in command("prune", "--max-size", "0", "--dry-run")
    assert "Removed 1 kernel" in command("prune", "--older-than", "30d")
    command("prune", "--max-size", "8kB")
    assert sorted(os.listdir(cache)) == [A, "thesis"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["prune"], 2, "give --max-size"),
        (["prune", "--max-size", "lots"], 2, "such as 500M"),
        (["prune", "--max-size", "2"], 2, "needs a unit, as in 2M or 2G"),
        (["prune", "--older-than", "30"], 2, "such as 12h"),
        (["export", "out", "--"], 2, "a command must follow"),
        (["export", "out"], 1, "holds no intact entry"),
        (["export", "absent/out", "--", "true"], 1, "cannot be written"),
        (["export", "out", "--", "false"], 1, "failed with status 1"),
        (["export", "out", "--", "no-such-program"], 1, "no-such-program"),
        (["import", "absent"], 1, "No such file"),
    ],
)
def test_bad_input_is_named(command, tmp_path, monkeypatch, arguments, status, message):
    monkeypatch.chdir(tmp_path)
    assert message in command(*arguments, status=status)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flag", "text", "count"),
    [
        *(("--older-than", age, "1 kernel") for age in ("30days", "30 days", "2weeks", "1 hour")),
        ("--older-than", "1y", "no entries"),
        *(("--max-size", size, "no entries") for size in ("2Gi", ".5G", "20000")),
    ],
)
def test_limits_are_read_as_people_type_them(store, command, cache, flag, text, count):
    make_old(store(cache, A))
    assert f"Removed {count}" in command("prune", flag, text)


def make_old(entry):
    for path in Path(entry).iterdir():
        os.utime(path, (time.time() - 60 * DAY,) * 2)


def test_cache_may_be_named_before_the_action_or_without_one(store, command, tmp_path):
    store(other := tmp_path / "other", A)
    assert "1 kernel" in command("--cache", other)
    assert "Removed 1 kernel" in command("--cache", other, "prune", "--max-size", "0")


def test_export_is_no_use_of_an_entry(store, command, cache, tmp_path):
    make_old(store(cache, A))
    command("export", tmp_path / "a")
    assert "Removed 1 kernel" in command("prune", "--older-than", "30d")


def test_export_writes_through_a_link_or_a_pipe_and_import_reads_from_one(store, command, cache, tmp_path):
    store(cache, A)
    (link := tmp_path / "link").symlink_to("target")
    os.mkfifo(pipe := tmp_path / "pipe")
    command("export", link)
    with ThreadPoolExecutor() as other_end:
        received = other_end.submit(pipe.read_bytes)
        assert command("export", pipe) == ""  # it could be standard output
        assert received.result() == (tmp_path / "target").read_bytes()
        other_end.submit(pipe.write_bytes, received.result())
        assert "Imported 1 kernel" in command("import", "--cache", tmp_path / "new", pipe)
    assert link.is_symlink() and pipe.is_fifo()


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 2), ("MAX_FILE_BYTES", 100)])
def test_export_refuses_what_no_import_would_take(overlay, store, command, cache, tmp_path, monkeypatch, limit, value):
    store(cache, A)
    monkeypatch.setattr(overlay("cache.archive"), limit, value)
    assert "the limit for an archive" in command("export", tmp_path / "a", status=1)
    assert sorted(os.listdir(tmp_path)) == ["my cache", "tmp"]


def test_file_that_groups_list_many_times_is_hashed_once(overlay, command, tmp_path, monkeypatch):
    names, hashed, of_file = list(map(str, range(50))), [], overlay("digests").of_file
    group = {"child_paths": dict.fromkeys(names, "f"), "sha256": dict.fromkeys(names, hashlib.sha256().hexdigest())}
    listed = [f"{A}/__grp__a.json", f"{A}/__grp__b.json"]
    with zipfile.ZipFile(tmp_path / "a", "w") as archive:
        archive.writestr("triton-cache.json", json.dumps({"format": 1, "triton": "3.8.0", "groups": listed}))
        for name, text in {**dict.fromkeys(listed, json.dumps(group)), f"{A}/f": ""}.items():
            archive.writestr(name, text)
    monkeypatch.setattr(overlay("digests"), "of_file", lambda path: hashed.append(path) or of_file(path))
    command("import", tmp_path / "a")
    assert len(hashed) == 1


def test_import_clears_a_stray_file_and_stops_at_what_it_cannot_clear(command, exported, cache):
    (cache / B / "add.ptx/notes").mkdir(parents=True)
    assert "add.ptx is in the way. Nothing was imported" in command("import", exported / "archive", status=1)
    assert os.listdir(cache) == [B]
    shutil.rmtree(cache / B)
    (cache / B).touch()
    command("import", exported / "archive")
    assert contents(cache) == contents(exported / "imported")


def test_import_that_is_terminated_leaves_nothing(overlay, command, exported, cache, monkeypatch):
    monkeypatch.setattr(overlay("cache.archive"), "_verified", lambda *_: signal.raise_signal(signal.SIGTERM))
    command("import", exported / "archive", status=128 + signal.SIGTERM)
    assert os.listdir(cache) == []


@pytest.mark.parametrize("action", ["prune", "import"])
def test_what_a_killed_import_left_is_counted_and_removed(command, exported, cache, action):
    (left := cache / "tmp.import-killed" / A).mkdir(parents=True)
    (left / "add.ptx").write_bytes(bytes(300_000))
    assert "1 unfinished import, 0.3 MB" in command()
    command(action, *(["--older-than", "30d"] if action == "prune" else [exported / "archive"]))
    assert not left.parent.exists()


def test_prune_leaves_what_a_program_is_writing(overlay, store, command, cache):
    claims = overlay("cache.claims")
    store(cache, A), store(cache, B)
    with (
        claims.held(str(cache / A / "lock")),
        claims.held(str(cache / "tmp.import-running/lock")),
        ThreadPoolExecutor() as other,
    ):
        printed = other.submit(command, "prune", "--max-size", "0").result()
    assert "Removed 1 kernel" in printed and "a running program is writing them: 2" in printed
    assert overlay("cache.groups").find(str(cache / A), "add.json")


@pytest.mark.parametrize("place", ["digests.of_file", "cache.claims.fcntl.lockf", "cache.entries.os.replace"])
def test_error_of_a_signal_handler_is_not_taken_for_the_disks(overlay, store, cache, monkeypatch, place):
    claims, groups = overlay("cache.claims"), overlay("cache.groups")
    errors = [TimeoutError()]

    def expire_once(*_):
        if errors:
            raise errors.pop()

    monkeypatch.setattr(f"triton._forge.{place}", expire_once)
    with pytest.raises(TimeoutError), claims.held(str(cache / A / "lock")):
        groups.find(store(cache, A), "add.json")
