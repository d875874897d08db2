"""`bump` against a package index in a folder, which holds small wheels shaped like the real ones."""

import io
import json
import re
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests import projects
from triton_forge.cli import main
from triton_forge.inputs import pins, tables
from triton_forge.inputs.store import Store
from triton_forge.steps import files
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import TARGETS

COMMIT = "b" * 40
PATCH = projects.HEADER + "--- a/triton/{0}.py\n+++ b/triton/{0}.py\n@@ -1 +1 @@\n-old\n+new\n"


def write_wheel(folder, name, version, tag, contents, metadata=""):
    path = folder / f"{name}-{version}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        info = f"{name}-{version}.dist-info"
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}")
        wheel.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nTag: {tag}\n")
        for member, data in contents.items():
            wheel.writestr(member, data)
    return path


@pytest.fixture
def index(tmp_path, monkeypatch):
    folder = tmp_path / "index"
    folder.mkdir()
    settings = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": folder, "PIP_CONFIG_FILE": "/dev/null"}
    for name, value in (settings | {"TRITON_FORGE_CACHE": tmp_path / "cache"}).items():
        monkeypatch.setenv(name, str(value))
    return folder


@pytest.fixture
def copy(tmp_path, index):
    project = projects.copy(tmp_path / "project")
    projects.set_pin(project, "triton.archive", f"{index.as_uri()}/triton-{{version}}.tar.gz")
    projects.set_pin(project, "llvm.archive", f"{index.as_uri()}/{{commit}}.tar.gz")
    shutil.rmtree(project.root / "patches/triton")
    for name in ("0001-same", "0002-moved"):
        files.write_text(project.root / f"patches/triton/{name}.patch", PATCH.format(name[5:]))
    return project


@pytest.fixture
def wheels(copy, index):
    contents = {
        "triton/same.py": "old\n",
        "triton/moved.py": "rewritten\n",
        "triton/_C/libtriton.so": f"nanobind LLVM version 24.0.0git ({COMMIT})",
        "triton/backends/nvidia/bin/ptxas": "release 14.0, V14.0.1",
    }
    tags = {target: f"cp312-abi3-{each.tag}" for target, each in copy.pins.triton.wheels.items()}
    return {
        t: write_wheel(index, "triton", "4.0.0", tag, contents, "Requires-Python: >=3.12\n") for t, tag in tags.items()
    }


