"""What the flags choose, and what the command says to bad input. Nothing here builds."""

import importlib.metadata
import re

import pytest

from tests import projects
from triton_forge.cli import COMMANDS, main
from triton_forge.inputs.project import Project
from triton_forge.steps.targets import host_target

on_x86 = pytest.mark.skipif(host_target().name != "linux-64", reason="both Arm targets must be foreign")
MAC = ("--target", "osx-arm64")


@pytest.fixture
def copy(tmp_path):
    return projects.copy(tmp_path / "a copy")


def keys(capsys, project, *flags):
    assert main(["cache-key", "--project", str(project.root), *flags]) == 0
    return dict(line.split("=") for line in capsys.readouterr().out.splitlines())


def changed(before, after):
    return {name for name in before if before[name] != after[name]}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert COMMANDS[command] in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["build", "--target", "win-64"], "unknown target 'win-64'\n  fix: choose one of linux-aarch64"),
        (["build", "--python", "3.9"], "unknown Python '3.9'\n  fix: choose one of 3.10"),
        (["build", "--triton", "3.6"], "has no Triton '3.6'"),
        (["build", "--torch", "2.10"], "which is not pinned"),
        (["build", "--triton", "3.9", "--python", "3.10"], "Triton 3.9 has no Python 3.10"),
        (["build", "--triton", "3.7", *MAC], "the portable core does not serve Triton 3.7\n  fix: choose one of 3.8"),
        (["build", "--origin", "portable", "--only", "triton-proton"], "has no package triton-proton"),
        (["build", "--origin", "portable", "--llvm", "source"], "--llvm is for source builds"),
        (["build", "--only", "tritn"], "there is no package 'tritn'"),
        (["build", "--skip-patch", "9999"], "there is no patch '9999'"),
        (["build", "--origin", "wheel", "--check"], "--check is for source builds"),
        (["build", "--origin", "wheel", *MAC], "upstream publishes no wheel for osx-arm64"),
        (["build", "--source", "no such place"], "no such place is not a directory"),
        (["build", "--source", "docs"], "has no setup.py"),
        (["build", "--plugin", "docs"], "has no CMakeLists.txt, backend/name.conf"),
        (["test"], "has no triton for Python"),
        (["lock", "tool"], "there is no environment 'tool'"),
        (["bump", "tritn", "1"], "there is no pin 'tritn'"),
        (["bump", "triton", "latest"], "write a version such as"),
        (["collect", "docs", "--out", "nowhere"], "no conda channel in docs"),
        pytest.param(["build", "--origin", "source", *MAC], "needs a Mac with Apple Silicon", marks=on_x86),
        pytest.param(["build", "--only", "triton-dev", *MAC], "needs a Mac with Apple Silicon", marks=on_x86),
        pytest.param(["build", "--llvm=source", "--target=linux-aarch64"], "needs a linux-aarch64 host", marks=on_x86),
        pytest.param(["test", *MAC], "osx-arm64 programs cannot run on linux-64", marks=on_x86),
    ],
)
def test_bad_input_gets_its_cause_and_a_fix(words, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(Project.find().root)
    assert main([*words, "--dist", str(tmp_path)]) == 1
    said = capsys.readouterr().err
    assert message in said
    assert "\n  fix: " in said
    assert not (tmp_path / "channel").exists()


def test_the_version_is_the_distributions(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"triton-forge {importlib.metadata.version('triton-forge')}\n"


@pytest.mark.parametrize(
    ("words", "builds"),
    [
        ("--python=3.12", {"linux-64 3.8.0 py312_native"}),
        ("--python=3.12 --torch=2.16", {"linux-64 3.9.0 py312_native"}),
        ("--python=3.12 --torch=2.13.0", {"linux-64 3.7.1 py312_native"}),
        ("--python=3.10 --triton=ALL", {"linux-64 3.7.1 py310_native", "linux-64 3.8.0 py310_native"}),
        ("--python=3.13 --triton=3.9,3.9.0 --origin=portable", {"linux-64 3.9.0 any_portable"}),
        (
            "--python=3.12 --triton=3.7 --target=all",
            {"linux-64 3.7.1 py312_native", "linux-aarch64 3.7.1 py312_native"},
        ),
        ("--python=3.10,3.14 --target=osx-arm64", {"osx-arm64 3.8.0 any_portable"}),
    ],
)
@on_x86
def test_the_flags_choose_the_builds(words, builds, tmp_path, capsys):
    assert main(["build", "--dry-run", "--dist", str(tmp_path), *words.split()]) == 0
    found = re.findall(r"(\S+)/triton-([\d.]+)-(\w+)_forge_", capsys.readouterr().out)
    assert set(map(" ".join, found)) == builds


def test_a_cache_key_changes_with_what_that_cache_holds(capsys, copy):
    flags = (*MAC, "--origin=source", "--python=3.12")
    before = keys(capsys, copy, *flags)
    assert changed(before, keys(capsys, copy, *flags, "--python=3.13")) == {"store", "packages"}
    assert changed(before, keys(capsys, copy, *flags, "--profile=quick")) == {"ccache", "packages"}
    projects.set_pin(copy, ("triton", "lines", "3.8", "llvm", "commit"), "a" * 40)
    assert changed(before, keys(capsys, copy, *flags)) == {"store", "llvm", "ccache", "packages"}
    assert [keys(capsys, copy, *MAC)[name] for name in ("llvm", "ccache")] == ["none", "none"]
