"""Roundings are left out only where the kernel allows it, and the quick functions keep their contracts."""

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice

from tests.apple.kernels.launching import integers, launch

NEARLY_ONE, LOST_BIT = 1 + 2.0**-12, 2.0**-24  # its square is 1 + 2**-11, and a bit that float32 has no room for


@triton.jit
def ptx(INSTRUCTION: tl.constexpr, a, b):
    return tl.inline_asm_elementwise(INSTRUCTION, "=f,f,f", [a, b], tl.float32, is_pure=True, pack=1)


@triton.jit
def cancels(x, out, FORM: tl.constexpr):
    a, rounded = tl.load(x), tl.load(x + 1)
    if FORM == "sum":
        rest = -rounded + a * a
    elif FORM == "product first":
        rest = a * a - rounded
    elif FORM == "product last":
        rest = -(rounded - a * a)
    elif FORM == "used twice":
        tl.store(out + 1, a * a)
        rest = a * a - rounded
    elif FORM == "mul_rn":
        rest = libdevice.mul_rn(a, a) - rounded
    elif FORM == "sub_rn":
        rest = libdevice.sub_rn(a * a, rounded)
    elif FORM == "mul.rn":
        rest = ptx("mul.rn.f32 $0, $1, $2;", a, a) - rounded
    else:
        rest = ptx("sub.rn.f32 $0, $1, $2;", a * a, rounded)
    tl.store(out, rest)


def rest(form, **options):
    launch(cancels, np.array([NEARLY_ONE, 1 + 2.0**-11], np.float32), out := np.empty(2, np.float32), form, **options)
    return out[0]


@pytest.mark.parametrize("form", ["sum", "product first", "product last"])
def test_a_product_fuses_with_a_sum_unless_that_is_turned_off(form):
    assert rest(form) == LOST_BIT
    assert rest(form, enable_fp_fusion=False) == rest(form, plain=True) == 0


@pytest.mark.parametrize("form", ["used twice", "mul_rn", "sub_rn", "mul.rn", "sub.rn"])
def test_a_rounding_that_the_kernel_asks_for_or_can_see_is_kept(form):
    assert rest(form) == 0


@triton.jit
def narrow_sum(x, out):
    values = tl.load(x + tl.arange(0, 1024))
    tl.store(out, tl.sum(tl.where(values > 0, values * values, 0.0)))


def test_a_sum_of_halves_is_rounded_once():
    x, out = np.random.default_rng(0).normal(size=1024).astype(np.float16), np.empty(1, np.float16)
    assert "simd_sum" in launch(narrow_sum, x, out).asm["msl"]
    assert out[0] == np.float16((x[x > 0].astype(np.float64) ** 2).sum())
    assert "simd_sum" not in launch(narrow_sum, x, out, enable_fp_fusion=False).asm["msl"]


@triton.jit
def adds_a_dot(x, out):
    at = tl.arange(0, 256).reshape(16, 16)
    matrix = tl.load(x + at)
    tl.store(out + at, tl.dot(matrix, matrix) + tl.load(x + 256 + at))


def test_what_is_added_to_a_dot_is_what_its_sums_start_from():
    x, out = integers(2, 16, 16, dtype=np.float32), np.empty((16, 16), np.float32)
    assert "thread_elements()[0] = 0.0f" not in launch(adds_a_dot, x, out).asm["msl"]
    np.testing.assert_array_equal(out, x[0] @ x[0] + x[1])


@triton.jit
def applies(x, out, FUNCTION: tl.constexpr):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    values = tl.load(x + at)
    if FUNCTION == "sqrt":
        values = tl.sqrt(values)
    elif FUNCTION == "rsqrt":
        values = tl.rsqrt(values)
    elif FUNCTION == "tanh":
        values = libdevice.tanh(values)
    elif FUNCTION == "log":
        values = libdevice.fast_logf(values)
    else:
        values = libdevice.fast_log10f(values)
    tl.store(out + at, values)


@pytest.mark.parametrize("name", ["sqrt", "rsqrt", "tanh", "log", "log10"])
def test_a_quick_function_is_within_two_units_of_the_last_place(name):
    sizes = np.concatenate([np.geomspace(1e-37, 1e38, 4096), np.linspace(0, 10, 4094), [np.inf, np.nan]])
    x = np.concatenate([sizes, -sizes]).astype(np.float32)
    msl = launch(applies, x, out := np.empty_like(x), name, grid=(16,)).asm["msl"]
    with np.errstate(all="ignore"):
        exact = 1 / np.sqrt(x.astype(np.float64)) if name == "rsqrt" else getattr(np, name)(x.astype(np.float64))
    np.testing.assert_array_max_ulp(out[~np.isnan(exact)], exact[~np.isnan(exact)].astype(np.float32), 2)
    assert np.isnan(out[np.isnan(exact)]).all() and (np.signbit(out) == np.signbit(exact))[exact == 0].all()
    assert f"precise::{name}" not in msl


@triton.jit(do_not_specialize=["start"])
def marks(labels, out, start):
    at = tl.arange(0, 512)
    columns, label = start + at, tl.load(labels + tl.program_id(0))
    marked = (columns == label) + 2 * (label != columns) + 4 * (at == label.to(tl.int32))
    tl.store(out + tl.program_id(0) * 512 + at, marked)


@pytest.mark.parametrize("start", [0, -100, 2**31 - 7])
def test_an_index_equals_a_label_of_64_bits_only_if_all_of_them_match(start):
    labels = np.array([5, 511, -3, 2**32 + 5, 2**31, -(2**31), 2**31 - 1, -(2**32) - 3])
    launch(marks, labels, out := np.empty((8, 512), np.int32), start, grid=(8,))
    at, labels = np.arange(512), labels[:, None]
    equal = (start + at).astype(np.int32) == labels
    np.testing.assert_array_equal(out, equal + 2 * ~equal + 4 * (at == labels.astype(np.int32)))


@triton.jit
def first_largest(left, left_mark, right, right_mark):
    return tl.where(left >= right, left, right), tl.where(left >= right, left_mark, right_mark)


@triton.jit
def finds_the_largest(x, out, ONLY_ARGMAX: tl.constexpr):
    at = tl.arange(0, 2048)
    values = tl.load(x + at)
    tl.store(out, tl.argmax(values, 0) if ONLY_ARGMAX else tl.reduce((values, at), 0, first_largest)[1])


@pytest.mark.parametrize("only_argmax", [True, False])
def test_only_a_choice_that_depends_on_the_order_has_its_tile_put_in_order(only_argmax):
    x, out = np.zeros(2048, np.float32), np.empty(1, np.int32)
    x[[300, 513, 1024]] = 1
    compiled = launch(finds_the_largest, x, out, only_argmax)
    assert out[0] == 300 and (compiled.metadata.shader["threadgroup_bytes"] < 1024) == only_argmax
