"""triton-doctor as a user runs it, on small made-up installations and the stub driver."""

import base64
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tools.stand_ins import stub_driver
from triton_smoke.doctor import cli

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the CUDA checks run on Linux alone")
BIN = "triton/backends/nvidia/bin"
SOURCE = Path(cli.__file__).parents[2]
OLDER = (75, 80, 87, 90)


def stand_in_ptxas(cuda, capabilities):
    """Answers --version and --help as the ptxas of another CUDA release would."""
    names = ",".join(f"'sm_{capability}'" for capability in capabilities)
    return f'#!/bin/sh\necho "Cuda compilation tools, release {cuda}, V{cuda}.0"\necho "{names}"\n'


def install(site, name, version, files, installer="pip"):
    rows = []
    for path, text in files.items():
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_text(text)
        (site / path).chmod(0o755)
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
        rows.append(f"{path},sha256={digest},{len(text)}\n")
    info = site / f"{name}-{version}.dist-info"
    info.mkdir(exist_ok=True)
    (info / "RECORD").write_text("".join(rows))
    (info / "INSTALLER").write_text(installer + "\n")
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    return info


def install_triton(site, version="3.8.0", start="", more=(), name="triton", installer="pip"):
    files = {
        "triton/__init__.py": f"__version__ = '{version}'\n{start}",
        "triton/knobs.py": "debug = 0\n",
        f"{BIN}/ptxas": stand_in_ptxas("12.9", (*OLDER, 100, 120, 121)),
        f"{BIN}/ptxas-blackwell": stand_in_ptxas("13.3", (*OLDER, 100, 110, 120, 121)),
    }
    return install(site, name, version, files | dict(more), installer)


@pytest.fixture(scope="module")
def stub(tmp_path_factory):
    return stub_driver.build(tmp_path_factory.mktemp("driver")).parent


@pytest.fixture
def site(tmp_path):
    (tmp_path / "a site é").mkdir()
    return tmp_path / "a site é"


@pytest.fixture
def doctor(site, stub):
    """Runs the command, checks what holds for every answer, and returns the findings by code."""

    def run(*options, thorough=True, cwd="/", **variables):
        environment = {
            "PYTHONPATH": f"{site}:{SOURCE}",
            "HOME": str(site.parent),
            "LD_LIBRARY_PATH": str(stub),
        } | variables
        command = [
            sys.executable,
            "-m",
            "triton_smoke.doctor",
            "--json",
            *options,
            *(["--thorough"] if thorough else []),
        ]
        result = subprocess.run(command, env=environment, cwd=cwd, capture_output=True, timeout=60, check=False)
        assert result.stderr == b""
        report = json.loads(result.stdout)
        assert report["ok"] == all(finding["level"] != "error" for finding in report["findings"])
        assert result.returncode == (0 if report["ok"] else 1)
        for finding in report["findings"]:
            assert finding["code"] != "check-failed", finding
            assert bool(finding["fix"]) == (finding["level"] != "ok"), finding
            subprocess.run(["sh", "-n", "-c", finding["fix"] or ":"], check=True)
        return {finding["code"]: finding for finding in report["findings"]}

    return run


def errors(findings):
    return {code for code, finding in findings.items() if finding["level"] == "error"}


def compile_driver(folder, source):
    folder.mkdir()
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "libcuda.so.1"], input=source, check=True)
    return str(folder)


def test_a_sound_installation_has_no_error_and_is_left_as_it_was(site, doctor):
    install_triton(site)
    before = set(site.parent.rglob("*"))
    findings = doctor()
    assert not errors(findings) and {"imports", "files", "cache", "driver", "gpu"} <= findings.keys()
    assert set(site.parent.rglob("*")) == before


def test_without_triton_the_rest_is_still_checked(doctor):
    findings = doctor()
    assert errors(findings) == {"no-triton"} and {"platform", "driver"} <= findings.keys()


