"""What `publish` and `collect` let out, and what they refuse. test_site.py installs from the result."""

import errno
import json
import os
import shutil
import subprocess

import pytest

from tests.fixtures import small_builds
from tests.fixtures.audit_packages import Entry
from tests.fixtures.small_builds import EULA, PTXAS
from triton_forge.channel import site
from triton_forge.cli import main
from triton_forge.steps import files

HOSTED = ("--assets-url", "https://example.invalid/download/")
CONDA = "linux-64/triton-3.8.0-any_forge_h00000000_1.conda"
WHEEL = "wheels/triton-3.8.0+forge.1-py3-none-any.whl"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "the site"


@pytest.fixture
def first(tmp_path):
    return small_builds.triton(tmp_path / "first", 1)


@pytest.fixture
def publish(out, capsys):
    """Gives what the command said. A refusal must leave the site as it was."""

    def run(project, *words, status=0, command="publish"):
        before = contents(out)
        assert main([command, *map(str, words), "--out", str(out), "--project", str(project.root)]) == status
        said = capsys.readouterr().err
        assert status == 0 or (contents(out) == before and "\n  fix: " in said)
        return said

    return run


def contents(directory):
    paths = [path for path in files.files_under(directory) if path.name != ".lock"]
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def indexed(out, subdir="linux-64"):
    return json.loads((out / subdir / "repodata.json").read_text())


def overwrite(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"\xde\xad\xbe\xef")


def test_a_release_adds_to_the_last_and_changes_none_of_its_packages(first, out, publish, tmp_path):
    publish(first)
    before = contents(out)
    assert "added 0 files" in publish(first)
    assert contents(out) == before
    shutil.rmtree(first.root)
    publish(small_builds.triton(tmp_path / "second", 2))
    publish(small_builds.triton(tmp_path / "another line", 2, version="3.9.0"))
    assert [contents(out)[name] for name in (CONDA, WHEEL)] == [before[CONDA], before[WHEEL]]
    assert len(indexed(out)["packages.conda"]) == (out / "simple/triton/index.html").read_text().count("#sha256=") == 3
    assert subprocess.check_output(["sha256sum", "-c", "SHA256SUMS"], cwd=out).count(b": OK") == 6


def test_the_site_is_the_same_bytes_anywhere_and_readable_under_any_umask(first, out, publish, tmp_path):
    publish(first)
    elsewhere = out.rename(tmp_path / "elsewhere")
    usual = os.umask(0o077)
    try:
        publish(first)
    finally:
        os.umask(usual)
    assert contents(out) == contents(elsewhere)
    assert all((out / name).stat().st_mode & 0o004 for name in [*contents(out), ".", "simple/triton", "wheels"])


def test_changed_bytes_under_a_released_build_number_are_refused(first, publish, tmp_path):
    publish(first)
    said = publish(small_builds.triton(tmp_path / "edited", 1, text="!", key="a"), status=1)
    assert f"haaaaaaaa_1.conda differs from the released {CONDA}" in said
    assert f"differs from the released {WHEEL}" in said
    assert "raise forge.build in pins.toml to 2" in said


@pytest.mark.parametrize("command", ["publish", "collect"])
def test_two_builds_may_share_a_package_but_not_disagree_on_it(first, out, publish, tmp_path, command):
    other = small_builds.triton(tmp_path / "other", 1, "!")
    assert publish(first, first.dist, other.dist, status=1, command=command).count(" differs from ") == 2
    # Another host has other tools, and so gives the same files another key.
    same = small_builds.triton(tmp_path / "same", 1, key="a")
    publish(first, first.dist, same.dist, command=command)
    assert (out / "SHA256SUMS").read_text().count("\n") == 2


@pytest.mark.parametrize("command", ["publish", "collect"])
@pytest.mark.parametrize("name", [f"channel/{CONDA}", WHEEL, "channel/linux-64/repodata.json"])
def test_a_damaged_file_is_refused_by_name(first, publish, command, name):
    overwrite(first.dist / name)
    assert str(first.dist / name) in publish(first, first.dist, status=1, command=command)


