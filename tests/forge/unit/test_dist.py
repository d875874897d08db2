"""Nothing in dist/ is taken on trust. The jobs are the real plan's, and small packages stand where theirs would."""

import json
from dataclasses import replace

import pytest

from tests import projects
from tests.fixtures import audit_packages
from tests.fixtures.audit_packages import Entry
from triton_forge.channel import builds, dist, receipts, repodata
from triton_forge.check import gate
from triton_forge.plan import wheel as plan
from triton_forge.plan.options import Options
from triton_forge.steps import files
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import TARGETS

LINUX = TARGETS["linux-64"]
OPTIONS = Options(LINUX, LINUX, ("3.12",), only=("triton-disasm",))
ALLOWING = replace(OPTIONS, allow_faults=True)


@pytest.fixture
def copy(tmp_path):
    return projects.copy(tmp_path / "a copy")


@pytest.fixture
def job(copy):
    return next(job for job in plan.jobs(copy, OPTIONS) if job.package == "triton-disasm")


def build(project, job, options=OPTIONS, contents=None):
    index = {"name": job.package, "version": job.version, "build": job.build_string, "build_number": job.build_number}
    contents = {"info/index.json": json.dumps(index | {"subdir": job.subdir}).encode(), **(contents or {"a": b"a"})}
    with files.scratch(project.dist) as drafts:
        package = audit_packages.conda(drafts, contents, stem=job.file_name.removesuffix(".conda"))
        wheel = audit_packages.wheel(drafts, {}).rename(drafts / f"triton_disasm-{job.version}-py3-none-any.whl")
        gate.admit(project, options, job, package, [wheel])
    gate.settle(project, options, [job])
    return dist.outputs(project, job)


def indexed(project):
    return repodata.read(project.channel / "linux-64/repodata.json")


def flip(path, offset=100):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


def test_skipping_the_tests_gives_the_same_package_but_does_not_count_as_passing_them(copy, job):
    untested = replace(OPTIONS, test=False)
    (twin,) = plan.jobs(copy, untested)
    assert twin.file_name == job.file_name
    assert build(copy, twin, untested)
    assert dist.outputs(copy, job) is None
    assert build(copy, job) == dist.outputs(copy, twin)


@pytest.mark.parametrize("which", [0, 1], ids=["conda", "wheel"])
def test_one_changed_bit_makes_a_job_stale_and_is_never_released(copy, job, which, capsys):
    path = build(copy, job)[which]
    flip(path)
    assert dist.outputs(copy, job) is None
    assert f"{path} has changed" in capsys.readouterr().err
    with pytest.raises(ForgeError, match=path.name):
        builds.gather([copy.dist], copy.pins)
    assert build(copy, job)
    assert indexed(copy)[job.file_name]["sha256"] == files.sha256_of(dist.package_of(copy, job))


@pytest.mark.parametrize(
    "damage", [lambda text: text[:-20], lambda text: text.replace('"3.8.0"', '"3.8.1"'), lambda text: ""]
)
def test_a_damaged_index_is_written_again(copy, job, damage):
    build(copy, job)
    index = copy.channel / "linux-64/repodata.json"
    whole = index.read_text()
    index.write_text(damage(whole))
    gate.settle(copy, OPTIONS, [job])
    assert index.read_text() == whole


def test_another_jobs_damaged_package_gets_no_fresh_checksum(copy, job):
    flip(build(copy, replace(job, label="other"))[0])
    (copy.channel / "linux-64/repodata.json").unlink()
    build(copy, job)
    assert list(indexed(copy)) == [job.file_name]


def test_a_strangers_package_is_indexed_if_whole_and_named_if_not_and_the_build_is_kept(copy, job):
    whole = build(copy, replace(job, package="stranger"))[0]
    receipts.path_of(copy.dist, replace(job, package="stranger")).unlink()
    half = whole.with_name("half-1-0.conda")
    half.write_bytes(whole.read_bytes()[:500])
    with pytest.raises(ForgeError, match=r"half-1-0\.conda is damaged"):
        build(copy, job)
    half.unlink()
    gate.settle(copy, OPTIONS, [job])
    assert dist.outputs(copy, job)
    assert set(indexed(copy)) == {whole.name, job.file_name}


@pytest.mark.parametrize("text", ["", "[]", '{"key": 1, "files": []}', '{"key": "", "files": {"../a-1-0.conda": 1}}'])
def test_a_damaged_receipt_makes_its_job_stale(copy, job, text):
    build(copy, job)
    receipts.path_of(copy.dist, job).write_text(text)
    assert dist.outputs(copy, job) is None
    assert build(copy, job)


def test_what_allow_faults_let_in_stays_only_while_the_flag_does(copy, job):
    contents = {"a": Entry(mode=0o666)}
    with pytest.raises(ForgeError, match="anyone can write it"):
        build(copy, job, contents=contents)
    assert build(copy, job, ALLOWING, contents)
    with pytest.raises(ForgeError, match=f"{job.file_name} failed its audit"):
        builds.gather([copy.dist], copy.pins)
    with pytest.raises(ForgeError, match=f"{job.file_name} fails its audit"):
        gate.settle(copy, OPTIONS, [job])
    assert (dist.outputs(copy, job), indexed(copy), list(copy.wheels.iterdir())) == (None, {}, [])


def test_a_moved_ceiling_audits_again_and_nothing_else_does(copy, job, capsys):
    build(copy, job)
    assert "auditing" not in capsys.readouterr().err
    projects.set_pin(copy, "linux.glibcxx", "3.4.19")
    for _ in range(2):
        gate.settle(replace(copy), OPTIONS, [job])
    assert capsys.readouterr().err.count(f"auditing {job.file_name} again") == 1


def test_every_line_stays_and_a_version_that_the_pins_have_left_goes(copy, job):
    version, kept = ("triton", "lines", "3.8", "version"), [line.triton.version for line in copy.pins.every_line()]
    projects.set_pin(copy, version, "3.8.7")
    left = build(replace(copy), replace(job, version="3.8.7"))
    projects.set_pin(copy, version, job.version)
    for each in [*kept, "3.10.0"]:  # the last as from a user's own checkout
        build(replace(copy), replace(job, version=each))
    assert {entry["version"] for entry in indexed(copy).values()} == {*kept, "3.10.0"}
    assert not any(path.exists() for path in left)
    assert all((copy.dist / dist.WITHDRAWN / path.name).exists() for path in left)


def test_a_dist_of_the_first_release_opens_whole_and_can_be_collected(copy, job):
    """Its receipts have sizes alone, and its index has no checksum beside it."""
    old = replace(job, label="old", build_number=1)
    paths = build(copy, old)
    sizes = {path.relative_to(copy.dist).as_posix(): path.stat().st_size for path in paths}
    receipts.path_of(copy.dist, old).write_text(json.dumps({"key": "0" * 64, "files": sizes}))
    for checksum in (copy.dist / receipts.DIRECTORY).glob("*.sha256"):
        checksum.unlink()
    assert builds.gather([copy.dist], copy.pins) == paths
    build(copy, job)
    assert set(indexed(copy)) == {old.file_name, job.file_name}
