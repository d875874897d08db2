import difflib
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.projects import HEADER
from triton_forge.inputs.project import Project
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.finish import patches

ROOT = Project.find().root
OURS = [patches.parse(path.name, path.read_text(), path) for path in sorted((ROOT / "patches").rglob("*.patch"))]
BEFORE = [f"line {number}\n" for number in range(20)]
AFTER = [*BEFORE[:10], "new\n", *BEFORE[11:]]


def diff(before, after, name="f.py"):
    return "".join(difflib.unified_diff(before, after, f"a/{name}", f"b/{name}"))


def applied(folder, text, lines):
    (folder / "f.py").write_text("".join(lines))
    patches.apply(patches.parse("0001-x.patch", HEADER + text), folder)
    return (folder / "f.py").read_text()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tree")


@settings(max_examples=40)
@given(at=st.integers(0, 120), junk=st.text("-+@ ,0123\n\\/ab.", max_size=5), cut=st.integers(0, 12))
def test_a_damaged_patch_is_applied_or_refused_with_the_file_untouched(folder, at, junk, cut):
    text = diff(BEFORE, AFTER)
    try:
        applied(folder, text[:at] + junk + text[at + cut :], BEFORE)
    except ForgeError as error:
        assert "0001-x.patch" in error.problem
        assert (folder / "f.py").read_text() == "".join(BEFORE)


def test_a_hunk_may_move(tmp_path):
    assert applied(tmp_path, diff(BEFORE, AFTER), ["top\n", *BEFORE]) == "".join(["top\n", *AFTER])


def test_one_changed_line_of_context_stops_it_and_no_file_changes(tmp_path):
    (tmp_path / "g.py").write_text("".join(BEFORE))
    with pytest.raises(patches.Reject, match=r"0001-x\.patch no longer applies.*f\.py.*FAILED at 8"):
        applied(tmp_path, diff(BEFORE, AFTER, "g.py") + diff(BEFORE, AFTER), [*BEFORE[:7], "other\n", *BEFORE[8:]])
    assert (tmp_path / "g.py").read_text() == "".join(BEFORE)


def test_every_reject_is_named_with_the_flag_that_skips_it(tmp_path):
    (tmp_path / "g.py").write_text("".join(BEFORE))
    texts = [diff(BEFORE, AFTER), diff(BEFORE, AFTER, "g.py"), diff(AFTER, BEFORE)]
    series = [patches.parse(f"000{at}-x.patch", HEADER + text) for at, text in enumerate(texts, 1)]
    with pytest.raises(ForgeError) as refusal:
        patches.apply_all(series, tmp_path)
    assert refusal.value.fix.endswith("--skip-patch 0001 --skip-patch 0003")
    assert [path.name for path in tmp_path.iterdir()] == ["g.py"]


def test_only_the_sections_on_an_absent_optional_directory_are_left_out(tmp_path):
    names = ("triton/profiler/profile.py", "f.py")
    text = "".join(f"diff --git a/{name} b/{name}\n{diff(BEFORE, AFTER, name)}" for name in names)
    assert applied(tmp_path, text, BEFORE) == "".join(AFTER)
    (tmp_path / "triton/profiler").mkdir(parents=True)
    with pytest.raises(patches.Reject):
        applied(tmp_path, text, BEFORE)


def test_a_host_without_patch_is_told_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ForgeError, match="install GNU patch"):
        applied(tmp_path, diff(BEFORE, AFTER), BEFORE)


def test_a_lines_patch_replaces_the_common_one_of_its_number(tmp_path):
    names = ["common/0001-a", "common/0002-b", "3.7/0002-c", "3.9/0003-d", "0100-the-users-own"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.patch").write_text(HEADER + diff(BEFORE, AFTER))
    chosen = [patch.path for patch in patches.series(tmp_path, line="3.7")]
    assert chosen == [tmp_path / f"{name}.patch" for name in names[::2]]
    assert len(patches.series(tmp_path, ["0003"], "3.7")) == 3  # as with --triton all


def test_files_are_made_and_removed_with_or_without_a_last_newline(tmp_path):
    text = "--- /dev/null\n+++ b/new/g.py\n@@ -0,0 +1 @@\n+g\n\\ No newline at end of file\n"
    text += "--- a/old.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-old\n"
    (tmp_path / "old.py").write_text("old\n")
    applied(tmp_path, text, [])
    assert (tmp_path / "new/g.py").read_text() == "g"
    assert not (tmp_path / "old.py").exists()


@pytest.mark.parametrize("name", ["b/../x", "/etc/x", "x"])
def test_a_path_outside_the_wheel_is_refused(name):
    with pytest.raises(ForgeError, match="stay inside the wheel"):
        patches.parse("p", f"{HEADER}--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+x\n")


def test_a_header_without_a_test_is_refused():
    with pytest.raises(ForgeError, match="has no Test in its header"):
        patches.parse("p", HEADER.replace("Test:", "Tset:") + diff(BEFORE, AFTER))


def test_a_patch_saved_on_windows_is_the_same_patch(tmp_path):
    text = HEADER + diff(BEFORE, AFTER)
    (tmp_path / "0001-x.PATCH").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    assert patches.series(tmp_path) == [patches.parse("0001-x.PATCH", text)]


def test_patches_are_skipped_by_number_or_name_and_a_mistyped_one_is_refused():
    first, second, *rest = patches.series(ROOT / "patches/triton")
    assert patches.series(ROOT / "patches/triton", ["0001", second.name.removesuffix(".patch")]) == rest
    assert [patch.name[:4] for patch in patches.series(ROOT / "patches/triton", ["all"])] == ["0016"]
    assert patches.series(ROOT / "patches/triton", ["all", "0016"]) == []
    with pytest.raises(ForgeError, match=f"(?s)no patch '9999'.*{first.name[:20]}"):
        patches.series(ROOT / "patches/triton", ["9999"])


def test_every_released_name_can_still_be_skipped():
    released = [*(f"{number:04}" for number in range(1, 15)), "0007-defer-the-gluon-language.patch"]
    released += ["0008-treat-a-damaged-cache-entry-as-a-miss", "0009-fall-back-from-a-cache-that-cannot-be-written"]
    assert min(patch.name for patch in patches.series(ROOT / "patches/triton", released)) > "0015"


@pytest.mark.parametrize("patch", OURS, ids=lambda patch: f"{patch.path.parent.name}/{patch.name[:4]}")
def test_each_of_our_patches_gives_a_reason_and_names_a_test_that_exists(patch):
    assert "\n" in patch.header["description"]
    for test in patch.header["test"].split():
        file, _, name = test.partition("::")
        assert re.search(rf"^def {name.partition('[')[0]}\(", (ROOT / file).read_text(), re.MULTILINE)
    assert all(name.endswith(".py") for name in patch.files)
