"""Every answer of the Metal probe, on a stand-in Mac."""

import dataclasses
import importlib.util
import os
import platform
import subprocess
import sys

import pytest

from tools.stand_ins import apple_mac
from tools.stand_ins.apple_mac import Mac
from triton_smoke import pins
from triton_smoke.doctor import apple
from triton_smoke.metal import probe

TORCH = pins.load()["pytorch"]
READY = Mac(xcode="16.4")


def ready_but(**changes):
    return dataclasses.replace(READY, **changes)


@pytest.fixture
def use(tmp_path, monkeypatch):
    folder = tmp_path / "a mac"

    def use(
        mac,
        machine="arm64",
        torch=TORCH["version"],
        library=b"\0_mps_compileShader\0",
        backend=True,
        msl=True,
        installer="conda",
        **variables,
    ):
        monkeypatch.setenv("PATH", mac.install(folder)["PATH"])
        for name in ("TOOLCHAINS", "DEVELOPER_DIR"):
            monkeypatch.delenv(name, raising=False)
        for name, value in {"TRITON_MPS_BACKEND": "", **variables}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(platform, "system", lambda: "Darwin")
        monkeypatch.setattr(platform, "machine", lambda: machine)
        monkeypatch.setattr(probe, "APPLICATIONS", folder / "Applications")
        site = folder / "site"
        packages = {"torch": torch, "triton_msl": msl, "Metal": mac.pyobjc, "MetalPerformanceShaders": mac.pyobjc}
        files = {f"{name}/__init__.py": b"raise SystemExit" for name, wanted in packages.items() if wanted}
        if torch:
            files[f"torch-{torch}.dist-info/METADATA"] = f"Name: torch\nVersion: {torch}\n".encode()
            files[f"torch-{torch}.dist-info/INSTALLER"] = f"{installer}\n".encode()
            files["torch/lib/libtorch_python.dylib"] = library
        for name, content in files.items():
            (site / name).parent.mkdir(parents=True, exist_ok=True)
            (site / name).write_bytes(content)
        monkeypatch.syspath_prepend(site)
        packages["triton_apple"] = backend
        find_spec = importlib.util.find_spec
        monkeypatch.setattr(importlib.util, "find_spec", lambda name: find_spec(name) if packages[name] else None)
        return folder

    return use


def diagnose():
    return probe.probe(probe.PATIENT_SECONDS)


def test_a_pytorch_that_is_newer_than_we_know_may_run_kernels(use):
    use(READY, torch=f"{TORCH['accepts']['below']}.0.dev1+cpu")
    assert diagnose().code == "ready"


@pytest.mark.parametrize(
    ("code", "mac", "python", "fix"),
    [
        ("rosetta", READY, {"machine": "x86_64"}, "--platform osx-arm64"),
        ("intel-mac", Mac(chip="Intel(R) Core(TM) i9"), {"machine": "x86_64"}, None),
        ("macos-too-old", ready_but(macos="13.7.8"), {}, "softwareupdate"),
        ("no-torch", READY, {"torch": None}, "triton-mps"),
        ("torch-version", READY, {"torch": "2.12.1"}, f"pytorch>={TORCH['accepts']['min']}"),
        ("torch-version", READY, {"torch": "2.12.1", "installer": "uv"}, "pip install --upgrade"),
        ("no-mps", READY, {"library": b"_mps_is_available"}, "--force-reinstall"),
        ("no-backend", READY, {"backend": False}, "triton-mps"),
        ("no-backend", READY, {"msl": False, "TRITON_MPS_BACKEND": "msl"}, "unset TRITON_MPS_BACKEND"),
        ("bad-variable", READY, {"TRITON_MPS_BACKEND": "mlx"}, "unset TRITON_MPS_BACKEND"),
        ("unknown", ready_but(macos="Tahoe"), {}, "-m triton_smoke.metal.probe"),
        ("unknown", READY, {"library": b""}, "-m triton_smoke.metal.probe"),
    ],
)
def test_says_why_kernels_cannot_run(use, code, mac, python, fix, capsys):
    use(mac, **python)
    found = diagnose()
    assert (found.code, found.can_run_kernels, found.can_build_metallib) == (code, False, False)
    assert fix in found.fix if fix else found.fix is None
    assert probe.main() == 1
    assert found.summary in capsys.readouterr().out


