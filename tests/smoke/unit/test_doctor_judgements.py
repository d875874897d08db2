"""The doctor's decisions, apart from any machine."""

import json
import platform
import shlex
import sys
import threading
import time
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

from triton_forge.steps.files import write_text
from triton_smoke import pins
from triton_smoke.cuda.driver import Gpu, Survey
from triton_smoke.doctor import apple, cli, drivers, files, host, nvidia, ptxas, pytorch, variables
from triton_smoke.doctor.findings import Finding, Patience
from triton_smoke.doctor.installation import Distribution, Installation, Recorded
from triton_smoke.metal.probe import Diagnosis

PINNED_TRITON, PINNED_TORCH = pins.load()["triton"]["lines"]["3.8"]["version"], pins.load()["pytorch"]["version"]


def triton(version, installer="pip", folder=Path("/site/triton")):
    core = Distribution("triton", version, installer, {"triton/__init__.py": Recorded("", None)})
    return Installation(folder, version.partition("+")[0], (core,), forge="+forge" in version)


@pytest.mark.parametrize(
    ("machine", "code"),
    [
        (host.Host("Linux", "aarch64", "3.14.1", "2.28"), "platform"),
        (host.Host("Darwin", "arm64", "3.10.0", ""), "platform"),
        (host.Host("Linux", "ppc64le", "3.12.0", "2.39"), "unsupported-platform"),
        (host.Host("Linux", "x86_64", "3.12.0", "2.17"), "old-libc"),
        (host.Host("Linux", "x86_64", "3.12.0", ""), "old-libc"),
        (host.Host("Linux", "x86_64", "3.99.0a1", "2.39"), "unsupported-python"),
    ],
)
def test_platforms_are_judged_by_the_pins(machine, code):
    assert host.judge(machine).code == code


@pytest.mark.parametrize(
    ("torch", "wants", "installed", "code"),
    [
        (PINNED_TORCH, f"~={PINNED_TRITON}", f"{PINNED_TRITON}+forge.1", "torch"),
        (PINNED_TORCH, None, PINNED_TRITON, "torch"),
        ("2.8.0", "==3.4.0", "3.5.0", "torch-mismatch"),
        ("2.8.0+cu128", None, "3.5.0", "torch-mismatch"),
        ("2.9.0.dev20250801", "==3.4.0+gitf7888497", "3.4.0+gitf7888497", "torch"),
        ("2.12.0", "==3.7.0", "3.7.1", "torch-other-patch"),
        ("9.0.0", None, "3.8.0", "torch-unknown"),
    ],
)
def test_pytorch_pairs_by_minor_release(torch, wants, installed, code):
    assert pytorch.judge(pytorch.Torch(torch, True, wants and SpecifierSet(wants)), triton(installed)).code == code


@pytest.mark.parametrize(("torch", "wanted"), [("2.8.0", "pytorch==2.14.*"), ("2.16.0", "triton==3.9.*")])
def test_a_wrong_pair_moves_pytorch_only_where_we_have_no_triton_for_it(torch, wanted):
    finding = pytorch.judge(pytorch.Torch(torch, True), triton(f"{PINNED_TRITON}+forge.1", "conda"))
    assert finding.fix.startswith("conda install") and shlex.split(finding.fix, comments=True)[-1] == wanted


CONDA_RECORD = {
    "conda-meta/triton-3.8.0-0.json": '{"url": "https://me:secret@example.org/t/secret/x/linux-64/t.conda"}'
}
CONDA_FIX = "install -p PREFIX -c https://example.org/x -c conda-forge triton-cuda-tools"
PIP_FIX = "--extra-index-url URL/simple --force-reinstall triton-cuda-tools==3.8.0+forge.2"


