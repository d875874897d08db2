"""Control flow, order and pointers: where a lowering can go wrong without any arithmetic being wrong."""

import numpy as np
import pytest
import triton
import triton.language as tl

from tests.apple.kernels.launching import both_placements, integers, launch
from tools.judge.sources import define
from triton_apple.errors import DeviceAssertionError
from triton_apple.passes import structurize


@triton.jit
def maze(n):
    total = n
    if n % 2 == 0:
        if n % 3 == 0:
            return -1
        total += 100
    elif n % 5 == 0:
        return -2
    if n % 7 < 3:
        total *= 2
        if n % 4 == 1:
            return total + 1
    else:
        if n % 11 == 0:
            return -3
        total -= 5
    return total


@triton.jit
def through_the_maze(out):
    n = tl.program_id(0)
    if n == 17:
        return
    tl.store(out + n, maze(n))


@pytest.fixture(params=["nested", "flat"])
def either_form(request, monkeypatch):
    monkeypatch.setattr(triton.knobs.compilation, "always_compile", True)
    monkeypatch.setattr(structurize, "MOST_NESTED_BRANCHES", 32 if request.param == "nested" else 0)
    for kernel in (through_the_maze, stores_through_a_choice):
        kernel.device_caches.clear()


def test_returns_at_any_depth_go_where_python_goes(either_form):
    out = np.zeros(200, np.int32)
    launch(through_the_maze, out, grid=(200,))
    assert out.tolist() == [0 if n == 17 else maze.fn(n) for n in range(200)]


@triton.jit
def first_or_second(first, second, n):
    if n == 0:
        return tl.make_tensor_descriptor(first, [16], [1], [16]), tl.full((16,), 7, tl.int32)
    tile = tl.arange(0, 16) * n
    if n > 1:
        if n == 2:
            return tl.make_tensor_descriptor(first + 16, [16], [1], [16]), tile + 1
        tile -= 1
    return tl.make_tensor_descriptor(second + 16 * n, [16], [1], [16]), tile


@triton.jit
def stores_through_a_choice(first, second):
    descriptor, tile = first_or_second(first, second, tl.program_id(0))
    descriptor.store([0], tile)


def test_tiles_and_descriptors_may_be_returned_early(either_form):
    first, second, i = np.zeros((2, 16), np.int32), np.zeros((4, 16), np.int32), np.arange(16)
    launch(stores_through_a_choice, first, second, grid=(4,))
    np.testing.assert_array_equal([*first, *second], [0 * i + 7, 2 * i + 1, 0 * i, i, 0 * i, 3 * i - 1])


def test_a_thousand_early_returns_compile():
    lines = "".join(f"    if n == {j}:\n        return\n    tl.store(out + n, {j})\n" for j in range(1000))
    header = "import triton\nimport triton.language as tl\n@triton.jit\ndef exits(out):\n    n = tl.program_id(0)\n"
    launch(define(header + lines, "exits"), out := np.full(1002, -1, np.int32), grid=(1002,), num_warps=1)
    assert out.tolist() == [*range(-1, 1000), 999]


@triton.jit
def product_by_broadcasting(x, y, out):
    rows, i = tl.arange(0, 128)[:, None], tl.arange(0, 32)
    left, right = tl.load(x + rows * 32 + i[None, :]), tl.load(y + i[:, None] * 32 + i[None, :])
    tl.store(out + rows * 32 + i[None, :], tl.sum(left[:, :, None] * right[None, :, :], 1))


def test_a_reduction_across_all_the_groups_of_a_large_tile_fits_the_stack():
    x, y, out = integers(128, 32), integers(32, 32), np.empty((128, 32), np.int32)
    launch(product_by_broadcasting, x.astype(np.int64), y.astype(np.int64), out)
    np.testing.assert_array_equal(out, x @ y)


@triton.jit
def compose(scale, shift, later_scale, later_shift):
    return scale * later_scale, shift * later_scale + later_shift


