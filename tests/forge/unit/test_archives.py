import io
import os
import tarfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from triton_forge.steps import archives
from triton_forge.steps.errors import ForgeError

FILE, SYMLINK, HARDLINK = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE
NAMES = st.lists(st.sampled_from(["a", "b", "..", ".", ""]), min_size=1, max_size=3).map("/".join)


def tar(path, *entries):
    with tarfile.open(path, "w") as archive:
        for name, kind, link in entries:
            info = tarfile.TarInfo(name)
            info.type, info.linkname, info.size, info.mode = kind, link, 4 * (kind == FILE), 0o4770
            archive.addfile(info, io.BytesIO(b"data"))
    return path


def test_files_and_links_come_out_with_plain_modes(tmp_path):
    entries = [("top/bin/a", FILE, ""), ("top/b", SYMLINK, "bin/a"), ("top/c", HARDLINK, "top/bin/a")]
    top = archives.unpack_tree(tar(tmp_path / "a.tar", *entries), tmp_path / "out")
    assert [(top / name).read_bytes() for name in ("bin/a", "b", "c")] == [b"data"] * 3
    assert (top / "bin/a").stat().st_mode & 0o7777 == 0o755


@pytest.mark.parametrize(
    "entries",
    [
        [("../x", FILE, "")],
        [("/x", FILE, "")],
        [("a", SYMLINK, "..")],
        [("a", SYMLINK, "."), ("b", SYMLINK, "a/..")],
        [("a", SYMLINK, ".."), ("a/x", FILE, "")],
        [("a", HARDLINK, "../a.tar")],
        [("a", tarfile.FIFOTYPE, "")],
    ],
)
def test_nothing_leads_out_of_the_folder(tmp_path, entries):
    with pytest.raises(ForgeError, match=r"a\.tar"):
        archives.unpack(tar(tmp_path / "a.tar", *entries), tmp_path / "out")
    assert sorted(os.listdir(tmp_path)) == ["a.tar", "out"]


@given(entries=st.lists(st.tuples(NAMES, st.sampled_from([FILE, SYMLINK, HARDLINK]), NAMES), max_size=4))
def test_no_mix_of_names_and_links_writes_outside(tmp_path_factory, entries):
    folder = tmp_path_factory.mktemp("mix")
    try:
        archives.unpack(tar(folder / "x.tar", *entries), folder / "deep/out")
    except ForgeError:
        pass
    else:
        assert all(os.path.realpath(path).startswith(str(folder / "deep/out")) for path in folder.glob("deep/out/**/*"))
    assert (sorted(os.listdir(folder)), os.listdir(folder / "deep")) == (["deep", "x.tar"], ["out"])


@pytest.mark.parametrize("limits", [{"total_bytes": 999}, {"members": 1}, {"depth": 1}])
def test_each_limit_is_enforced(tmp_path, limits):
    with zipfile.ZipFile(tmp_path / "a.whl", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", bytes(500))
        archive.writestr("b/c", bytes(500))
    archives.unpack(tmp_path / "a.whl", tmp_path / "whole")
    with pytest.raises(ForgeError, match=r"more than|deeper than"):
        archives.unpack(tmp_path / "a.whl", tmp_path / "out", limits=archives.Limits(**limits))
    assert not (tmp_path / "out/b").exists()


@pytest.mark.parametrize("name", ["a.whl", "a.conda", "a.tar.gz"])
def test_a_file_that_is_no_archive_is_called_damaged(tmp_path, name):
    (tmp_path / name).write_bytes(b"<html>Sign in to the proxy</html>")
    with pytest.raises(ForgeError, match="damaged or is not an archive"):
        archives.unpack(tmp_path / name, tmp_path / "out")