def test_a_script_named_triton_is_pointed_out(site, doctor):
    (site / "triton.py").touch()
    assert shlex.split(doctor()["no-triton"]["fix"])[:2] == ["mv", str(site / "triton.py")]


@pytest.mark.parametrize(
    ("start", "summary", "fix"),
    [
        ("import ctypes; ctypes.string_at(0)", "Segmentation fault", "--force-reinstall triton==3.8.0"),
        ("import undeclared", "No module named 'undeclared'", "pip install undeclared"),
        ("raise ImportError('version GLIBCXX_3.4.30 not found')", "GLIBCXX", "unset LD_LIBRARY_PATH"),
    ],
)
def test_a_failing_import_is_explained(site, doctor, start, summary, fix):
    install_triton(site, start=start)
    findings = doctor()
    assert errors(findings) == {"import-fails"}
    assert summary in findings["import-fails"]["summary"] and fix in findings["import-fails"]["fix"]


def test_it_answers_when_the_driver_and_the_import_hang(site, doctor, tmp_path):
    install_triton(site, start="import time; time.sleep(600)")
    hanging = compile_driver(tmp_path / "hanging", b"#include <unistd.h>\nint cuDriverGetVersion() { return pause(); }")
    findings = doctor("--timeout=1.5", thorough=False, LD_LIBRARY_PATH=hanging)
    assert not {"driver", "imports"} & findings.keys()
    for code in ("driver-silent", "import-silent"):
        assert findings.get(code, findings.get("unfinished"))["fix"] == "triton-doctor --thorough"


def test_a_crashing_driver_is_reported(site, doctor, tmp_path):
    crashing = compile_driver(tmp_path / "crashing", b"int cuDriverGetVersion() { return *(volatile int *)0; }")
    assert "crashed" in doctor(LD_LIBRARY_PATH=crashing)["driver-broken"]["summary"]


@pytest.mark.parametrize(
    ("variables", "code", "fix"),
    [
        ({"STUB_CUDA_INIT_ERROR": "803"}, "driver-broken", "sudo reboot"),
        ({"STUB_CUDA_INIT_ERROR": "100", "CUDA_VISIBLE_DEVICES": ""}, "no-gpu", "unset CUDA_VISIBLE_DEVICES"),
        ({"STUB_CUDA_DRIVER_VERSION": "11040"}, "driver-too-old", "'cuda-nvcc-tools 11.*'"),
        ({"STUB_CUDA_CAPABILITY": "107"}, "gpu-unknown-to-ptxas", "export TRITON_PTXAS_BLACKWELL_PATH="),
        ({"STUB_CUDA_CAPABILITY": "75"}, "before-sm-80", "'triton<3.3'"),
    ],
)
def test_driver_and_gpu_faults_have_their_fix(site, doctor, variables, code, fix):
    install_triton(site)
    assert fix in doctor(**variables)[code]["fix"]


@pytest.mark.parametrize(("version", "capability"), [("3.8.0", "120"), ("3.9.0", "90")])
def test_a_cuda_12_driver_under_ptxas_13_is_fixed_by_the_other_ptxas(site, doctor, version, capability):
    install_triton(site, version)
    machine = {"STUB_CUDA_CAPABILITY": capability, "STUB_CUDA_DRIVER_VERSION": "12080"}
    finding = doctor(**machine)["driver-too-old"]
    assert "driver 580" in finding["summary"]
    export, setting = shlex.split(finding["fix"], comments=True)
    assert export == "export" and not errors(doctor(**machine, **dict([setting.split("=", 1)])))


def test_the_old_ptxas_variable_is_said_not_to_reach_blackwell(site, doctor):
    install_triton(site)
    findings = doctor(STUB_CUDA_CAPABILITY="121", TRITON_PTXAS_PATH=str(site / BIN / "ptxas"))
    assert findings["ptxas-variable-unused"]["level"] == "warning" and "ptxas 13.3" in findings["gpu"]["summary"]


