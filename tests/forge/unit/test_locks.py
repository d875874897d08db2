import re

import pytest
import rattler
from hypothesis import given
from hypothesis import strategies as st

from tests import projects
from triton_forge.inputs import conda_forge, locks, toolchains
from triton_forge.inputs.project import Project
from triton_forge.plan import wheel as plan
from triton_forge.plan.options import Options
from triton_forge.run import nix
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import TARGETS

HOST = TARGETS["linux-64"]
WORDS = st.from_regex(r"[a-z0-9][a-z0-9_.]{0,8}", fullmatch=True)
SPECS = st.lists(st.text(st.characters(min_codepoint=32, max_codepoint=126), max_size=12), max_size=3).map(tuple)
PACKAGES = st.builds(
    locks.Locked,
    st.builds("noarch/{}-x-{}-{}.conda".format, WORDS, WORDS, WORDS),
    st.binary(min_size=32, max_size=32).map(bytes.hex),
    st.integers(0, 1 << 40),
    SPECS,
    st.sampled_from(["", "owner/name 0123abcd"]),
)
LOCKS = st.builds(
    locks.Lock, st.just(locks.FORMAT), st.just("linux-64"), SPECS, st.lists(PACKAGES, max_size=3).map(tuple)
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("locks") / "a.toml"


@given(lock=LOCKS, ending=st.sampled_from(["\n", "\r\n"]), bom=st.sampled_from(["", "\ufeff"]))
def test_a_written_lock_reads_back_the_same(path, lock, ending, bom):
    path.write_bytes((bom + locks.dump(lock).replace("\n", ending)).encode())
    assert locks.read(path) == lock


@given(lock=LOCKS, at=st.integers(0, 400), junk=st.binary(max_size=4), cut=st.integers(0, 20))
def test_a_damaged_lock_is_refused_or_still_names_only_plain_files(path, lock, at, junk, cut):
    data = locks.dump(lock).encode()
    path.write_bytes(data[:at] + junk + data[at + cut :])
    try:
        read = locks.read(path)
    except ForgeError as error:
        assert str(path) in error.problem
    else:
        assert all("/" not in package.download.name and len(package.identity) == 3 for package in read.package)


SHIPPED = sorted(Project.find().root.glob("locks/*.*.toml"))


def unlocked(project, environments):
    return {each.name for each in environments if not locks.is_complete(project, each)}


def test_every_environment_of_an_x86_host_is_locked_for_the_pins_as_they_stand(forge):
    every = [*toolchains.every(forge.pins, HOST), *nix.environments(forge.pins, HOST)]
    assert unlocked(forge, every) <= {"python-3.15"}
    assert not unlocked(forge, (each for each in every if each.platform == HOST))


@pytest.mark.parametrize("host", [TARGETS["linux-aarch64"], TARGETS["osx-arm64"]], ids=lambda host: host.name)
def test_the_default_build_of_an_arm_host_is_locked(forge, host):
    options = Options(host, host, (forge.pins.forge.python,))
    assert not unlocked(forge, plan.environments(forge, options, plan.jobs(forge, options)))


def test_a_lock_of_exactly_the_pinned_builder_opens_as_it_is(tmp_path):
    """Earlier releases asked for that, and their users on Arm hosts and Macs have solved such locks themselves."""
    project = projects.copy(tmp_path)
    tools = toolchains.tools(project.pins, HOST)
    (path := locks.path_of(project, tools)).write_text(written := path.read_text().replace(" ~=", " =="))
    assert locks.is_complete(project, tools) and locks.load(project, tools).specs != tools.specs
    assert path.read_text() == written


@pytest.mark.parametrize("shipped", SHIPPED, ids=lambda path: path.stem)
def test_a_shipped_lock_holds_one_of_all_that_it_and_its_packages_ask_for(shipped):
    lock = locks.read(shipped)
    records = [conda_forge.as_record(package.file, package.record) for package in lock.package]
    wanted = {*lock.specs, *(spec for record in records for spec in record.depends)}
    assert [spec for spec in wanted if sum(map(rattler.MatchSpec(spec).matches, records)) != 1] == []
    assert {package.subdir for package in lock.package} <= {lock.platform, "noarch"}


def test_a_second_hand_record_names_a_repository_and_a_whole_commit():
    sources = {package.provenance for path in SHIPPED for package in locks.read(path).package} - {""}
    assert [source for source in sources if not re.fullmatch(r"[\w.-]+/[\w.-]+ [0-9a-f]{40}", source)] == []


def test_a_first_hand_lock_is_written_as_the_first_release_wrote_it(project):
    old = project / "tests/fixtures/tools_lock_of_build_1.toml"
    assert locks.dump(locks.read(old)) == old.read_text()


@pytest.mark.parametrize("entry", [r"size = \d+, ", r", depends = \[.*?\](?= })"], ids=["size", "depends"])
def test_a_first_hand_record_needs_its_size_and_its_dependencies(project, tmp_path, entry):
    text = (project / "locks/tools.linux-64.toml").read_text()
    (path := tmp_path / "lock.toml").write_text(re.sub(entry, "", text, count=1))
    with pytest.raises(ForgeError, match="is missing"):
        locks.read(path)


def test_a_lock_for_other_pins_is_refused(tmp_path):
    project = projects.copy(tmp_path)
    projects.set_pin(project, "tools.rattler-build", "0.1.0")
    with pytest.raises(ForgeError, match=r"(?s)rattler-build ~=0\.1\.0.*triton-forge lock tools"):
        locks.load(project, toolchains.tools(project.pins, HOST))
