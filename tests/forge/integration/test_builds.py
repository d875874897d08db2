"""What a build may reach, and what it leaves behind when things go wrong. Small packages keep these quick."""

import json
import os
import signal
import socket
import subprocess
import sys
from dataclasses import replace

import pytest

from tests import projects
from triton_forge.run import sandbox
from triton_forge.steps import archives, files
from triton_forge.steps.targets import TARGETS, host_target

pytestmark = pytest.mark.skipif(not host_target().is_linux, reason="these use bubblewrap")

SMALL = ("--only=triton-msl", "--only=triton-mps")


@pytest.fixture
def copy(tmp_path):
    return projects.copy(tmp_path / "a checkout; $(false)")


def with_recipe(project, script, requirements=(), tests=()):
    recipe = {
        "package": {"name": "triton-mps", "version": "${{ version }}"},
        "build": {
            "number": "${{ build_number }}",
            "string": "native_forge_h${{ input_key }}_${{ build_number }}",
            "script": script,
        },
        "source": {"path": "../../licenses", "target_directory": "licenses"},
        "tests": list(tests),
        "requirements": {"build": list(requirements)},
        "about": {"license_file": "licenses/*"},
    }
    (project.root / "recipe/triton-mps/recipe.yaml").write_text(json.dumps(recipe))


def assert_whole(project):
    """Every package that an index names is there, with its hash. Returns their names."""
    names = []
    for index in project.channel.glob("*/repodata.json"):
        for name, entry in json.loads(index.read_text())["packages.conda"].items():
            assert files.sha256_of(index.with_name(name)) == entry["sha256"]
            names.append(entry["name"])
    return sorted(names)


def test_a_recipe_reaches_neither_the_network_nor_the_hosts_tools_nor_an_unlocked_package(copy):
    with_recipe(copy, "true")
    projects.run(copy, "build", "--only=triton-mps")
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        subprocess.run(["bash", "-c", connect], check=True)
        attempts = [
            (connect, [], "Connection refused"),
            (f"{sys.executable} -V", [], "No such file"),
            ("git --version", [], "git: command not found"),
            ("true", ["curl"], "curl"),
        ]
        for script, requirements, message in attempts:
            with_recipe(copy, script, requirements)
            assert message in projects.run(copy, "build", "--only=triton-mps", status=1).stderr
    assert assert_whole(copy) == ["triton-mps"]