def test_a_ptxas_newer_than_tritons_table_is_an_error(site, doctor):
    install_triton(site, "3.4.0")
    assert doctor(TRITON_PTXAS_PATH=str(site / BIN / "ptxas-blackwell"))["ptxas-too-new"]["fix"].startswith("unset")


def test_a_ptxas_that_lost_its_executable_bit_is_mended_by_the_fix(site, doctor):
    install_triton(site)
    (site / BIN / "ptxas").chmod(0o644)
    subprocess.run(doctor()["ptxas-broken"]["fix"], shell=True, check=True)
    assert not errors(doctor())


@pytest.mark.parametrize(("version", "found"), [("3.7.0", {"bad-release"}), ("3.7.1", set())])
def test_triton_3_7_0_is_refused_on_cuda(site, doctor, version, found):
    install_triton(site, version)
    assert errors(doctor()) == found


def test_altered_missing_and_stray_files_are_named(site, doctor):
    install_triton(site, more={"triton/gone.py": ""})
    (site / "triton/knobs.py").write_text("debug = 1\n")
    (site / "triton/gone.py").unlink()
    (site / "triton/left.py").touch()
    findings = doctor()
    for code, name in {"altered": "knobs.py", "missing": "gone.py", "stray": "left.py"}.items():
        assert findings[code]["summary"].endswith(f" triton/{name}")


def test_a_record_with_a_bom_and_crlf_is_read(site, doctor):
    record = install_triton(site) / "RECORD"
    record.write_bytes(b"\xef\xbb\xbf" + record.read_bytes().replace(b"\n", b"\r\n"))
    assert doctor()["files"]["summary"].startswith("4 files match")


def test_two_tritons_in_one_folder_are_both_named(site, doctor):
    install_triton(site)
    install_triton(site, "3.6.0", name="pytorch_triton")
    findings = doctor()
    assert errors(findings) == {"mixed"} and "uninstall -y pytorch-triton triton &&" in findings["mixed"]["fix"]
    assert "pytorch-triton 3.6.0 and triton 3.8.0" in findings["mixed"]["summary"]


def test_a_split_off_package_is_no_rival_and_is_checked(site, doctor):
    install_triton(site, more={"triton/forge.json": "{}"}, installer="conda")
    install(site, "triton_proton", "3.8.0", {"triton/_C/libproton.so": "\x7fELF one"}, "conda")
    assert not errors(doctor())
    (site / "triton/_C/libproton.so").write_text("\x7fELF two")
    assert re.search(r"reinstall .*triton-proton\b", doctor()["altered"]["fix"])


def test_a_binary_that_conda_forge_relinked_is_not_called_altered(site, doctor):
    install_triton(site, more={"triton/_C/libtriton.so": "\x7fELF"}, installer="conda")
    (site / "triton/_C/libtriton.so").write_text("\x7fELF with another rpath")
    assert not errors(doctor())


def test_pytorch_is_judged_without_being_imported(site, doctor):
    install_triton(site)
    files = {"torch/__init__.py": "import os; os.abort()", "torch/version.py": "cuda: Optional[str] = '12.8'\n"}
    metadata = install(site, "torch", "2.8.0", files) / "METADATA"
    metadata.write_text(metadata.read_text() + 'Requires-Dist: triton==3.4.0; platform_machine == "x86_64"\n')
    assert doctor()["torch-mismatch"]["fix"].endswith("install 'triton==3.4.*'")


def test_a_home_that_cannot_hold_the_cache_is_an_error(site, doctor):
    install_triton(site)
    assert errors(doctor(HOME="/dev/null")) == {"cache-unusable"}


def test_the_fix_for_a_damaged_cache_removes_only_the_damage(site, doctor, tmp_path):
    install_triton(site)
    cache = tmp_path / "my cache"
    for folder, text in {"A" * 52: '{"cut": ', "B" * 52: "{}", "my notes": "not json"}.items():
        (cache / folder).mkdir(parents=True)
        (cache / folder / "kernel.json").write_text(text)
    subprocess.run(doctor(TRITON_CACHE_DIR=str(cache))["cache-damaged"]["fix"], shell=True, check=True)
    assert {path.name for path in cache.iterdir()} == {"B" * 52, "my notes"}


