"""Says whether this machine can run Metal kernels and build Metal libraries, and if not, what to type.

PyTorch is read, not imported, and the GPU is not opened: either would take longer than triton-doctor may.
"""

import importlib.metadata
import importlib.util
import mmap
import os
import platform
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from triton_smoke import pins

APPLICATIONS = Path("/Applications")
INSTALL = "conda install -c ./dist/channel -c conda-forge triton-mps"
GET_XCODE = "open macappstore://apps.apple.com/app/id497799835"
# The first xcrun after a restart or an update can take many seconds.
PATIENT_SECONDS = 60
# The language that PyTorch compiles shaders as, from each macOS on.
LANGUAGES = (((26,), "4.0"), ((15,), "3.2"), ((14,), "3.1"), ((0,), "3.0"))


@dataclass(frozen=True)
class Diagnosis:
    code: str
    summary: str
    fix: str | None
    can_run_kernels: bool = False
    can_build_metallib: bool = False

    def __str__(self) -> str:
        return f"{self.code}: {self.summary}" + (f"\nfix: {self.fix}" if self.fix else "")


NO_BACKEND = Diagnosis("no-backend", "triton-apple, the Metal backend, is not installed", INSTALL)
NO_MSL = Diagnosis("no-backend", "triton-msl is chosen, but is not installed", "unset TRITON_MPS_BACKEND")


@dataclass(frozen=True)
class _Range:
    min: str
    below: str

    def __contains__(self, version: str) -> bool:
        return _numbers(self.min) <= _numbers(version) < _numbers(self.below)

    def __str__(self) -> str:
        return f">={self.min},<{self.below}"


