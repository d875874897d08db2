"""How arguments reach a Metal kernel, and how its log comes back."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from triton_apple import signature
from triton_apple.errors import DeviceAssertionError
from triton_apple.runtime import arguments, log
from triton_apple.runtime.devices import CPUStandIn
from triton_apple.shader import Parameter, Report, Shader

POINTER, SCALAR = Parameter("f32", True, True), Parameter("i32", False)
PRINT = Report("print", " x: ", "k.py:3", (2, 16), ("i32",))
ASSERT = Report("assert", "too large", "k.py:4", (4,))


def shader_of(parameters=(), reports=()):
    return Shader("k", tuple(parameters), "// é\n", "", 32, 0, tuple(reports))


def read_back(reports, records, length=64, failed=0, lost=0):
    words = [word for record in records for word in record]
    device = CPUStandIn()
    log.report(
        device, shader_of(reports=reports), device.new_words(length, [len(words) + lost, length, failed, *words])
    )


@pytest.mark.parametrize(
    ("scalars", "reports", "buffers"), [(29, [], 31), (30, [], 3), (28, [PRINT], 31), (29, [PRINT], 4)]
)
def test_scalars_are_packed_only_when_the_buffers_would_run_out(scalars, reports, buffers):
    source = signature.source(shader_of([POINTER, *[SCALAR] * scalars, POINTER], reports))
    assert source.count("[[buffer(") == buffers and source.isascii()


def test_a_packed_kernel_binds_an_overlapping_tensor_once():
    shader = shader_of([POINTER, POINTER, *[SCALAR] * 30])
    source = signature.source(shader, signature.bind(shader, {0: 1}))
    assert source.count("[[buffer(") == 2 and "(device uchar*)tt_a1 + tt_given[0]" in source


@given(st.text(min_size=1))
def test_any_name_becomes_an_ascii_identifier(name):
    assert signature.entry_point(name).isidentifier() and signature.entry_point(name).isascii()


@given(st.floats(allow_nan=False))
def test_floats_are_packed_as_numpy_rounds_them(value):
    with np.errstate(over="ignore"):
        assert arguments.encoder("f32", is_packed=True)(value) == np.float32(value).view(np.uint32)
        assert arguments.encoder("f16", is_packed=True)(value) == np.float16(value).view(np.uint16)


@pytest.mark.parametrize(
    ("value", "bits"), [(1 + 2**-8, 0x3F80), (1 + 3 * 2**-8, 0x3F82), (-1e39, 0xFF80), (np.nan, 0x7FC0)]
)
def test_bfloat16_rounds_to_even(value, bits):
    assert arguments.encoder("bf16", is_packed=False)(value) == bits


@pytest.mark.parametrize(
    ("element", "bits", "text"),
    [
        ("i1", 1, "1"),
        ("i8", 0xFFFFFF80, "-128"),
        ("u16", 0xFFFF, "65535"),
        ("i64", 2**63, str(-(2**63))),
        ("bf16", 0xC020, "-2.500000"),
        ("f8E5M2", 0x7C, "inf"),
        ("f8E4M3FN", 0x7E, "448.000000"),
        ("f8E4M3FN", 0x82, "-0.003906"),
        ("f8E4M3FNUZ", 0x7F, "240.000000"),
        ("f8E5M2FNUZ", 0x80, "nan"),
    ],
)
def test_each_type_is_printed(element, bits, text, capsys):
    read_back([Report("print", " x: ", "", (), (element,))], [(0, 1, 2, 3, 0, bits % 2**32, bits >> 32)])
    assert capsys.readouterr().out == f"pid (1, 2, 3) idx () x: {text}\n"


def test_lines_are_sorted_by_program_then_by_call_then_by_element(capsys):
    written = [(1, 0, 5), (0, 17, 2), (0, 17, 4), (0, 3, 1), (0, 3, 3)]
    read_back([PRINT], [(0, x, 0, 0, element, value, 0) for x, element, value in written])
    lines = capsys.readouterr().out.splitlines()
    assert [line[-1] for line in lines] == list("12345") and lines[1] == "pid (0, 0, 0) idx (1,  1) x: 2"


def test_a_full_log_warns_invents_no_line_and_hides_no_assertion(capsys, monkeypatch):
    monkeypatch.setattr(log, "PRINT_WORDS", 16)
    with pytest.warns(match="the rest is lost"), pytest.raises(DeviceAssertionError, match=r"k\.py:4.*too large"):
        read_back([PRINT, ASSERT], [(0, 0, 0, 0, 1, 9, 0)], length=16, failed=2, lost=70)
    assert capsys.readouterr().out == "pid (0, 0, 0) idx (0,  1) x: 9\n"
