"""Inline PTX of one instruction means what it does on NVIDIA's GPUs, and any other is refused."""

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import cuda

from tests.apple.kernels.launching import launch
from triton_apple.shader import Unsupported


@triton.jit
def assembly(x, y, out, ASM: tl.constexpr, PACK: tl.constexpr):
    i = tl.arange(0, 64)
    given = [tl.load(x + i), tl.load(y + i)]
    tl.store(out + i, tl.inline_asm_elementwise(ASM, "=r,r,r", given, out.dtype.element_ty, True, PACK))


def run(text, dtype=np.float32, pack=1, held_as=None):
    x, y = np.linspace(0.1, 5, 128).astype(dtype).reshape(2, 64)
    out = np.empty_like(x)
    launch(assembly, *(each.view(held_as or dtype) for each in (x, y, out)), text, pack)
    return x.astype(float), y.astype(float), out


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("tanh.approx.f32 $0, $1;", lambda x, y: np.tanh(x)),
        ("ex2.approx.ftz.f32 $0, $2;", lambda x, y: 2**y),
        ("{\n  lg2.approx.f32 $0, $1; // a comment\n}", lambda x, y: np.log2(x)),
        ("rcp.approx.ftz.f32 $0, $1;", lambda x, y: 1 / x),
        ("sin.approx.f32 $0, $1;", lambda x, y: np.sin(x)),
        ("cos.approx.f32 $0, $1;", lambda x, y: np.cos(x)),
        ("rsqrt.approx.f32 $0, $1;", lambda x, y: x**-0.5),
        ("sqrt.rn.f32 $0,$1;", lambda x, y: x**0.5),
        ("div.full.f32 $0, $2, $1;", lambda x, y: y / x),
        ("fma.rn.f32 $0, $1, 0f40400000, -0.5;", lambda x, y: 3 * x - 0.5),
        ("mov.f32 $0, $2;", lambda x, y: y),
        ("cvt.rna.tf32.f32 $0, $1;", lambda x, y: np.ldexp(np.floor(np.frexp(x)[0] * 2048 + 0.5), np.frexp(x)[1] - 11)),
    ],
    ids=lambda value: value.strip("{\n ").split()[0] if isinstance(value, str) else "",
)
def test_an_instruction_gives_its_function(text, reference):
    x, y, out = run(text)
    np.testing.assert_allclose(out, reference(x, y), rtol=1e-6)


@pytest.mark.parametrize(
    ("kind", "dtype", "pack", "held_as"), [("f16x2", np.float16, 2, None), ("f32", np.float32, 1, np.int32)]
)
def test_the_instruction_says_how_a_register_is_read(kind, dtype, pack, held_as):
    x, _, out = run(f"tanh.approx.{kind} $0, $1;", dtype, pack, held_as)
    np.testing.assert_allclose(out, np.tanh(x), rtol=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "add.rz.f32 $0, $1, $2;",
        "add.sat.f32 $0, $1, $2;",
        "tanh.approx.f16x2 $0, $1;",
        "ex2.approx.f32 $0, $1; neg.f32 $0, $0;",
        "ex2.approx.f32 $1, $0;",
        "mov.u32 $0, %tid.x;",
        "exit;",
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(Unsupported, match="inline assembly"):
        run(text)


@triton.jit
def overlaps_launches(x):
    cuda.gdc_wait()
    tl.store(x, tl.load(x) + 1)
    cuda.gdc_launch_dependents()


def test_the_hints_that_let_launches_overlap_do_nothing():
    launch(overlaps_launches, x := np.ones(1, np.int32), launch_pdl=True)
    assert x[0] == 2