@dataclass(frozen=True)
class _Tools:
    """Apple's programs, all run against one deadline."""

    deadline: float

    def run(self, name: str, *arguments: str, env: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
        path = os.pathsep.join([*os.get_exec_path(), "/usr/bin", "/usr/sbin"])
        return subprocess.run(
            [shutil.which(name, path=path) or name, *arguments],
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=max(self.deadline - time.monotonic(), 0.01),
        )

    def ask(self, name: str, *arguments: str) -> str:
        answer = self.run(name, *arguments)
        return answer.stdout.strip() if answer.returncode == 0 else ""


def probe(seconds: float = 1.0) -> Diagnosis:
    """Never raises, and waits for Apple's programs for `seconds` in all."""
    return _probe(seconds, _check_packages)


def probe_compiler(seconds: float) -> Diagnosis:
    """As `probe`, for a machine that needs no PyTorch since it will run nothing."""
    return _probe(seconds, check_backend)


def _probe(seconds: float, check_packages: Callable[[], Diagnosis | None]) -> Diagnosis:
    if platform.system() != "Darwin":
        return Diagnosis(
            "not-a-mac",
            f"this is {platform.system()}: kernels compile to Metal source here, and only a Mac has the GPU",
            "triton-smoke --backend metal  # runs that source on the CPU",
        )
    tools = _Tools(time.monotonic() + seconds)
    can_run = False
    try:
        macos = tools.ask("sysctl", "-n", "kern.osproductversion") or platform.mac_ver()[0]
        if obstacle := _check_machine(tools, macos) or check_packages():
            return obstacle
        can_run = True
        return _check_toolchain(tools, macos)
    except Exception as error:
        code = "timed-out" if isinstance(error, subprocess.TimeoutExpired) else "unknown"
        again = f"{shlex.quote(sys.executable)} -m triton_smoke.metal.probe"
        return Diagnosis(code, f"the probe could not finish: {error}", again, can_run)


def _language_on(macos: str) -> str:
    return next(language for since, language in LANGUAGES if _numbers(macos) >= since)


def _numbers(version: str) -> tuple[int, ...]:
    found = re.match(r"(\d+)(?:\.(\d+))?(?:\.(\d+))?", version)
    if not found:
        raise ValueError(f"{version!r} is not a version")
    return tuple(int(part or 0) for part in found.groups())


def _pinned(name: str) -> _Range:
    return _Range(**pins.load()["metal"][name])


def _check_machine(tools: _Tools, macos: str) -> Diagnosis | None:
    if platform.machine() != "arm64":
        if tools.ask("sysctl", "-n", "hw.optional.arm64") == "1":
            return Diagnosis(
                "rosetta",
                "this Python is an Intel program, run by Rosetta",
                "conda create --platform osx-arm64 -n triton -c ./dist/channel -c conda-forge triton-mps",
            )
        return Diagnosis("intel-mac", "this Mac has an Intel processor; Triton needs Apple Silicon", None)
    if _numbers(macos) < _numbers(oldest := _pinned("macos").min):
        return Diagnosis("macos-too-old", f"macOS {macos} is older than {oldest}", "softwareupdate --list")
    return None


def _check_packages() -> Diagnosis | None:
    torch = importlib.util.find_spec("torch")
    if torch is None or torch.origin is None:
        return Diagnosis("no-torch", "PyTorch is not installed", INSTALL)
    installed, oldest = importlib.metadata.distribution("torch"), pins.load()["pytorch"]["accepts"]["min"]
    version, reinstall = installed.version, f"conda install -c conda-forge --force-reinstall 'pytorch>={oldest}'"
    if (installed.read_text("INSTALLER") or "conda").strip() != "conda":
        reinstall = f"pip install --upgrade --force-reinstall 'torch>={oldest}'"
    if _numbers(version) < _numbers(oldest):  # of one that is newer than we know, the doctor makes a note
        return Diagnosis("torch-version", f"PyTorch {version} is older than {oldest}", reinstall)
    if not _has_mps(Path(torch.origin).parent):
        return Diagnosis("no-mps", f"PyTorch {version} was built without MPS", reinstall)
    return check_backend()


def check_backend() -> Diagnosis | None:
    """Whether the backend that the variables choose is there."""
    if importlib.util.find_spec("triton_apple") is None:
        return NO_BACKEND
    from triton_apple import errors, settings

    try:
        settings.check()
    except errors.MPSError as error:
        return Diagnosis("bad-variable", error.what, f"unset {error.what.split()[0]}  # or {error.fix}")
    return NO_MSL if uses_triton_msl() and importlib.util.find_spec("triton_msl") is None else None


def uses_triton_msl() -> bool:
    from triton_apple import settings

    return settings.uses_triton_msl()


def _has_mps(torch: Path) -> bool:
    # Only a build with MPS has this binding. Conda keeps PyTorch's libraries in the prefix.
    for folder in (torch, Path(sys.prefix)):
        if (library := folder / "lib/libtorch_python.dylib").is_file():
            with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                return content.find(b"_mps_compileShader") >= 0
    return False


def _without_metallib(code: str, problem: str, fix: str) -> Diagnosis:
    return Diagnosis(code, f"kernels run through PyTorch, but no .metallib is built: {problem}", fix, True)


def _check_toolchain(tools: _Tools, macos: str) -> Diagnosis:
    # xcode-select comes first because xcrun opens an installer window on a Mac with no developer tools.
    developer = tools.ask("xcode-select", "--print-path")
    about = Path(developer).parent / "version.plist"
    if not developer or not about.is_file():
        if installed := sorted(APPLICATIONS.glob("Xcode*.app/Contents/Developer")):
            select = f"export DEVELOPER_DIR={shlex.quote(str(installed[-1]))}"
            return _without_metallib("xcode-not-selected", "Xcode is installed but not selected", select)
        return _without_metallib("no-xcode", "Xcode is not installed", GET_XCODE)
    xcode = plistlib.loads(about.read_bytes())["CFBundleShortVersionString"]
    if obstacle := _check_compiler(tools, xcode):
        return obstacle
    if uses_triton_msl() and not all(map(importlib.util.find_spec, ("Metal", "MetalPerformanceShaders"))):
        get_pyobjc = "python -m pip install pyobjc-framework-Metal pyobjc-framework-MetalPerformanceShaders"
        return _without_metallib("no-pyobjc", "triton-msl needs pyobjc's Metal bindings", get_pyobjc)
    found = {
        "macos": ("macOS", macos),
        "xcode": ("Xcode", xcode),
        "sdk": ("SDK", tools.ask("xcrun", "-sdk", "macosx", "--show-sdk-version")),
        "language": ("Metal", _language_on(macos)),
    }
    for pin, (name, version) in found.items():
        if _numbers(version) < _numbers(_pinned(pin).min):
            return _without_metallib("xcode-too-old", f"{name} {version} is outside {_pinned(pin)}", GET_XCODE)
    for pin, (name, version) in found.items():
        if version not in _pinned(pin):
            summary = f"{name} {version} is newer than the pinned range, {_pinned(pin)}"
            return Diagnosis("newer-than-pinned", summary, "triton-smoke --backend metal", True, True)
    return Diagnosis("ready", ", ".join(" ".join(pair) for pair in found.values()), None, True, True)


def _check_compiler(tools: _Tools, xcode: str) -> Diagnosis | None:
    # `xcrun --find metal` proves nothing: since Xcode 26 it finds a launcher that may have no compiler behind it.
    command = ("xcrun", "-sdk", "macosx", "metal", "--version")
    answer = tools.run(*command)
    if answer.returncode == 0:
        return None
    if "license" in answer.stderr:
        return _without_metallib("xcode-license", "Xcode's licence has not been accepted", "open -a Xcode")
    if tools.run(*command, env={"TOOLCHAINS": "Metal"}).returncode == 0:
        problem = f"Xcode {xcode} finds its Metal compiler only by name"
        return _without_metallib("needs-toolchains", problem, "export TOOLCHAINS=Metal")
    if "missing Metal Toolchain" in answer.stderr:
        problem = f"Xcode {xcode} lacks its Metal component"
        return _without_metallib("no-metal-component", problem, "xcodebuild -downloadComponent MetalToolchain")
    problem = f"`{' '.join(command)}` says: {answer.stderr.strip()}"
    return _without_metallib("xcode-broken", problem, "xcodebuild -runFirstLaunch")


def main() -> int:
    diagnosis = probe(PATIENT_SECONDS)
    print(diagnosis)
    return 0 if diagnosis.can_run_kernels else 1


if __name__ == "__main__":
    sys.exit(main())
