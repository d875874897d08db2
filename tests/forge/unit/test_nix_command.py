"""What nix-build refuses before it starts Nix, and the locks that it relies on."""

import json
import re
from types import SimpleNamespace

import pytest

from triton_forge.cli import main, nix_build
from triton_forge.inputs import locks, tables
from triton_forge.run.nix import environments, facts, flake, inputs
from triton_forge.steps.targets import TARGETS

X86 = TARGETS["linux-64"]


@pytest.fixture
def refusal(monkeypatch, tmp_path, capsys):
    """The error of a command on a Linux host that has no Nix."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(nix_build, "host_target", lambda: X86)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        assert main(["nix-build", *arguments]) == 1
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize("attribute", ["triton", ".#triton-aarch64", "triton-smoke.tests.smoke"])
def test_without_nix_it_says_how_to_get_it(refusal, attribute):
    assert re.search("there is no nix.*\n.*apt-get install nix-bin", refusal(attribute))


@pytest.mark.parametrize("attribute", ["", "triton; id", "github:someone/else#triton", "a." * 50 + "a", "tritón"])
def test_only_the_name_of_an_attribute_reaches_nix(refusal, attribute):
    assert "is not the name of an attribute" in refusal(attribute)


@pytest.mark.parametrize("python", ["3.9", "all", "3.12,3.13"])
def test_it_takes_one_known_python(refusal, python):
    assert "choose one of 3.10" in refusal("--python", python)


@pytest.mark.parametrize(
    ("words", "built"),
    [
        ((), {"triton-aarch64": "result"}),
        (("triton-smoke.tests.smoke", "--torch=2.16"), {"triton-smoke_3_9.tests.smoke": "result"}),
        (("--triton=3.7,3.9", "--python=3.13"), {f"python313.triton_3_{n}-aarch64": f"result-3.{n}" for n in (7, 9)}),
    ],
)
def test_the_line_and_the_python_choose_the_attribute(refusal, monkeypatch, words, built):
    links = {}
    record = SimpleNamespace(build=lambda store, attribute, link, rebuild: links.setdefault(attribute, link.name))
    monkeypatch.setattr(nix_build.client, "connect", lambda project: nix_build.client.Nix({}))
    monkeypatch.setattr(flake.Flake, "pinned", lambda *arguments, cross: record)
    assert main(["nix-build", *words]) == 0
    assert links == built


def test_a_line_is_refused_where_it_means_nothing_or_lacks_the_python(refusal):
    assert "has no choice of Triton versions" in refusal("triton-apple", "--triton=3.9")
    assert "Triton 3.9 has no Python 3.10" in refusal("--triton=3.9", "--python=3.10")


def test_a_file_named_result_is_kept(refusal, tmp_path):
    (tmp_path / "result").write_text("mine")
    assert "exists and is not a link" in refusal()
    assert (tmp_path / "result").read_text() == "mine"


def test_a_link_in_a_missing_directory_is_refused_before_the_build(refusal):
    assert "is not a directory" in refusal("--out-link", "missing/result")


def test_an_installed_command_asks_for_a_checkout(refusal, monkeypatch, project):
    monkeypatch.setattr(nix_build, "BUNDLED", project)
    assert "in a checkout" in refusal()


def test_a_mac_is_sent_to_nixpkgs(refusal, monkeypatch):
    monkeypatch.setattr(nix_build, "host_target", lambda: TARGETS["osx-arm64"])
    assert "nix build .#triton-mps" in refusal()


def test_nix_gets_new_patches_and_no_build_products(project, tmp_path):
    checkout = tmp_path / "checkout"
    flake.copy_sources(project, checkout)
    for name in ("dist/big", ".pixi/big", "src/__pycache__/stale.pyc", "patches/triton/9999-untracked.patch"):
        (checkout / name).parent.mkdir(exist_ok=True)
        (checkout / name).touch()
    (checkout / "pins.toml").write_text((project / "pins.toml").read_text(encoding="utf-8"), encoding="utf-16")
    flake.copy_sources(checkout, tmp_path / "copy")
    names = {path.name for path in (tmp_path / "copy").rglob("*")}
    assert "9999-untracked.patch" in names and not names & {"big", "stale.pyc"}
    assert (tmp_path / "copy/pins.toml").read_bytes() == (project / "pins.toml").read_bytes()


def test_the_facts_that_nix_reads_are_those_of_the_python(project):
    assert (project / facts.PATH).read_text() == facts.text(), f"run `python -m {facts.__name__}`"


def test_the_locks_are_for_the_pins(forge):
    for environment in environments(forge.pins, X86):
        assert locks.read(locks.path_of(forge, environment)).specs == environment.specs


def test_numpy_is_locked_for_every_python_and_target(forge):
    wheels = tables.read(forge.root / inputs.NUMPY_LOCK)["wheel"]
    for python in forge.pins.all_pythons:
        for target in inputs.targets(X86):
            pattern = rf"numpy-.*-cp{python.replace('.', '')}-manylinux.*_{target.machine}\.whl"
            assert re.fullmatch(pattern, wheels[f"{python}.{target.name}"]["name"])


def test_the_flake_lock_is_for_the_flakes_input(project):
    original = json.loads((project / "flake.lock").read_text())["nodes"]["nixpkgs"]["original"]
    assert '"{type}:{owner}/{repo}/{ref}"'.format(**original) in (project / "flake.nix").read_text()