@pytest.mark.parametrize(
    ("prefix", "name", "records", "fix"),
    [
        ("env", "pip", {}, f"PYTHON -m pip install {PIP_FIX}"),
        ("env", "uv", {}, f"uv pip install --python PYTHON {PIP_FIX}"),
        (
            "env",
            "pip",
            {"t.dist-info/direct_url.json": '{"url": "file:///my%20w/t.whl"}'},
            "--find-links /my w --force",
        ),
        ("my env", "", CONDA_RECORD, f"conda {CONDA_FIX}"),
        (
            "env",
            "conda",
            CONDA_RECORD | {"conda-meta/history": "# cmd: /x/micromamba create"},
            f"micromamba {CONDA_FIX}",
        ),
        ("work/.pixi/envs/default", "conda", CONDA_RECORD, "pixi add --manifest-path TMP/work triton-cuda-tools"),
    ],
)
def test_a_fix_fits_the_installer_and_any_working_directory(tmp_path, monkeypatch, prefix, name, records, fix):
    monkeypatch.setattr(sys, "prefix", str(tmp_path / prefix))
    for path, text in (records | {"t.dist-info/INSTALLER": name}).items():
        write_text(tmp_path / prefix / path.replace("t.dist-info", "triton-3.8.0.dist-info"), text)
    core = Distribution(
        "triton", "3.8.0+forge.2", name, {"triton/__init__.py": None}, Path(sys.prefix, "triton-3.8.0.dist-info")
    )
    found = Installation(tmp_path, "3.8.0", (core,), forge=True).install_part("triton-cuda-tools")
    expected = fix.replace("PYTHON", sys.executable).replace("PREFIX", sys.prefix).replace("TMP", str(tmp_path))
    assert expected in " ".join(shlex.split(found, comments=True))


def test_damage_in_nixs_store_is_repaired_there():
    found = Installation(Path("/nix/store/abc-triton/lib/python3.12/site-packages/triton"), "3.8.0", forge=True)
    assert found.reinstall() == "sudo nix-store --repair-path /nix/store/abc-triton"
    assert "pip" not in found.install("numpy")


@pytest.mark.parametrize(
    ("place", "advice"),
    [
        (drivers.Place(), "install the driver"),
        (drivers.Place(wsl=True), "on Windows, and none inside WSL"),
        (drivers.Place(container=True), "--gpus all"),
        (drivers.Place(container=True, jetson=True), "--runtime nvidia"),
    ],
)
def test_the_way_to_a_driver_depends_on_the_host(place, advice):
    assert advice in drivers.judge(Survey("absent"), Patience(0, thorough=False), place).fix


@pytest.mark.parametrize(("machine", "offered"), [("x86_64", True), ("aarch64", False)])
def test_an_old_triton_is_offered_only_where_it_has_a_wheel(monkeypatch, machine, offered):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    tools = {"ptxas": ptxas.Ptxas(Path("ptxas"), "", cuda=(12, 9))}
    _, note = nvidia.judge_gpu(Gpu("T4", 75), 13000, tools, triton("3.8.0"))
    assert ("triton<3.3" in note.fix) == offered


@pytest.mark.parametrize(("torch", "level"), [(PINNED_TORCH, "ok"), ("99.0.0.dev1", "note")])
def test_a_pytorch_that_is_newer_than_we_know_gets_a_note_on_a_mac(monkeypatch, torch, level):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert pytorch.judge(pytorch.Torch(torch, False), triton("3.8.0")).level == level


@pytest.mark.parametrize(("installed", "level"), [("3.7.1", "ok"), ("3.8.0", "error")])
def test_conda_forges_pytorch_is_judged_by_its_own_pin(tmp_path, monkeypatch, installed, level):
    record = {"version": "2.14.1", "depends": ["python >=3.13", "triton 3.7.1"]}
    write_text(tmp_path / "conda-meta/pytorch-2.14.1-cuda130_0.json", json.dumps(record))
    write_text(tmp_path / "torch-2.14.1.dist-info/METADATA", "Name: torch\nVersion: 2.14.1\n")
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    assert [finding.level for finding in pytorch.check(triton(installed), Patience(0, thorough=False))] == [level]