@pytest.mark.parametrize(
    ("code", "mac", "fix"),
    [
        ("no-xcode", Mac(), "macappstore"),
        ("no-xcode", Mac(command_line_tools=True), "macappstore"),
        ("xcode-not-selected", ready_but(command_line_tools=True), "export DEVELOPER_DIR='"),
        ("xcode-license", ready_but(fault="licence"), "open -a Xcode"),
        ("no-metal-component", ready_but(xcode="26.2", fault="component"), "-downloadComponent MetalToolchain"),
        ("needs-toolchains", ready_but(xcode="27.0", fault="toolchains"), "export TOOLCHAINS=Metal"),
        ("xcode-broken", ready_but(fault="crash"), "-runFirstLaunch"),
        ("xcode-too-old", ready_but(xcode="14.3.1"), "macappstore"),
        ("xcode-too-old", ready_but(sdk="13.3"), "macappstore"),
        ("unknown", ready_but(sdk="?"), "-m triton_smoke.metal.probe"),
    ],
)
def test_says_why_no_metallib_is_built_while_kernels_still_run(use, code, mac, fix):
    folder = use(mac)
    found = diagnose()
    assert (found.code, found.can_run_kernels, found.can_build_metallib) == (code, True, False)
    assert fix in found.fix and "sudo" not in found.fix
    assert not (folder / "installer-window").exists()
    assert probe.main() == 0


@pytest.mark.parametrize(("pyobjc", "code"), [(False, "no-pyobjc"), (True, "ready")])
def test_only_triton_msl_needs_pyobjc(use, pyobjc, code):
    use(ready_but(pyobjc=pyobjc), TRITON_MPS_BACKEND="msl")
    assert diagnose().code == code


def test_the_compiler_alone_needs_no_pytorch(use):
    use(READY, torch=None)
    assert probe.probe_compiler(probe.PATIENT_SECONDS).can_build_metallib


def test_the_doctor_says_when_kernels_run_on_the_cpu(monkeypatch):
    monkeypatch.setenv("TRITON_MPS_DEVICE", "cpu")
    monkeypatch.setenv("CXX", sys.executable)
    assert [(each.level, each.code) for each in apple.check(None, None)] == [("note", "metal-on-cpu")]
    monkeypatch.delenv("CXX")
    monkeypatch.setenv("PATH", "")
    assert [(each.level, each.code) for each in apple.check(None, None)] == [("error", "no-cxx")]
    monkeypatch.setenv("TRITON_MPS_DEVICE", "gpu")
    assert [(each.level, each.code) for each in apple.check(None, None)] == [("error", "bad-variable")]


@pytest.mark.parametrize("mac", [ready_but(command_line_tools=True), ready_but(xcode="27.0", fault="toolchains")])
def test_typing_the_export_fixes_the_mac(use, mac, monkeypatch):
    use(mac)
    script = diagnose().fix + '; printf "%s\\n%s" "$DEVELOPER_DIR" "$TOOLCHAINS"'
    values = subprocess.check_output(["/bin/sh", "-c", script], text=True).split("\n")
    for name, value in zip(("DEVELOPER_DIR", "TOOLCHAINS"), values, strict=True):
        monkeypatch.setenv(name, value)
    assert diagnose().code == "ready"


@pytest.mark.parametrize(("macos", "language"), [("15.0", "3.2"), ("26.6.2", "4.0")])
def test_a_ready_mac_is_described(use, macos, language):
    use(ready_but(macos=macos))
    summary = f"macOS {macos}, Xcode 16.4, SDK 15.5, Metal {language}"
    assert diagnose() == probe.Diagnosis("ready", summary, None, True, True)


@pytest.mark.parametrize("pin", ["macos", "xcode", "sdk"])
def test_a_version_past_its_pin_is_reported_and_allowed(use, pin):
    use(ready_but(**{pin: pins.load()["metal"][pin]["below"]}))
    found = diagnose()
    assert (found.code, found.can_run_kernels, found.can_build_metallib) == ("newer-than-pinned", True, True)


def test_the_language_pin_is_checked(use, monkeypatch):
    use(READY)
    monkeypatch.setitem(pins.load()["metal"], "language", {"min": "3.0", "below": "3.2"})
    assert diagnose().summary.startswith("Metal 3.2 is newer")


def test_pytorchs_library_is_found_in_a_conda_prefix(use, monkeypatch):
    folder = use(READY)
    (folder / "site/torch/lib").rename(folder / "lib")
    assert diagnose().code == "no-mps"
    monkeypatch.setattr(sys, "prefix", str(folder))
    assert diagnose().code == "ready"


def test_a_hanging_xcrun_is_given_up_on(use):
    folder = use(ready_but(fault="hang"))
    found = probe.probe(seconds=3)
    assert (found.code, found.can_run_kernels, found.can_build_metallib) == ("timed-out", True, False)
    assert apple_mac.calls(folder)[-1]["command"][0] == "xcrun"


def test_elsewhere_it_answers_without_running_or_importing_anything(tmp_path):
    code = (
        "import platform, sys; platform.system = lambda: 'Linux'; from triton_smoke.metal import probe; "
        "print(probe.main(), {'numpy', 'torch', 'triton'} & set(sys.modules))"
    )
    environment = os.environ | {"PATH": READY.install(tmp_path)["PATH"]}
    lines = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).splitlines()
    assert lines[0].startswith("not-a-mac: ") and lines[-1] == "1 set()"
    assert apple_mac.calls(tmp_path) == []