def test_upstreams_need_of_a_compiler_is_named_and_ours_has_none(site, doctor):
    install_triton(site)
    assert "no-compiler" in doctor(PATH=str(site))
    install_triton(site, more={"triton/forge.json": "{}"})
    assert "no-compiler" not in doctor(PATH=str(site))


def test_the_text_shows_each_fix_under_its_finding(site, monkeypatch, capsys):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    cli.main([])
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[lines.index(["fix:", "unset", "TRITON_INTERPRET"]) - 1][:2] == ["warning", "variables"]


def test_a_host_that_is_only_slow_raises_no_alarm(site, doctor):
    install_triton(site, start="import time; time.sleep(3)", more={"triton/forge.json": "{}"})
    assert {finding["level"] for finding in doctor(thorough=False).values()} == {"ok"}


@pytest.mark.parametrize(("variables", "found"), [({}, set()), ({"STUB_CUDA_DEVICES": "0"}, {"no-gpu"})])
def test_require_gpu_fails_only_where_there_is_none(site, doctor, variables, found):
    install_triton(site)
    assert (errors(doctor("--require-gpu", **variables)), errors(doctor(**variables))) == (found, set())


def test_a_mismatched_driver_in_a_container_is_traced_to_the_compat_directory(site, doctor, tmp_path):
    install_triton(site)
    compat = stub_driver.build(tmp_path / "cuda 13/compat").parent
    finding = doctor(LD_LIBRARY_PATH=str(compat), STUB_CUDA_INIT_ERROR="803")["driver-broken"]
    assert str(compat) in finding["summary"]
    assert shlex.split(finding["fix"], comments=True)[:3] == ["sudo", "mv", str(compat)]


def test_thor_is_offered_no_ptxas_of_cuda_12(site, doctor):
    install_triton(site)
    machine = {"STUB_CUDA_CAPABILITY": "110", "STUB_CUDA_DRIVER_VERSION": "12090"}
    findings = doctor(**machine, TRITON_PTXAS_PATH=str(site / BIN / "ptxas"))
    assert "export" not in findings["driver-too-old"]["fix"] + findings["ptxas-variable-unused"]["fix"]


def test_triton_3_7_0_moves_together_with_the_pytorch_that_pins_it(site, doctor):
    install_triton(site, "3.7.0")
    assert doctor()["needs-torch"]["fix"].endswith("'torch==2.13.*'")
    install(site, "torch", "2.12.0", {"torch/version.py": "cuda = '13.0'\n"})
    assert doctor()["bad-release"]["fix"].endswith(" torch==2.12.1")


def test_what_an_uninstalled_triton_left_is_named_and_its_fix_removes_it(site, doctor):
    install(site, "triton_cuda_tools", "3.8.0+forge.1", {f"{BIN}/ptxas": ""})
    finding = doctor()["leftover"]
    assert "breaks torch.compile; it is left of triton-cuda-tools" in finding["summary"]
    subprocess.run(finding["fix"], shell=True, check=True, env={"PYTHONPATH": str(site), "PATH": os.defpath})
    assert not (site / "triton").exists()


def test_a_users_own_directory_named_triton_is_never_to_be_deleted(site, doctor):
    (site / "triton").mkdir()
    assert doctor()["leftover"]["fix"].startswith("mv ")


def test_a_part_on_another_path_is_checked_and_is_unused_beside_upstreams_triton(site, doctor, tmp_path):
    ptxas = "triton_cuda_tools/3.8.0/backends/nvidia/bin/ptxas"
    install(tmp_path / "target", "triton_cuda_tools", "3.8.0+forge.2", {ptxas: "x" * (3 << 20)})
    (tmp_path / "target" / ptxas).write_text("y" * (3 << 20))
    path = f"{site}:{tmp_path / 'target'}:{SOURCE}"
    install_triton(site)
    assert doctor(PYTHONPATH=path)["unused-part"]["fix"].endswith("uninstall -y triton-cuda-tools")
    install_triton(site, more={"triton/forge.json": "{}"})
    assert doctor(thorough=False, PYTHONPATH=path)["altered"]["summary"].endswith(ptxas)