def test_a_host_that_cannot_sandbox_says_so_and_builds_the_same_bytes(copy, bwrap):
    no_namespaces = [bwrap, "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]
    bare = replace(copy, dist=copy.root / "bare")
    done = subprocess.run([*no_namespaces, *projects.command(bare, "build", *SMALL)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "warning: this host cannot sandbox builds" in done.stderr
    assert "cannot sandbox" not in projects.run(copy, "build", *SMALL).stderr
    first, second = ([files.sha256_of(path) for path in sorted(p.channel.glob("*/*.conda"))] for p in (copy, bare))
    assert first == second


@pytest.mark.parametrize(("status", "wrapped"), [(0, True), (71, False)])
def test_on_macos_a_build_goes_through_sandbox_exec_if_that_works(tmp_path, monkeypatch, capsys, status, wrapped):
    stand_in = tmp_path / "sandbox-exec"
    stand_in.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > "$0.words"\necho refused >&2\nexit {status}\n')
    stand_in.chmod(0o755)
    monkeypatch.setattr(sandbox, "SANDBOX_EXEC", (str(stand_in), *sandbox.SANDBOX_EXEC[1:]))
    established = sandbox.establish(tmp_path, tmp_path / "tools", TARGETS["osx-arm64"])
    assert "(deny network*)" in (tmp_path / "sandbox-exec.words").read_text()
    assert (established.command(["make"])[0] == str(stand_in)) == wrapped
    assert ("cannot sandbox builds (refused)" in capsys.readouterr().err) != wrapped


def test_a_package_that_fails_the_tests_of_its_recipe_stays_out(copy):
    with_recipe(copy, "true", tests=[{"script": "echo the reason; false"}])
    said = projects.run(copy, "build", "--only=triton-mps", status=1).stderr
    assert "fails the tests of its recipe" in said
    assert "the reason" in said
    assert assert_whole(copy) == []
    projects.run(copy, "build", "--only=triton-mps", "--no-test")
    projects.run(copy, "build", "--only=triton-mps", status=1)


def test_a_dry_run_names_what_the_build_then_makes_and_counts(copy):
    listed = projects.run(copy, "build", *SMALL, "--dry-run").stdout
    assert not copy.dist.exists()
    assert "native), 2 of 2" in projects.run(copy, "build", *SMALL).stderr
    built = [f"would build  {path.relative_to(copy.channel)}" for path in copy.channel.glob("*/*.conda")]
    assert sorted(listed.splitlines()[:-1]) == sorted(built)
    assert "0 to build, 2 up to date" in projects.run(copy, "build", *SMALL, "--dry-run").stdout


def test_a_carried_store_is_all_that_a_host_with_no_network_needs(copy, bwrap, tmp_path):
    projects.run(copy, "fetch", *SMALL, env=os.environ | {"TRITON_FORGE_CACHE": str(tmp_path / "online")})
    (tmp_path / "offline").mkdir()
    (tmp_path / "online/store").rename(tmp_path / "offline/store")

    def offline(cache):
        command = [bwrap, "--dev-bind", "/", "/", "--unshare-net", *projects.command(copy, "build", *SMALL)]
        return subprocess.run(
            command, env=os.environ | {"TRITON_FORGE_CACHE": str(cache)}, capture_output=True, text=True
        )

    empty = offline(tmp_path / "empty")
    assert (empty.returncode, "Traceback" in empty.stderr) == (1, False)
    assert "copy the store here" in empty.stderr
    assert offline(tmp_path / "offline").returncode == 0
    assert assert_whole(copy) == ["triton-mps", "triton-msl"]


def test_killed_and_simultaneous_builds_leave_the_channel_whole(copy):
    victim = subprocess.Popen(projects.command(copy, "build", *SMALL), stderr=subprocess.PIPE, text=True)
    next(line for line in victim.stderr if line.startswith("packing"))
    victim.send_signal(signal.SIGKILL)
    victim.communicate()
    assert_whole(copy)
    pair = [subprocess.Popen(projects.command(copy, "build", *SMALL), stderr=subprocess.PIPE, text=True) for _ in "ab"]
    said = "".join(each.communicate()[1] for each in pair)
    assert [each.returncode for each in pair] == [0, 0]
    assert said.count("building triton-mps") == 1
    assert assert_whole(copy) == ["triton-mps", "triton-msl"]
    assert not list(copy.dist.rglob(".tmp-*"))


def test_an_edit_rebuilds_only_what_it_bears_on_and_a_failure_keeps_the_last_good_build(copy):
    projects.run(copy, "build", *SMALL)
    (copy.channel / "noarch/repodata.json").unlink()
    assert "0 built, 2 up to date" in projects.run(copy, "build", *SMALL).stderr
    patch = copy.root / "patches/triton-msl/0099-mine.patch"
    patch.write_text(f"{projects.HEADER}--- /dev/null\n+++ b/triton_msl/mine.py\n@@ -0,0 +1 @@\n+mine = 1\n")
    assert "1 built, 1 up to date" in projects.run(copy, "build", *SMALL).stderr
    patch.write_text(
        f"{projects.HEADER}--- a/triton_msl/__init__.py\n+++ b/triton_msl/__init__.py\n@@ -1 +1 @@\n-gone\n+x\n"
    )
    said = projects.run(copy, "build", *SMALL, status=1).stderr
    assert "patch 0099-mine.patch no longer applies" in said
    assert assert_whole(copy) == ["triton-mps", "triton-msl"]
    assert len(list(copy.channel.glob("*/*.conda"))) == 2


@pytest.mark.parametrize("target", ["linux-64", "linux-aarch64"])
def test_conda_build_gives_the_same_files(copy, target):
    def contents(builder):
        project = replace(copy, dist=copy.root / builder)
        projects.run(project, "build", "--only=triton-mps", "--target", target, "--builder", builder)
        packages = sorted(project.channel.glob("*/*.conda"))
        return [(path.parent.name, [m.name for m in archives.members(path)]) for path in packages]

    assert contents("conda-build") == contents("rattler-build")


@pytest.mark.parametrize(
    ("full", "size", "fix"),
    [
        ("dist", 200_000, "free some space"),
        ("TMPDIR", 8192, "set TMPDIR to another"),
        ("work/rattler", 30_000_000, "free some space"),
    ],
)
def test_a_full_disk_is_named(copy, bwrap, full, size, fix):
    directory = copy.work / "rattler" if full == "work/rattler" else copy.root / full
    directory.mkdir(parents=True, exist_ok=True)
    small_disk = [bwrap, "--dev-bind", "/", "/", "--size", str(size), "--tmpfs", directory]
    command = [*small_disk, *projects.command(copy, "build", "--only=triton-msl")]
    variables = os.environ | ({full: str(directory)} if full == "TMPDIR" else {})
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "error: No space left on device" in done.stderr
    assert fix in done.stderr


def test_a_cuda_tool_that_differs_from_its_pin_stops_the_build(copy):
    projects.set_pin(copy, ("triton", "lines", copy.pins.line, "cuda", "nvdisasm"), "12.0.1")
    assert "and its pin is 12.0.1" in projects.run(copy, "build", "--only=triton-disasm", status=1).stderr


def test_verify_finds_a_recipe_that_reads_the_clock(copy):
    with_recipe(copy, 'date +%s%N > "$PREFIX/built-at"')
    assert "built-at: sha256" in projects.run(copy, "verify", "--only=triton-mps", status=1).stdout


@pytest.mark.parametrize(
    "flags",
    [
        (*SMALL, "--only=triton-smoke", "--no-test"),
        *(pytest.param((f"--target={name}",), marks=pytest.mark.slow) for name in ("linux-64", "linux-aarch64")),
    ],
)
def test_verify_gets_the_same_bytes(forge, flags):
    assert "DIFFERS" not in projects.run(forge, "verify", *flags).stdout


def test_collect_joins_builds_into_one_channel_with_checksums(copy, tmp_path):
    projects.run(copy, "build", *SMALL)
    other = replace(copy, dist=tmp_path / "other")
    projects.run(other, "build", *SMALL, "--release")
    projects.run(copy, "collect", copy.dist, other.dist, "--out", tmp_path / "release")
    subprocess.run("sha256sum -c SHA256SUMS && tar xf channel.tar", shell=True, cwd=tmp_path / "release", check=True)
    subprocess.run(["sha256sum", "-c", "SHA256SUMS"], cwd=tmp_path / "release/channel", check=True)
    assert assert_whole(replace(copy, dist=tmp_path / "release")) == ["triton-mps", "triton-msl"]
