"""The portable origin's step, on a small wheel that is laid out as upstream's."""

import subprocess
import sys
import zipfile

import pytest

from triton_forge.steps import portable
from triton_forge.steps.errors import ForgeError

FRONT_END = ["triton/__init__.py", "triton/backends/compiler.py", "triton/language/extra/cuda/libdevice.py"]
NATIVE = [
    "triton/FileCheck",
    "triton/_C/libproton.so",
    "triton/_C/libtriton.so",
    "triton/backends/amd/driver.py",
    "triton/backends/nvidia/compiler.py",
    "triton/backends/nvidia/lib/libdevice.10.bc",
]


def upstream(directory, version="3.8.0", tag="cp312-cp312-manylinux_2_28_x86_64"):
    path = directory / f"triton-{version}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name in FRONT_END:
            wheel.writestr(name, f"# {name}\n")
        for name in NATIVE:
            wheel.writestr(name, f"\x7fELF {tag}")
        for name, text in {"METADATA": "Name: triton", "WHEEL": tag, "RECORD": tag, "entry_points.txt": ""}.items():
            wheel.writestr(f"triton-{version}.dist-info/{name}", text)
    return path


def test_the_raw_wheel_has_the_front_end_and_the_core_and_nothing_native(project, tmp_path):
    command = [sys.executable, "-m", "triton_forge.steps.portable", upstream(tmp_path), "--out", tmp_path / "raw out"]
    subprocess.run([*command, "--core", project / "src/triton_core", "--python=3.10", "--platform=mac"], check=True)
    with zipfile.ZipFile(tmp_path / "raw out/triton-3.8.0-cp310-none-mac.whl") as wheel:
        contents = {name: wheel.read(name).decode() for name in wheel.namelist()}
    assert all(contents[name] == f"# {name}\n" for name in FRONT_END)
    assert set(contents) & set(NATIVE) == {portable.DIGEST_FILE}
    assert not any("\x7fELF" in text or "manylinux" in text for text in contents.values())
    assert "PORTABLE = True" in contents["triton/_C/libtriton/__init__.py"]
    assert not any(name.endswith((".pyc", "entry_points.txt")) for name in contents)


def test_any_wheel_of_a_release_gives_the_same_bytes(project, tmp_path):
    first, second = (
        portable.build(upstream(tmp_path, tag=tag), project / "src/triton_core", "cp312-none-mac", tmp_path / tag)
        for tag in ("cp310-cp310-linux_x86_64", "cp314-cp314-linux_aarch64")
    )
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize("version", ["3.7.1", "3.80.0", "4.0.0"])
def test_a_line_that_the_core_was_not_compared_on_is_refused(project, tmp_path, version):
    with pytest.raises(ForgeError, match=r"supports Triton 3\.8 and 3\.9"):
        portable.build(upstream(tmp_path, version), project / "src/triton_core", "cp312-none-mac", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_core_serves_the_lines_that_the_pins_offer_on_a_mac(forge):
    assert tuple(pins.line for pins in forge.pins.every_line() if pins.triton.apple) == portable.LINES