def test_a_part_of_another_line_is_named(site, doctor):
    record = json.dumps({"directories": {"triton-disasm": "triton_disasm/3.7.1"}})
    install_triton(site, "3.7.1+forge.2", more={"triton/forge.json": record})
    install(site, "triton_disasm", "3.9.0+forge.2", {"triton_disasm/3.9.0/backends/nvidia/bin/nvdisasm": ""})
    assert "triton-disasm==3.7.1+forge.2" in doctor()["part-mismatch"]["fix"]
    install(site, "triton_disasm", "3.7.1+forge.2", {"triton_disasm/3.7.1/backends/nvidia/bin/nvdisasm": ""})
    assert "part-mismatch" not in doctor()


def test_condas_triton_over_pips_keeps_condas_packages(site, doctor):
    pips = install_triton(site)
    install_triton(site, "3.8.0+forge.2", more={"triton/forge.json": "{}"}, installer="conda")
    remove, again = doctor()["mixed"]["fix"].split(" && ")
    assert shlex.split(remove) == ["rm", "-r", str(site / "triton"), str(pips)]
    assert "pip" not in again.split() and "triton" in again.split()


def test_the_portable_core_is_named_and_needs_no_ptxas(site, doctor):
    files = {"triton/_C/libtriton/__init__.py": "", "triton/_C/libtriton.so": "digest abc123\n"}
    install(site, "triton", "3.8.0", files | {"triton/__init__.py": "__version__ = '3.8.0'", "triton/forge.json": ""})
    findings = doctor()
    assert not errors(findings) and "portable one (abc123)" in findings["core"]["summary"]
    assert errors(doctor("--require-gpu")) == {"no-native-core"}


def test_a_backend_whose_module_is_gone_is_traced_to_its_package(site, doctor):
    install_triton(site, start="import other_vendor.backend")
    info = install(site, "other_vendor", "1.0", {})
    (info / "entry_points.txt").write_text("[triton.backends]\nother = other_vendor.backend\n")
    findings = doctor()
    assert "package other_vendor" in findings["backend-broken"]["summary"]
    subprocess.run(findings["import-fails"]["fix"], shell=True, check=True)
    assert not info.exists()


def test_a_triton_that_finds_no_backend_and_one_that_warns_are_reported(site, doctor):
    install_triton(site, start="import triton.backends", more={"triton/backends/__init__.py": "backends = {}"})
    assert errors(doctor()) == {"no-backends"}
    install_triton(site, start="import logging; logging.warning('left out')")
    assert doctor()["import-warns"]["summary"].endswith("left out")


def test_a_file_name_that_upstream_cannot_compile_and_a_lost_tmpdir_are_reported(site, doctor, tmp_path):
    install_triton(site)
    (tmp_path / "modèle.py").touch()
    findings = doctor(cwd=tmp_path, TMPDIR=str(tmp_path / "gone"))
    assert "modèle.py" in findings["name-not-ascii"]["summary"]
    assert "does not exist" in findings["temporary-unusable"]["summary"]


@pytest.mark.parametrize(("cut", "code"), [(0, "cache"), (1, "cache-damaged")])
def test_a_cubin_that_was_cut_short_is_damage(site, doctor, tmp_path, cut, code):
    install_triton(site)
    elf = stub_driver.build(tmp_path / "elf").read_bytes()
    (tmp_path / ("A" * 52)).mkdir()
    (tmp_path / ("A" * 52) / "kernel.cubin").write_bytes(elf[: len(elf) - cut])
    assert code in doctor(TRITON_CACHE_DIR=str(tmp_path))
