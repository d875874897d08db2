"""Real builds with the pinned provider, and their results on a host that has nothing else."""

import json
import mmap
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.overlay.integration.launch_hosts import LINE, SCRIPTS, USER, c_runtime_mounts
from tools.stand_ins import stub_driver
from triton_forge.check.audit.binaries import read_binary
from triton_forge.cli import main
from triton_forge.run.nix.client import Nix
from triton_forge.run.nix.flake import Flake
from triton_forge.steps.files import files_under
from triton_forge.steps.targets import TARGETS, host_target

pytest_plugins = ["tests.forge.integration.nix_stores"]

ARM = TARGETS["linux-aarch64"]


@dataclass(frozen=True)
class Built:
    nix: Nix
    link: Path

    @property
    def path(self):
        return f"/nix/store/{self.link.resolve().name}"

    @property
    def closure(self):
        return self.nix.run("nix-store", "--query", "--requisites", self.path)

    @property
    def site(self):
        return next(self.link.glob("lib/python3.*/site-packages"))

    @property
    def python(self):
        """The interpreter of its commands."""
        return (self.link / "bin/triton-smoke").read_text().split()[0].removeprefix("#!")


@pytest.fixture(scope="module")
def build(nix, tmp_path_factory):
    def run(*arguments):
        link = tmp_path_factory.mktemp("nix") / "my result"
        assert main(["nix-build", *arguments, "--out-link", str(link)]) == 0
        return Built(nix, link)

    return run


@pytest.fixture(scope="module")
def arm(build):
    return build()


@pytest.fixture(scope="module")
def native_smoke(build):
    return build("triton-smoke")