@triton.jit
def affine_maps(
    scales, shifts, totals, steps, M: tl.constexpr, N: tl.constexpr, AXIS: tl.constexpr, BACK: tl.constexpr
):
    at = tl.arange(0, M)[:, None] * N + tl.arange(0, N)[None, :]
    maps = tl.load(scales + at), tl.load(shifts + at)
    tl.store(totals + tl.arange(0, M if AXIS else N), tl.reduce(maps, AXIS, compose)[1])
    tl.store(steps + at, tl.associative_scan(maps, AXIS, compose, reverse=BACK)[1])


@both_placements
@pytest.mark.parametrize(("shape", "axis", "back"), [((2, 4096), 1, False), ((64, 16), 0, True), ((8, 8), 1, True)])
def test_a_combine_function_that_does_not_commute_sees_elements_in_order(shape, axis, back, plain):
    scales, shifts = integers(2, *shape, low=1, high=1000, dtype=np.int64) | 1
    totals, steps = np.empty(shape[1 - axis], np.int64), np.empty(shape, np.int64)
    launch(affine_maps, scales, shifts, totals, steps, *shape, axis, back, plain=plain)

    def running(direction):
        rows, value = [], np.zeros_like(totals)
        for scale, shift in zip(*(np.moveaxis(each, axis, 0)[::direction] for each in (scales, shifts)), strict=True):
            rows.append(value := value * scale + shift)
        return np.stack(rows[::direction], axis)

    np.testing.assert_array_equal(totals, running(1).take(-1, axis))
    np.testing.assert_array_equal(steps, running(-1 if back else 1))


@triton.jit
def ping_pong(first, second, rounds):
    i = tl.arange(0, 512)
    source, target = first, second
    for _ in range(rounds):
        tl.store(target + i, tl.load(source + 511 - i) + i)
        source, target = target, source
    as_number = tl.where(i % 2 == 0, first + i, second + i).to(tl.int64) + 4 * 512
    tl.store(as_number.to(tl.pointer_type(tl.int32)), i)


@both_placements
def test_a_pointer_may_change_buffers_and_pass_through_an_integer(plain):
    first, second = integers(1024), np.zeros(1024, np.int32)
    a, b, i = first.copy(), second.copy(), np.arange(512)
    launch(ping_pong, first, second, 3, plain=plain)
    for source, target in [(a, b), (b, a), (a, b)]:
        target[:512] = source[511::-1] + i
    a[512::2], b[513::2] = i[::2], i[1::2]
    np.testing.assert_array_equal([first, second], [a, b])


@triton.jit
def wrapped_read(x, out, start, n):
    i = tl.arange(0, 1024)
    tl.store(out + i, tl.load(x + n + (start + i) % n))


def test_a_remainder_of_negative_numbers_is_not_read_as_a_vector():
    x, out = np.arange(64, dtype=np.int32), np.empty(1024, np.int32)
    launch(wrapped_read, x, out, -512, 32)
    np.testing.assert_array_equal(out, 32 + np.fmod(np.arange(-512, 512), 32))


@triton.jit
def falsely_hinted(x, out, start):
    i = tl.arange(0, 1024)
    tl.store(out + i, tl.load(x + tl.max_contiguous(tl.multiple_of(start + i * 2, 16), 16)))


def test_a_false_hint_changes_nothing():
    x, out = np.arange(4096, dtype=np.int32), np.empty(1024, np.int32)
    launch(falsely_hinted, x, out, 3)
    np.testing.assert_array_equal(out, x[3:2051:2])


@triton.jit
def guarded(indices, out):
    index = tl.load(indices + tl.arange(0, 256))
    tl.device_assert(index < 8, "too far")
    tl.store(out + index, 1)


def test_no_thread_goes_past_a_failed_assertion():
    indices, out = np.zeros(256, np.int32), np.zeros(16, np.int32)
    indices[200] = 9
    with pytest.raises(DeviceAssertionError, match="too far"):
        launch(guarded, indices, out, debug=True)
    assert not out.any()
