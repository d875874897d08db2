"""Masked loads with no `other`, and warnings about NVIDIA's GPUs."""

import contextvars

import pytest
import torch
import triton
import triton.language as tl

from tests.apple.checker.found import findings_of, kinds, line_at


@triton.jit
def combine(x, weights, out, n, HOW: tl.constexpr):
    at = tl.arange(0, 32)
    values = tl.load(x + at, at < n)
    harmless = tl.load(weights + at, at < n)
    if HOW == "sum":
        result = tl.sum(values)
    elif HOW == "max":
        result = tl.max(values)
    elif HOW == "min":
        result = tl.min(values)
    elif HOW == "times zero":
        result = tl.sum(values * (at < n).to(values.dtype))
    else:
        result = tl.sum(tl.where(n > at, values, 0))
    tl.atomic_add(out + 2, result.to(tl.float32) + tl.sum(tl.where(n > at, harmless, 0)))


@pytest.mark.parametrize(
    ("how", "dtype"),
    [
        ("sum", torch.float32),
        ("max", torch.float16),
        ("min", torch.bfloat16),
        ("times zero", torch.float32),
        ("sum", torch.int32),
    ],
)
def test_an_undefined_element_that_reaches_memory_is_traced_from_load_to_store(how, dtype):
    x, weights, out, expected = torch.ones(31, dtype=dtype), torch.ones(31), torch.ones(4), torch.ones(4)
    (finding,) = findings_of(combine, (1,), x, weights, out, 31, how)
    assert (finding.kind, finding.argument, finding.index, finding.program) == ("undefined", "x", 2, (0, 0, 0))
    assert line_at(finding.location).startswith("values =") and line_at(finding.other_location).startswith("tl.atomic")
    assert "element [31] of the tile" in finding.what and "out[2]" in finding.what
    combine[(1,)](x, weights, expected, 31, how)
    assert torch.equal(out, expected), "the launches with poison must leave no trace"


@pytest.mark.parametrize(("n", "how"), [(32, "sum"), (20, "masked again")])
def test_one_that_does_not_is_no_finding(n, how):
    assert findings_of(combine, (1,), torch.ones(n), torch.ones(n), torch.zeros(4), n, how) == []


@triton.jit
def prints(x, out):
    tl.device_print("once")
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, 4), tl.arange(0, 4) < 3)))


def test_the_launches_with_poison_print_nothing(capsys):
    assert kinds(findings_of(prints, (1,), torch.ones(3), torch.ones(1))) == ["undefined"]
    assert capsys.readouterr().out.count("once") == 1


@triton.jit
def square(x, DEPTH: tl.constexpr):
    tile = tl.load(x + tl.arange(0, 16)[:, None] * DEPTH + tl.arange(0, DEPTH)[None, :])
    tl.store(x, tl.sum(tl.dot(tile, tile.T)))


@pytest.mark.parametrize(("dtype", "shortest"), [(torch.float32, 8), (torch.float16, 16), (torch.int8, 32)])
def test_a_dot_is_warned_of_exactly_where_nvidias_backend_refuses_it(dtype, shortest):
    x = torch.zeros(16 * shortest, dtype=dtype)
    assert [kinds(findings_of(square, (1,), x, depth)) for depth in (shortest // 2, shortest)] == [["nvidia"], []]
    signature = {"x": triton.runtime.jit.mangle_type(x), "DEPTH": "constexpr"}
    cuda = triton.backends.compiler.GPUTarget("cuda", 80, 32)
    triton.compile(triton.compiler.ASTSource(square, signature, {"DEPTH": shortest}), cuda)
    with pytest.raises(triton.CompilationError, match=f"K >= {shortest}"):
        triton.compile(triton.compiler.ASTSource(square, signature, {"DEPTH": shortest // 2}), cuda)


@triton.jit
def described(x):
    tl.make_tensor_descriptor(x, [32], [1], [32]).store(
        [0], tl.zeros((32,), tl.float32).to(tl.float8e4b8).to(tl.float32)
    )


def test_amds_floats_and_a_missing_allocator_are_warned_of():
    def fixes():
        return sorted(finding.fix.split()[1] for finding in findings_of(described, (1,), torch.ones(32)))

    assert fixes() == ["tl.float8e4nv", "triton.set_allocator"]
    context = contextvars.copy_context()
    context.run(triton.set_allocator, lambda *_: None)
    assert context.run(fixes) == ["tl.float8e4nv"]