@pytest.mark.parametrize("command", ["publish", "collect"])
def test_an_abandoned_version_stays_out(first, out, publish, command):
    small_builds.conda(first, {}, version="3.8.7")
    small_builds.wheel(first, {}, version="3.8.7")
    assert publish(first, first.dist, command=command).count("pins.toml does not name its version") == 2
    assert not [name for name, data in contents(out).items() if b"3.8.7" in name.encode() + data]


def test_an_earlier_build_number_and_linuxs_portable_wheel_stay_out(first, out, publish, tmp_path):
    second = small_builds.triton(tmp_path / "second", 2)
    small_builds.wheel(second, {}, tag="cp312-none-manylinux_2_28_x86_64")
    assert "no package of build 2" in publish(second, first.dist, status=1)
    assert "added 2 files" in publish(second, first.dist, second.dist)


def test_nvidias_restricted_files_go_only_to_a_private_site(first, out, publish):
    tools = restricted_wheel(first)
    said = publish(first, status=1)
    assert f"{tools}: holds files that NVIDIA does not list as distributable: {PTXAS}" in said
    assert "build with --public" in said
    publish(first, "--private")
    assert (out / "wheels" / tools.name).is_file()


def restricted_wheel(project):
    return small_builds.wheel(project, {PTXAS: b""}, name="triton-cuda-tools", license=EULA)


def test_a_restricted_file_that_was_put_into_a_public_site_is_not_indexed(first, out, publish, tmp_path):
    publish(first)
    stray = shutil.copy(restricted_wheel(small_builds.project(tmp_path / "plain", 1)), out / "wheels")
    said = publish(first, status=1)
    assert "may not be made public" in said and stray in said


@pytest.mark.parametrize(("then", "now"), [(["--private"], []), ([], ["--private"])])
def test_a_site_stays_as_private_or_as_public_as_it_was_made(first, publish, then, now):
    publish(first, *then)
    assert f"is a {'private' if then else 'public'} site" in publish(first, *now, status=1)
    publish(first, *then)


@pytest.mark.parametrize("hosted", [False, True])
@pytest.mark.parametrize("restricted", [False, True])
def test_a_site_that_never_recorded_whether_it_is_private_is_judged_by_its_files(
    first, out, publish, tmp_path, hosted, restricted
):
    flags = ["--assets", tmp_path / "assets", *HOSTED] if hosted else []
    if restricted:
        small_builds.conda(first, {f"site-packages/{PTXAS}": b"", "info/licenses/a": EULA}, "triton-cuda-tools")
    publish(first, "--private", *flags)
    manifest = json.loads((out / site.MANIFEST).read_text())
    del manifest["private"]
    (out / site.MANIFEST).write_text(json.dumps(manifest))
    second = small_builds.triton(tmp_path / "second", 2)
    if restricted:
        assert "may not be made public" in publish(second, *flags, status=1)
    publish(second, *flags, *["--private"] * restricted)
    after = json.loads((out / site.MANIFEST).read_text())
    assert after["private"] == restricted and manifest["files"].items() < after["files"].items()


def test_packages_that_were_lost_before_their_upload_are_given_again(first, publish, tmp_path):
    publish(first, "--assets", tmp_path / "assets", *HOSTED)
    given = contents(tmp_path / "assets")
    shutil.rmtree(tmp_path / "assets")
    publish(first, "--assets", tmp_path / "assets", *HOSTED)
    assert contents(tmp_path / "assets") == given


def test_collect_hands_out_copies_and_no_links_into_the_build(first, out, publish):
    publish(first, first.dist, command="collect")
    assert [path.stat().st_nlink for path in out.glob("*.whl")] == [1]


@pytest.mark.parametrize("command", ["publish", "collect"])
def test_a_full_disk_is_named_by_the_flag_that_chose_it(first, out, publish, monkeypatch, command):
    def copy_to_a_full_disk(source, destination):  # as shutil reports it, with the source first
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(source), None, str(destination))

    monkeypatch.setattr(shutil, "copyfile", copy_to_a_full_disk)
    said = publish(first, first.dist, status=1, command=command)
    assert f"the disk of {out} is full" in said and "--out" in said and "--dist" not in said


