"""The finish step on a real arm64 Mach-O module, cross-built here, with conda-forge's build of cctools."""

import json
import os
import subprocess
import sys
import sysconfig
import tarfile
import zipfile

import lief
import pytest

from triton_forge.check.audit import audit
from triton_forge.steps import archives, files
from triton_forge.steps.compile import llvm
from triton_forge.steps.compile.apple import Mac
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import TARGETS

MAC = TARGETS["osx-arm64"]
MODULE = """
extern void *PyModule_Create2(void *, int);
static int hidden_helper(int n) { return n + 1013; }
void *PyInit_libtriton(void) { return PyModule_Create2(0, hidden_helper(0)); }
"""
PLUGIN = """
extern void *PyInit_libtriton(void);
void *plugin(void) { return PyInit_libtriton(); }
"""


@pytest.fixture
def link(tool_env, tmp_path):
    zig = tool_env("test-tools") / "bin/zig"
    caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(tmp_path / "zig"))

    def run(name, source, macos, *libraries):
        (tmp_path / "module.c").write_text(source)
        for words in (
            ["clang", f"--target=arm64-apple-macos{macos}", "-g", "-fPIC", "-c", "module.c"],
            [
                *("build-lib", "-dynamic", "-target", f"aarch64-macos.{macos}", "module.o", *libraries),
                *("-fallow-shlib-undefined", "-fno-compiler-rt", "-fno-ubsan-rt", "-headerpad_max_install_names"),
                *(f"-femit-bin={name}", "-rpath", "/forge/work/host/lib", "-install_name", f"@rpath/{name}"),
            ],
        ):
            subprocess.run([zig, *words], cwd=tmp_path, env=os.environ | caches, check=True)
        return tmp_path / name

    return run


@pytest.fixture
def macos(forge):
    return forge.pins.metal.native_macos


@pytest.fixture
def finish(forge, tool_env, link, macos, tmp_path):
    def run(package, built_for):
        module = link("libtriton.dylib", MODULE, built_for)
        abi = "cp" + sysconfig.get_config_var("py_version_nodot")
        raw = tmp_path / f"triton-3.8.0-{abi}-{abi}-macosx_{macos.replace('.', '_')}_arm64.whl"
        with zipfile.ZipFile(raw, "w") as wheel:
            wheel.write(module, "triton/_C/libtriton.dylib")
            if package == "triton-dev":
                wheel.write(link("libPlugin.dylib", PLUGIN, built_for, module), "triton/plugins/libPlugin.dylib")
            wheel.writestr("triton/__init__.py", "")
            wheel.writestr("triton-3.8.0.dist-info/METADATA", "Name: triton\nVersion: 3.8.0\n")
        files.write_text(tmp_path / "project/overlay/triton/_forge/__init__.py", "")  # and no hooks, which need Triton
        (tmp_path / "project/licenses").symlink_to(forge.root / "licenses")
        command = [sys.executable, "-m", "triton_forge.steps.finish", package, raw, "--target", MAC.name]
        command += ["--project=project", "--build-number=1", f"--macos={macos}", "--wheels=out"]
        command += [f"--tool-prefix={MAC.triple}-", f"--component=llvm={forge.pins.llvm.commit}"]
        env = {"PATH": str(tool_env(f"cc-{MAC.name}") / "bin"), "PYTHONPATH": str(forge.root / "src")}
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


def test_a_module_comes_out_stripped_renamed_relocatable_and_signed(finish, forge, macos, tmp_path):
    done = finish("triton", macos)
    assert done.returncode == 0, done.stderr
    (wheel,) = (tmp_path / "out").iterdir()
    archives.unpack(wheel, tmp_path / "site")
    assert os.listdir(tmp_path / "site/triton/_C") == ["libtriton.so"]
    before, after = (lief.parse(tmp_path / name) for name in ("libtriton.dylib", "site/triton/_C/libtriton.so"))
    assert "_hidden_helper" in {symbol.name for symbol in before.symbols}
    assert "_hidden_helper" not in {symbol.name for symbol in after.symbols}
    assert "_PyInit_libtriton" in {symbol.name for symbol in after.exported_symbols}
    assert "_PyModule_Create2" in {symbol.name for symbol in after.imported_symbols}
    assert [rpath.path for rpath in after.rpaths] == ["@loader_path/../../../.."]
    assert audit([wheel], forge.pins) == []  # which checks each page against the signature
    assert json.loads((tmp_path / "site/triton/forge.json").read_text())["shim"] is None


def test_a_plugin_finds_the_renamed_module(finish, macos, tmp_path):
    done = finish("triton-dev", macos)
    assert done.returncode == 0, done.stderr
    archives.unpack(next((tmp_path / "out").iterdir()), tmp_path / "site")
    (path,) = (tmp_path / "site").rglob("libPlugin.dylib")
    plugin = lief.parse(path)
    assert "@rpath/libtriton.so" in [library.name for library in plugin.libraries]
    searched = [os.path.normpath(rpath.path.replace("@loader_path", str(path.parent))) for rpath in plugin.rpaths]
    assert str(tmp_path / "site/triton/_C") in searched


def test_a_module_for_a_later_macos_than_the_pin_is_refused(finish, macos, tmp_path):
    done = finish("triton", "15.2")
    assert done.returncode == 1
    assert f"needs macOS 15.2, and the pin is {macos}" in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_prebuilt_llvm_for_a_later_macos_is_refused_before_anything_compiles(link, macos, tmp_path):
    with tarfile.open(tmp_path / "llvm.tar", "w") as archive:
        for name in {*llvm.NEEDED} - {"bin/FileCheck"}:
            archive.addfile(tarfile.TarInfo(f"llvm/{name}"))
        archive.add(link("FileCheck", MODULE, "15.0"), "llvm/bin/FileCheck")  # as upstream's macos-15 runner builds it
    with pytest.raises(ForgeError, match=r"FileCheck needs macOS 15\.0, and the pin is 14\.0"):
        llvm.unpack_prebuilt(tmp_path / "llvm.tar", tmp_path / "out", tmp_path / "first", Mac("14.0"))
    assert not (tmp_path / "out").exists()
    llvm.unpack_prebuilt(tmp_path / "llvm.tar", tmp_path / "out", tmp_path / "second", Mac(macos))
