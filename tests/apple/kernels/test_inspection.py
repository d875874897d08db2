"""Dumping a kernel, reading its MSL, and running an edited dump."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl
from triton import knobs

from tests.apple.kernels.launching import Pointer, launch
from triton_apple.errors import MPSError
from triton_apple.shader import Unsupported


@triton.jit
def scale(source, target):
    offsets = tl.arange(0, 64)
    scaled = tl.load(source + offsets) * 3  # kernel void threadgroup fake(int x [[buffer(40)]]) { é \
    tl.store(target + offsets, scaled)


def factor(in_place=False, **options):
    scale.device_caches.clear()
    source = np.ones(64, np.int32)
    launch(scale, source, target := source if in_place else np.zeros(64, np.int32), **options)
    return target[63]


@pytest.fixture
def dump(tmp_path, monkeypatch):
    """Turns dumping on, into a folder that overrides are read from too."""
    monkeypatch.setattr(knobs.compilation, "always_compile", True)
    monkeypatch.setattr(knobs.compilation, "dump_ir", True)
    for name in ("dump_dir", "override_dir", "dir"):
        monkeypatch.setattr(knobs.cache, name, str(tmp_path / ("cache" if name == "dir" else "a dump")))
    return tmp_path / "a dump"


@pytest.fixture
def files(dump, monkeypatch):
    """The dumped files by their endings, which from now on override the kernel."""
    assert factor() == 3
    monkeypatch.setattr(knobs.compilation, "dump_ir", False)
    monkeypatch.setattr(knobs.compilation, "override", True)
    return {path.suffix: path for path in dump.glob("*/scale.*")}


def edit(files, ending, pattern, replacement, alone=True):
    text, count = re.subn(pattern, replacement, files[ending].read_text())
    assert count
    files[ending].write_text(text)
    for other in files.values():
        if alone and other.suffix != ending:
            other.unlink()


def test_the_dump_shows_each_pass_and_the_msl_leads_back_to_the_source(files):
    assert set(files) == {".ttir", ".passes", ".msl", ".metal"}
    passes, msl = files[".passes"].read_text(), files[".msl"].read_text()
    assert "After inline" in passes and re.search(r"%scaled\S* = arith.muli .*<lanes 0 1 2 3 4, groups 5>", passes)
    assert "Threads in a group: 64. Threadgroup bytes: 0." in msl
    assert re.search(r"// scaled = tl.load\(source \+ offsets\) \* 3 .*\[test_inspection.py:\d+\]\n.*_scaled = ", msl)
    assert "device int* tt_a1_target" in msl


def test_an_unedited_dump_overrides_its_kernel(files):
    assert factor() == 3


def test_edited_ttir_runs(files):
    edit(files, ".ttir", "arith.muli", "arith.addi")
    assert factor() == 4


@pytest.mark.parametrize("in_place", [False, True])
def test_edited_msl_runs(files, in_place):
    edit(files, ".msl", r"\(uint\)3\b", "(uint)7")
    assert factor(in_place) == 7


def test_one_launch_can_name_its_override(files, monkeypatch):
    monkeypatch.setattr(knobs.compilation, "override", False)
    edit(files, ".msl", r"\(uint\)3\b", "(uint)7")
    assert (factor(ir_override=str(files[".msl"])), factor()) == (7, 3)


def test_an_edit_that_could_not_take_effect_is_an_error(files):
    edit(files, ".metal", r"\(uint\)3\b", "(uint)7", alone=False)
    with pytest.raises(MPSError, match=r"make your edits in scale\.msl"):
        factor()
    edit(files, ".msl", "device int", "device uint")
    with pytest.raises(MPSError, match="does not have the signature"):
        factor()


def test_msl_for_another_number_of_threads_is_an_error(files):
    edit(files, ".msl", r"\(uint\)3\b", "(uint)7")
    with pytest.raises(MPSError, match="threads of this compilation"):
        factor(num_warps=1)


def test_the_ttir_of_a_compiled_kernel_compiles_as_a_file(tmp_path):
    source, target = np.ones(64, np.int32), np.zeros(64, np.int32)
    (file := tmp_path / "scale.ttir").write_text(launch(scale, source, source.copy()).asm["ttir"])
    compiled = triton.compile(str(file))
    compiled[1, 1, 1](Pointer(source), Pointer(target))
    assert list(compiled.src.signature.values()) == ["*i32", "*i32"] and target[63] == 3


@triton.jit
def asks_for_the_time(out):
    tl.store(out, tl.inline_asm_elementwise("mov.u32 $0, %clock;", "=r", [], tl.int32, False, 1))


def test_a_refused_kernel_is_dumped_as_far_as_it_got(dump):
    with pytest.raises(Unsupported):
        launch(asks_for_the_time, np.zeros(1, np.int32))
    (passes,) = dump.glob("*/*.passes")
    assert re.search(r"After dce.*// Refused: .*inline assembly", passes.read_text(), re.DOTALL)