@pytest.fixture
def run_alone(bwrap):
    """Runs a command where there is only one closure: no /bin, /sbin, /usr, /etc or /lib, and no variable."""

    def run(built, *command, more=()):
        store = [word for path in built.closure for word in ("--ro-bind", built.nix.on_disk(path), path)]
        words = [bwrap, "--unshare-user", "--unshare-net", "--uid", USER, "--dev", "/dev", "--tmpfs", "/tmp"]
        words += ["--ro-bind", "/proc", "/proc", *store, *more, "--chdir", "/", *command]
        done = subprocess.run(list(map(str, words)), env={}, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def binaries(folder):
    found = {}
    for path in files_under(folder):
        if path.suffix in ("", ".so") and path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                found[path.name] = read_binary(path, data)
    return {name: binary for name, binary in found.items() if binary}


def search_path(built):
    folders = (f"{path}/lib/{built.site.parent.name}/site-packages" for path in built.closure)
    return ["--setenv", "PYTHONPATH", ":".join(folders)]


def test_the_default_output_is_for_arm_and_64k_pages(arm):
    found = binaries(arm.site)
    assert set(found) == {"libtriton.so", "cuda_utils.so", "libheap.so", "FileCheck", "ptxas", "ptxas-blackwell"}
    for name, binary in found.items():
        assert binary.machine == ARM.machine, name
        assert binary.segments, name
        for segment in binary.segments:
            assert segment.alignment % ARM.page_size == (segment.address - segment.offset) % ARM.page_size == 0, name


def test_a_last_command_that_closes_its_output_is_not_killed(forge, nix, arm):
    python = forge.pins.forge.python
    flake = Flake.pinned(forge, nix, host_target(), python)
    expression = f"""
        with import {flake.source}/nix/providers/pinned {{
          system = builtins.currentSystem;
          seed = builtins.storePath {flake.nixpkgs};
        }};
        (toolchainFor "aarch64-linux" "{python}").mkPackage {{
          pname = "quiet";
          version = "1";
          script = "bash -c 'exec >&- 2>&-; sleep 1; echo done > $out'";
        }}
    """
    (output,) = nix.run("nix-build", "--no-out-link", "--expr", expression)
    assert nix.on_disk(output).read_text() == "done\n"


def test_the_arm_closure_has_every_library_but_the_driver_and_no_tool(arm):
    assert {path.partition("-")[2] for path in arm.closure} == {arm.path.partition("-")[2], "runtime-linux-aarch64"}
    for name, binary in binaries(arm.site).items():
        libraries = {path.name for folder in binary.rpaths for path in arm.nix.on_disk(folder).iterdir()}
        assert set(binary.needs) - libraries <= {"libcuda.so.1"}, name


def test_builds_see_nothing_of_the_host(arm, tmp_path):
    (derivation,) = arm.nix.run("nix-store", "--query", "--deriver", arm.path)
    (bash,) = arm.nix.run("nix-store", "--query", "--binding", "builder", derivation)
    probe = (
        '{ bash, script }: derivation { name = "probe"; system = builtins.currentSystem; '
        'builder = builtins.storePath bash; args = [ "-c" script ]; }'
    )
    script = f"echo /* >$out # {tmp_path}"
    options = ["--argstr", "bash", bash, "--argstr", "script", script, "--no-out-link"]
    (listing,) = arm.nix.run("nix-build", "--expr", probe, *options)
    seen = set(arm.nix.on_disk(listing).read_text().split())
    assert "/nix" in seen and not seen & {"/usr", "/lib", "/sbin"}


def test_nix_and_conda_hold_the_same_python_files(arm, installed_python):
    def python_files(site):
        return {path.relative_to(site): path.read_bytes() for path in (site / "triton").rglob("*.py")}

    ours = python_files(arm.site)
    assert Path("triton/_forge/record.py") in ours
    assert ours == python_files(next(installed_python.parents[1].glob("lib/python3.*/site-packages")))


def test_the_smoke_tests_pass_from_the_closure_alone(native_smoke, run_alone):
    assert " 0 failed, 0 skipped" in run_alone(native_smoke, f"{native_smoke.path}/bin/triton-smoke")


def test_a_kernel_launches_as_on_nixos(native_smoke, run_alone, tmp_path):
    driver = ["--ro-bind", stub_driver.build(tmp_path).parent, "/run/opengl-driver/lib"]
    more = [*driver, "--ro-bind", SCRIPTS, "/scripts", *search_path(native_smoke)]
    seen = json.loads(run_alone(native_smoke, native_smoke.python, "/scripts/launch.py", more=more))
    assert seen["launches"] == 1
    assert {Path(program[0]).name for program in seen["programs"]} <= {"ptxas", "ptxas-blackwell"}


def test_the_link_of_a_build_in_another_store_is_replaced(arm, tmp_path):
    link = tmp_path / "result"
    link.symlink_to(f"/another/store{arm.path}")
    assert main(["nix-build", "--out-link", str(link)]) == 0
    assert link.resolve() == arm.link.resolve()


def test_an_unknown_attribute_is_told_the_choices(nix, tmp_path, capsys):
    assert main(["nix-build", "triton-arm", "--out-link", str(tmp_path / "result")]) == 1
    assert "fix: choose triton, triton-aarch64" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_portable_core_and_the_apple_backend_write_msl_from_their_closures(
    build, native_smoke, run_alone, tmp_path
):
    portable, apple = build("triton-portable"), build("triton-apple")
    assert (portable.closure, binaries(portable.site)) == ([portable.path], {})
    (tmp_path / "fill.py").write_text(
        "import triton, triton.language as tl\n"
        "from triton.backends.compiler import GPUTarget\n"
        "@triton.jit\n"
        "def fill(x): tl.store(x + tl.arange(0, 64), 1.0)\n"
        "source = triton.compiler.ASTSource(fill, {'x': '*fp32'})\n"
        "print(triton.compile(source, GPUTarget('metal', 'apple-m4', 32)).asm['msl'])\n"
    )
    more = ["--ro-bind", tmp_path, "/scripts", "--ro-bind", portable.site.resolve(), "/triton"]
    more += ["--ro-bind", apple.site.resolve(), "/apple", "--setenv", "PYTHONPATH", "/triton:/apple"]
    assert "kernel void" in run_alone(native_smoke, native_smoke.python, "/scripts/fill.py", more=more)


def test_the_apple_backend_has_its_command_and_its_entry_points(build, run_alone):
    apple = build("triton-apple")
    assert "usage: triton-mps" in run_alone(apple, f"{apple.path}/bin/triton-mps", "--help")
    assert "[torch.backends]" in next(apple.site.glob("*.dist-info/entry_points.txt")).read_text()


@pytest.mark.slow
@pytest.mark.parametrize("line", ["3.7", "3.9"])
def test_another_line_launches_a_kernel_with_the_newest_python(forge, build, run_alone, tmp_path, line):
    pins = forge.pins.for_line(line)
    built = build("triton-smoke", "--triton", line, "--python", pins.forge.pythons[-1])
    assert any(path.endswith(f"-triton-{pins.triton.version}") for path in built.closure)
    driver = ["--ro-bind", stub_driver.build(tmp_path).parent, "/run/opengl-driver/lib"]
    more = [*driver, "--ro-bind", SCRIPTS, "/scripts", *search_path(built)]
    assert json.loads(run_alone(built, built.python, "/scripts/launch.py", more=more))["launches"] == 1


@pytest.mark.slow
def test_a_second_build_gives_the_same_bytes(build, arm):
    assert build("--rebuild").path == arm.path


@pytest.mark.slow
def test_the_arm_smoke_tests_pass_from_the_closure_alone(tool_env, build, run_alone):
    built, qemu, more = build("triton-smoke-aarch64", "--triton", LINE), [], []
    assert build("--triton", LINE).path in built.closure
    if host_target() != ARM:  # qemu needs its own libraries, which an Arm program cannot load
        prefix = tool_env(f"qemu-{ARM.name}")
        qemu = [prefix / f"bin/qemu-execve-{ARM.machine}"]
        more = [*c_runtime_mounts(), "--ro-bind", prefix, prefix, "--setenv", "QEMU_EXECVE", qemu[0]]
    output = run_alone(built, *qemu, built.python, f"{built.path}/bin/triton-smoke", more=more)
    assert " 0 failed, 0 skipped" in output


@pytest.mark.slow
def test_the_extras_load_from_their_closure(build, native_smoke, run_alone):
    full = build("triton.full")
    more = ["--ro-bind", full.nix.on_disk(full.path), full.path]
    more += ["--setenv", "PYTHONPATH", f"{full.path}/{full.site.relative_to(full.link)}"]
    code = (
        "import ctypes, subprocess, triton.profiler; from triton import knobs\n"
        "ctypes.CDLL(knobs.proton.cupti_lib_dir + '/libcupti.so')\n"
        "for tool in (knobs.nvidia.cuobjdump, knobs.nvidia.nvdisasm): subprocess.check_call([tool.path, '--version'])"
    )
    assert run_alone(native_smoke, native_smoke.python, "-c", code, more=more).count("NVIDIA (R)") == 2


@pytest.mark.slow
@pytest.mark.parametrize("which", [0, -1], ids=["oldest", "newest"])
def test_the_flakes_check_passes_with_another_python(forge, build, which):
    python = forge.pins.forge.pythons[which]
    assert f"-python{python}-triton-smoke-check-" in build("triton-smoke.tests.smoke", "--python", python).path


@pytest.mark.slow
def test_a_user_with_no_store_and_no_network_gets_the_same_package(forge, arm, checkout, bwrap, tmp_path):
    """The checkout has spaces in its path, and a dist/ and a .pixi/ that must stay out of the store."""
    for name in ("dist", ".pixi"):
        (checkout.root / name).mkdir()
        (checkout.root / name / "stay-out").touch()
    home = "/home/some one"
    words = [bwrap, "--unshare-user", "--unshare-net", "--uid", USER, "--gid", USER, "--cap-drop", "ALL"]
    words += ["--dev-bind", "/", "/", "--tmpfs", "/nix", "--remount-ro", "/nix", "--tmpfs", "/home"]
    words += ["--bind", tmp_path, home, "--bind", forge.store, f"{home}/.cache/triton-forge/store"]
    words += ["--chdir", checkout.root, sys.executable, "-m", "triton_forge", "nix-build", "--project", "."]
    variables = {"PATH": os.environ["PATH"], "HOME": home}
    done = subprocess.run(list(map(str, words)), env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    store = tmp_path / ".cache/triton-forge/nix/nix/store"
    assert (checkout.root / "result").readlink() == Path(f"{home}/.cache/triton-forge/nix{arm.path}")
    assert [path.read_bytes() for path in store.glob(f"{Path(arm.path).name}/*/*/*/triton-*/RECORD")] == [
        path.read_bytes() for path in arm.site.glob("triton-*/RECORD")
    ]
    assert not list(store.glob("*/*/stay-out"))