def publish_sources(index):
    info = json.dumps({"llvm_hash": COMMIT, "build_number": 1, "sha256sum": {}})
    tree = {"setup.py": "", "CMakeLists.txt": "", "cmake/llvm-info.json": info}
    with tarfile.open(index / "triton-4.0.0.tar.gz", "w:gz") as archive:
        for name, text in (tree | {"python/triton/__init__.py": "__version__ = '4.0.0'"}).items():
            entry = tarfile.TarInfo(f"triton-4.0.0/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    (index / f"{COMMIT}.tar.gz").write_bytes(b"llvm")


def bump(project, *words):
    return main(["bump", *words, "--project", str(project.root)])


def comments(text):
    return [line.partition("#")[2] for line in text.splitlines() if "#" in line]


def test_a_new_line_gets_hashes_by_the_real_tag_and_a_rejected_patch_fails_the_bump(copy, index, wheels, capsys):
    publish_sources(index)
    before, others = (copy.root / "pins.toml").read_text(), copy.pins.every_line()
    assert bump(copy, "triton", "4.0.0") == 1
    after = pins.load(copy.root / "pins.toml")
    new = after.for_line("4.0")
    for target, path in wheels.items():
        expected = pins.Download(path.name, files.sha256_of(path), path.stat().st_size)
        assert [new.triton_wheel(TARGETS[target], python) for python in ("3.12", "3.14")] == [expected] * 2
    assert not new.triton.apple
    assert new.triton.source.sha256 == files.sha256_of(index / "triton-4.0.0.tar.gz")
    assert new.llvm.source.sha256 == files.sha256_of(index / f"{COMMIT}.tar.gz")
    assert (new.llvm.commit, new.cuda.tools, new.triton.bindings) == (COMMIT, {"ptxas": "14.0.1"}, "nanobind")
    assert (after.line, after.every_line()[:-1]) == (copy.pins.line, others)
    assert comments((copy.root / "pins.toml").read_text()) == comments(before)
    report = capsys.readouterr().out
    assert "ok     patch 0001-same.patch applies" in report
    assert re.findall(r"BREAKS (\S+ \S+)", report) == ["patch 0002-moved.patch"]
    for limit in ("Python 3.11 is dropped", "takes Triton 4.0.0", "its bindings are nanobind", "ptxas 14"):
        assert re.search(f"^note .*{limit}", report, re.MULTILINE)


def test_a_line_moves_in_place_and_fails_if_its_pytorch_no_longer_takes_it(copy, index, wheels, capsys):
    next(copy.root.glob("patches/triton/**/0002-*")).unlink()
    for target, each in copy.pins.triton.wheels.items():
        with zipfile.ZipFile(wheels[target]) as old:
            contents = {name: old.read(name) for name in old.namelist() if name.startswith("triton/")}
        for version in ("3.9.1", "3.7.2"):
            write_wheel(index, "triton", version, f"cp310-abi3-{each.tag}", contents)
    assert bump(copy, "triton", "3.9.1", "--wheels-only", "--default") == 0
    moved = pins.load(copy.root / "pins.toml")
    with_the_gil = tuple(python for python in copy.pins.all_pythons if not python.endswith("t"))
    assert (moved.triton.version, moved.lines, moved.forge.pythons) == ("3.9.1", copy.pins.lines, with_the_gil)
    assert "3.9.1" in (copy.root / "recipe/variants.yaml").read_text()
    assert bump(copy, "triton", "3.7.2", "--wheels-only") == 1
    assert "BREAKS PyTorch: no row of pytorch.pairs takes Triton 3.7.2" in capsys.readouterr().out


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_new_line_inherits_the_patches_of_the_one_before(copy, wheels, capsys, dry_run):
    files.write_text(
        copy.root / "patches/triton/3.9/0002-refreshed.patch", PATCH.format("moved").replace("old", "rewritten")
    )
    patches = copy.root / "patches/triton"
    (patches / "common").mkdir()
    (patches / "0002-moved.patch").rename(patches / "common/0002-moved.patch")
    assert bump(copy, "triton", "4.0.0", "--wheels-only", *["--dry-run"] * dry_run) == 0
    assert "ok     patch 0002-refreshed.patch applies" in capsys.readouterr().out
    assert (copy.root / "patches/triton/4.0/0002-refreshed.patch").exists() != dry_run


def test_a_python_is_added_to_each_line_that_has_a_wheel_for_it(copy, index, capsys):
    for line in copy.pins.every_line():
        allowed = "Requires-Python: <3.20\n" if line.line == "3.7" else ""
        for target, each in line.triton.wheels.items():
            tag = "-".join(line.triton_wheel(TARGETS[target], "3.12").name.split("-")[2:4])
            sample = write_wheel(index, "triton", line.triton.version, f"{tag}-{each.tag}", {}, allowed)
            digest = {"sha256": files.sha256_of(sample), "size": sample.stat().st_size}
            projects.set_pin(copy, ("triton", "lines", line.line, "wheels", target, "tags", tag), digest)
            if line.line == "3.8":
                free_threaded = write_wheel(index, "triton", line.triton.version, f"cp320-cp320t-{each.tag}", {})
    assert [bump(copy, "python", python) for python in ("3.20", "3.20t", "3.21t", "3.x")] == [0, 0, 1, 1]
    after = pins.load(copy.root / "pins.toml")
    added = {line.line: [python for python in line.forge.pythons if "3.2" in python] for line in after.every_line()}
    assert added == {"3.7": [], "3.8": ["3.20t"], "3.9": ["3.20"]}
    assert after.triton_wheel(TARGETS[target], "3.20t").sha256 == files.sha256_of(free_threaded)
    assert "left out of 3.7: Triton 3.7.1 asks for <3.20" in capsys.readouterr().out


def test_llvm_moves_in_one_line(copy, index):
    publish_sources(index)
    assert bump(copy, "llvm", COMMIT, "--triton", "3.9") == 0
    moved = pins.load(copy.root / "pins.toml")
    assert [each.line for each in moved.every_line() if each.llvm.commit == COMMIT] == ["3.9"]


def test_the_file_of_the_first_release_becomes_format_2_with_every_pin_as_it_was(copy):
    shutil.copy(Path(__file__).parents[2] / "fixtures/pins_format_1.toml", copy.root / "pins.toml")
    old = pins.load(copy.root / "pins.toml")
    assert bump(copy, "format", "2") == 0
    assert tables.read(copy.root / "pins.toml")["format"] == 2
    assert pins.load(copy.root / "pins.toml") == old
    assert "# What ./pixiw installs" in (copy.root / "pins.toml").read_text()


@pytest.mark.parametrize("words", [("triton", "3.9; ls"), ("ninja", "2", "--default"), ("format", "3"), ("x", "1")])
def test_a_wrong_request_changes_nothing(copy, words, capsys):
    before = (copy.root / "pins.toml").read_bytes()
    assert bump(copy, *words) == 1
    assert "fix: " in capsys.readouterr().err
    assert (copy.root / "pins.toml").read_bytes() == before


def test_a_bump_that_fails_late_changes_nothing(copy, index, wheels, capsys):
    publish_sources(index)
    wheels["linux-64"].unlink()
    before = (copy.root / "pins.toml").read_bytes()
    assert bump(copy, "triton", "4.0.0") == 1
    assert "cannot get triton 4.0.0" in capsys.readouterr().err
    assert (copy.root / "pins.toml").read_bytes() == before


def test_with_wheels_only_no_old_source_hash_stays_behind(copy, wheels, capsys):
    assert bump(copy, "triton", "4.0.0") == 1
    assert "--wheels-only" in capsys.readouterr().err
    assert bump(copy, "triton", "4.0.0", "--wheels-only") == 1
    with pytest.raises(ForgeError, match="the source of triton has no hash yet"):
        pins.load(copy.root / "pins.toml").for_line("4.0").triton_source()


def test_a_library_gets_the_hash_of_its_new_wheel(copy, index):
    path = write_wheel(index, "liger_kernel", "9.0", "py3-none-any", {})
    assert bump(copy, "liger-kernel", "9.0") == 0
    moved = pins.load(copy.root / "pins.toml").library_wheel("liger-kernel")
    assert moved == pins.Download(path.name, files.sha256_of(path), path.stat().st_size)


def test_a_source_archive_is_pinned_and_fetched_without_running_it(copy, index, tmp_path):
    setup = tmp_path / "mamba_ssm-9.0.post1/setup.py"
    files.write_text(setup, f"open({str(tmp_path / 'ran')!r}, 'w')")
    path = Path(shutil.make_archive(index / setup.parent.name, "gztar", tmp_path, setup.parent.name))
    assert bump(copy, "mamba-ssm", "9.0.post1") == 0
    moved = pins.load(copy.root / "pins.toml").library_wheel("mamba-ssm")
    assert Store(tmp_path / "empty store").get(moved).read_bytes() == path.read_bytes()
    assert not (tmp_path / "ran").exists()
    assert bump(copy, "mamba-ssm", "9.1") == 1


def test_a_version_that_the_users_pip_constraints_forbid_is_told_so(copy, index, monkeypatch, capsys):
    write_wheel(index, "liger_kernel", "9.0", "py3-none-any", {})
    (index / "constraints.txt").write_text("liger-kernel<9")
    monkeypatch.setenv("PIP_CONSTRAINT", str(index / "constraints.txt"))
    assert bump(copy, "liger-kernel", "9.0") == 1
    assert "a constraint of pip's forbids it" in capsys.readouterr().err


def test_a_dry_run_writes_nothing(copy):
    before = (copy.root / "pins.toml").read_bytes()
    assert bump(copy, "ninja", "2.0", "--dry-run") == 0
    assert (copy.root / "pins.toml").read_bytes() == before


def test_a_pytorch_bump_needs_the_metal_loader_and_reads_the_triton_that_it_asks_for(copy, index, capsys):
    tag, asks = copy.pins.pytorch.wheel.tag, 'Requires-Dist: triton~=4.1.1; platform_system == "Linux"\n'
    contents = {"torch/mps/__init__.py": "def load_metallib(source): ..."}
    write_wheel(index, "torch", "3.0.0", tag, contents, asks)
    assert bump(copy, "pytorch", "3.0.0") == 1
    assert "the loader is not in torch/lib/libtorch_python.dylib" in capsys.readouterr().err
    write_wheel(
        index, "torch", "3.0.1", tag, contents | {"torch/lib/libtorch_python.dylib": "\0_mps_loadMetalllib\0"}, asks
    )
    assert bump(copy, "pytorch", "3.0.1") == 0
    moved = pins.load(copy.root / "pins.toml").pytorch
    assert (str(moved.triton), str(moved.accepts)) == (">=4.1.1,<4.2", f">={copy.pins.pytorch.accepts.min},<3.1")