def test_a_package_that_fails_its_audit_is_refused(first, publish):
    small_builds.wheel(first, {"a": Entry(mode=0o666)}, name="triton-disasm")
    assert "anyone can write it" in publish(first, "--private", status=1)


def test_a_package_does_not_go_out_without_the_siblings_that_it_needs(first, publish):
    small_builds.conda(first, {}, "triton-proton", depends=["triton ==3.8.0 *_forge_*", "triton-cupti ==3.8.0", "x"])
    small_builds.wheel(first, {}, "triton-proton", requires=["triton-cupti==3.8.0+forge.1", "x"])
    said = publish(first, status=1)
    assert said.count("which is not there") == said.count("needs triton-cupti") == 2
    small_builds.conda(first, {}, "triton-cupti")
    small_builds.wheel(first, {}, "triton-cupti")
    publish(first)


def test_wheels_of_one_version_must_agree_on_their_requirements(first, publish):
    small_builds.wheel(first, {}, tag="cp312-none-macosx_14_0_arm64", requires=["numpy"])
    assert "a uv lock reads only one" in publish(first, status=1)


def test_a_damaged_release_is_put_back_if_the_file_is_at_hand_and_refused_if_not(first, out, publish, tmp_path):
    publish(first)
    whole = contents(out)
    overwrite(out / CONDA)
    (out / "simple/triton/index.html").unlink()
    assert str(out / CONDA) in publish(small_builds.triton(tmp_path / "second", 2), status=1)
    assert "putting it back" in publish(first)
    assert contents(out) == whole


def test_a_channel_that_is_already_served_is_kept(first, out, publish, tmp_path):
    shutil.copytree(first.channel, out)
    assert "the same version and build number" in publish(
        small_builds.triton(tmp_path / "edited", 1, "!", key="a"), status=1
    )
    publish(small_builds.triton(tmp_path / "second", 2))
    assert [entry["build_number"] for entry in indexed(out)["packages.conda"].values()] == [1, 2]


def test_with_assets_the_site_holds_indexes_alone_and_only_new_packages_await_upload(first, out, publish, tmp_path):
    publish(first, "--assets", tmp_path / "1", *HOSTED)
    publish(small_builds.triton(tmp_path / "second", 2), "--assets", tmp_path / "2", *HOSTED)
    assert set(contents(tmp_path / "1")) == {CONDA, WHEEL}
    assert len(contents(tmp_path / "2")) == len(indexed(out)["packages.conda"]) == 2
    assert not [name for name in contents(out) if name.endswith((".conda", ".whl"))]
    assert indexed(out)["info"]["base_url"] == "https://example.invalid/download/linux-64/"
    assert "add --assets DIR" in publish(first, status=1)
    (out / site.MANIFEST).unlink()
    assert f"or {site.MANIFEST}" in publish(first, "--assets", tmp_path / "3", *HOSTED, status=1)


@pytest.mark.parametrize(
    "text",
    ["", "[]", "[" * 100_000, '{"format": 2}', '{"format": 1, "assets": null, "files": {"../a/b": {"sha256": "1"}}}'],
    ids=range(5),
)
def test_a_damaged_manifest_is_never_taken_for_an_empty_site(first, out, publish, text):
    publish(first)
    (out / site.MANIFEST).write_text(text)
    assert site.MANIFEST in publish(first, status=1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nowhere"], "nowhere is not a directory"),
        (["--assets", "a"], "go together"),
        (["--assets", "a", "--assets-url", "example.invalid"], "not a plain web address"),
        (["--assets", "a", "--assets-url", "https://me:secret@example.invalid"], "not a plain web address"),
    ],
)
def test_bad_input_gets_its_cause(first, publish, words, message):
    assert message in publish(first, *words, status=1)
