import pytest
from hypothesis import given
from hypothesis import strategies as st

import projects
from triton_forge.inputs import locks, toolchains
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


# What the mirror of conda-forge that these locks were solved against does not have. docs/pins.md lists them too.
NOT_LOCKED = {
    "linux-64": {"python-3.15"},
    "linux-aarch64": {"tools", "cc-linux-aarch64", "recipe-tests-3.12"},
    "osx-arm64": {"tools", "recipe-tests-3.12"},
}


def unlocked(project, environments):
    return {each.name for each in environments if not locks.load(project, each, solve=False).package}


def test_every_environment_of_an_x86_host_is_locked_for_the_pins_as_they_stand(forge):
    every = [*toolchains.every(forge.pins, HOST), *nix.environments(forge.pins, HOST)]
    assert unlocked(forge, every) <= NOT_LOCKED[HOST.name]
    assert not unlocked(forge, (each for each in every if each.platform == HOST))


@pytest.mark.parametrize("host", [TARGETS["linux-aarch64"], TARGETS["osx-arm64"]], ids=lambda host: host.name)
def test_the_default_build_of_an_arm_host_solves_no_more_than_the_manual_says(forge, host):
    options = Options(host, host, (forge.pins.forge.python,))
    assert unlocked(forge, plan.environments(forge, options, plan.jobs(forge, options))) <= NOT_LOCKED[host.name]


def test_a_lock_for_other_pins_is_refused(tmp_path):
    project = projects.copy(tmp_path)
    projects.set_pin(project, "tools.rattler-build", "0.1.0")
    with pytest.raises(ForgeError, match=r"(?s)rattler-build ==0\.1\.0.*triton-forge lock tools"):
        locks.load(project, toolchains.tools(project.pins, HOST))
