"""Accesses outside a tensor. These checks also run on the simulated Mac, since this part works on the GPU."""

import itertools
import random

import pytest
import torch
import triton
import triton.language as tl

from tests.apple.checker.found import findings_of, kinds, line_at
from triton_apple.checking import CheckError, CheckWarning, checking, tensors
from triton_apple.errors import KernelFault, MPSError

DEVICE = triton.runtime.driver.active.get_active_torch_device()


def zeros(*shape, dtype=torch.float32):
    return torch.zeros(*shape, dtype=dtype, device=DEVICE)


@triton.jit
def touch(x, out, shift, WAY: tl.constexpr):
    at = tl.program_id(0) * 32 + tl.arange(0, 32)
    if WAY == "load":
        tl.store(out + at, tl.load(x + at + shift))
    elif WAY == "store":
        tl.store(x + at + shift, 1)
    elif WAY == "add":
        tl.atomic_add(x + at + shift, 1)
    else:
        tl.atomic_cas(x + at + shift, tl.zeros((32,), x.dtype.element_ty), tl.full((32,), 1, x.dtype.element_ty))


@pytest.mark.filterwarnings("ignore::triton_apple.errors.InOrderWarning")
@pytest.mark.parametrize(
    ("way", "dtype"),
    [
        ("load", torch.float32),
        ("store", torch.int8),
        ("add", torch.float16),
        ("add", torch.int64),
        ("swap", torch.int32),
    ],
)
def test_an_access_past_either_end_is_named_and_skipped(way, dtype):
    assert findings_of(touch, (2,), zeros(64, dtype=dtype), zeros(64), 0, way) == []
    for shift, indices, program in ((-1, [-1], 0), (1, [64], 1), (1 << 40, range(1 << 40, (1 << 40) + 32), 0)):
        x, out = zeros(64, dtype=dtype) + (way == "load"), zeros(64)
        (finding,) = findings_of(touch, (2,), x, out, shift, way)
        assert (finding.kind, finding.kernel, finding.argument) == ("bounds", "touch", "x") and finding.index in indices
        assert finding.program == (program, 0, 0) and "x + at + shift" in line_at(finding.location)
        assert (out if way == "load" else x).sum().item() == max(64 - abs(shift), 0)


def test_leaving_a_view_is_a_warning_and_is_carried_out():
    whole = zeros(70)
    first = "60" if DEVICE.type == "cpu" else "6."  # on a GPU, whichever thread comes first
    with pytest.warns(CheckWarning, match=rf"x\[{first}\], but x has the shape \(60,\)"), checking():
        touch[(2,)](whole[2:62], whole, 0, "store")
    assert whole.sum().item() == 64
    with checking(ignore=["view"]) as findings:
        touch[(2,)](whole[2:62], whole, -2, "store")
    assert findings == []


@triton.jit
def fill_rows(x, stride, WIDTH: tl.constexpr):
    tl.store(x + tl.arange(0, 4)[:, None] * stride + tl.arange(0, WIDTH)[None, :], 1.0)


def test_the_gaps_of_a_view_are_outside_it():
    assert findings_of(fill_rows, (1,), zeros(4, 16)[:, 3:11], 16, 8) == []
    (finding,) = findings_of(fill_rows, (1,), zeros(5, 16)[:, :7], 16, 8)
    assert (finding.kind, finding.index % 16) == ("view", 7) and ", 7] of the tile" in finding.what


def test_the_limits_of_a_view_hold_all_its_elements_and_as_a_rule_no_others():
    def inside(limits, at):
        if not 0 <= at < limits.span:
            return False
        for period, width in (limits[4:6], limits[6:8]):
            at = at % period if period else at
            if period and at >= width:
                return False
        return True

    choose = random.Random(0)
    for _ in range(500):
        view = torch.arange(360).view(3, 4, 5, 6)
        cut = choose.sample(range(4), choose.randint(0, 3))
        for axis in cut:
            view = view.narrow(axis, 1, choose.randint(0, view.shape[axis] - 1))
        overlaps = view.shape[3] > 2 and choose.random() < 0.2
        view = view.unfold(3, 2, 1) if overlaps else view.permute(choose.sample(range(4), 4))[None].expand(2, *[-1] * 4)
        limits = tensors.describe("x", view, 8).limits
        held = {at for at in range(360) if inside(limits, 8 * (at - view.storage_offset()))}
        own = set(view.flatten().tolist())
        assert own <= held and (own == held or len(cut) > 2 or overlaps)
        assert all(inside(limits, at) for at in range(0, limits.unbroken, 8))


@triton.jit
def either(a, b, pick_a, at):
    tl.store(tl.where(pick_a != 0, a, b) + at, 1.0)


def test_a_pointer_that_is_chosen_as_the_kernel_runs_may_be_in_either_tensor():
    for pick_a, at in itertools.product((0, 2), (3, 1 << 30)):
        a, b = zeros(4), zeros(4)
        findings = findings_of(either, (1,), a, b, pick_a, at)
        assert ["none of a, b" in each.what for each in findings] == [True] * (at > 3)
        assert (a if pick_a else b).sum().item() == (at == 3)


@triton.jit
def fill_through_a_descriptor(x, length):
    tl.make_tensor_descriptor(x, [length], [1], [32]).store([0], tl.full((32,), 1, tl.float32))


def test_a_descriptor_that_claims_too_much_is_found():
    found = [kinds(findings_of(fill_through_a_descriptor, (1,), zeros(20), length)) for length in (20, 24)]
    assert ["bounds" in each for each in found] == [False, True]


def test_errors_are_raised_together_and_each_only_once():
    with (
        pytest.raises(CheckError, match=r"error \[bounds\]: touch: program \(0, 0, 0\) stores to x") as raised,
        checking(),
    ):
        for way in ("store", "store", "load"):
            touch[(1,)](zeros(32), zeros(32), 2, way)
    assert len(raised.value.findings) == 2


def test_a_kind_that_does_not_exist_is_refused():
    with pytest.raises(MPSError, match="bounds, race"), checking(ignore=["races"]):
        pass


def test_checking_leaves_the_usual_kernel_as_it_was():
    x = zeros(32)
    with checking():
        compiled = touch[(1,)](x, x, 0, "add")
    assert touch[(1,)](x, x, 0, "add") is compiled and "checks" not in compiled.asm["msl"] and x.sum().item() == 64


@pytest.mark.parametrize(("way", "dtype"), [("store", torch.float32), ("add", torch.float16), ("add", torch.int64)])
@pytest.mark.parametrize("shift", [-2, 2, 4096])
def test_even_unchecked_the_stand_in_keeps_a_stray_store_out_of_pythons_memory(way, dtype, shift):
    with pytest.raises(KernelFault, match="triton-mps check"):
        touch[(1,)](zeros(32, dtype=dtype), zeros(0), shift, way)