def test_a_pytorch_without_cuda_is_no_wrong_pair():
    assert pytorch.judge(pytorch.Torch("2.13.0", False), triton("3.8.0")).level in ("ok", "note")


@pytest.mark.parametrize(
    ("name", "value", "code"),
    [
        ("TRITON_INTERPRET", "True", "variable-set"),
        ("TRITON_INTERPRET", "0", None),
        ("TRITON_OVERRIDE_ARCH", "sm80", "variable-set"),
        ("TRITON_PTXAS_PATH", "/no/such/ptxas", "variable-stale"),
        ("TRITON_PTXAS_BLACKWELL_PATH", "/", "variable-stale"),
        ("TRITON_PTXAS_PATH", sys.executable, None),
        ("TRITON_LIBCUDA_PATH", "/", "variable-stale"),
        ("TRITON_LIBDEVICE_PATH", "/no/such.bc", "variable-stale"),
        ("TRITON_AUTOTUNING_COMPILE_WORKERS", "1", "variable-set"),
        ("TRITON_AUTOTUNING_COMPILE_WORKERS", "8", None),
        ("TRITON_AUTOTUNING_COMPILE_WORKERS", "many", "variable-stale"),
        ("TRITON_READONLY_CACHE_DIRS", "/:/no/such/cache", "variable-stale"),
        ("TRITON_CACHE_DIR", "/not/made/yet", None),
    ],
)
def test_leftover_variables_are_found(name, value, code):
    found = [(finding.code, finding.fix) for finding in variables.judge({name: value})]
    assert found == ([(code, f"unset {name}")] if code else [])


@pytest.mark.parametrize(
    ("diagnosis", "level"),
    [
        (Diagnosis("ready", "", None, True, True), "ok"),
        (Diagnosis("not-a-mac", "", "fix"), "note"),
        (Diagnosis("no-xcode", "", "fix", can_run_kernels=True), "warning"),
        (Diagnosis("intel-mac", "", None), "error"),
    ],
)
def test_metal_is_an_error_only_where_kernels_cannot_run(diagnosis, level):
    finding = apple.judge(diagnosis)
    assert finding.level == level and bool(finding.fix) == (level != "ok")


def test_away_from_a_mac_the_fix_names_the_variable_that_runs_kernels():
    assert apple.judge(Diagnosis("not-a-mac", "", "fix")).fix.startswith("export TRITON_MPS_DEVICE=cpu")


def test_a_triton_that_pip_put_over_condas_is_reported(tmp_path, monkeypatch):
    (tmp_path / "conda-meta").mkdir()
    (tmp_path / "conda-meta/triton-3.8.0-py312_1.json").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    findings = files.check(triton("3.6.0", folder=tmp_path / "lib/triton"), Patience(0, thorough=False))
    assert [finding.code for finding in findings] == ["replaced"]


def test_large_files_are_hashed_only_on_request(tmp_path):
    (tmp_path / "triton").mkdir()
    (tmp_path / "triton/__init__.py").write_bytes(bytes(files.QUICK_BYTES + 1))
    core = Distribution("triton", "3", "pip", {"triton/__init__.py": Recorded("sha256=other", files.QUICK_BYTES + 1)})
    installation = Installation(tmp_path / "triton", "3", (core,))
    (quick,), (thorough,) = (files.check(installation, Patience(0, thorough)) for thorough in (False, True))
    assert "1 large ones by size alone" in quick.summary and thorough.code == "altered"


def test_a_stuck_or_failing_check_does_not_stop_the_others():
    release = threading.Event()
    checks = {
        "stuck": lambda patience: release.wait() and [],
        "failing": lambda patience: [Path("/no/such/file").read_text()],
        "sound": lambda patience: [Finding("ok", "sound", "")],
    }
    report = cli.examine(checks, Patience(time.monotonic() + 0.3, thorough=False))
    release.set()
    assert [findings[0].code for findings in report.values()] == ["unfinished", "check-failed", "sound"]
