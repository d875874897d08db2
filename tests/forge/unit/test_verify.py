import zipfile

from triton_forge.check import reproduce


def wheel(path, contents, year=1980):
    with zipfile.ZipFile(path, "w") as archive:
        for name, (mode, data) in contents.items():
            entry = zipfile.ZipInfo(name, (year, 1, 1, 0, 0, 0))
            entry.external_attr = mode << 16
            archive.writestr(entry, data)
    return path


def test_a_difference_is_shown_by_file_and_line(tmp_path):
    first = wheel(tmp_path / "1.whl", {"a": (0o644, "x\nbuilt at 9\n"), "b": (0o644, ""), "c": (0o644, "")})
    second = wheel(tmp_path / "2.whl", {"a": (0o644, "x\nbuilt at 10\n"), "b": (0o600, "")})
    lines = reproduce.differences(first, second)
    assert lines[0].startswith("a: sha256 ")
    assert lines[2:] == ["  -built at 9", "  +built at 10", "b: mode 644, then 600", "c: only in the first build"]


def test_equal_files_in_unequal_archives_still_differ(tmp_path):
    first, same, later = (
        wheel(tmp_path / f"{n}.whl", {"a": (0o644, "x")}, y) for n, y in enumerate((1980, 1980, 2020))
    )
    assert reproduce.differences(first, same) == []
    assert "times" in reproduce.differences(first, later)[0]
    assert reproduce.differences(first, tmp_path / "absent.whl")
