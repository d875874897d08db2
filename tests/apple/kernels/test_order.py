"""Kernels whose programs depend on each other run them in order, and their harmless neighbours do not."""

import inspect
import warnings

import numpy as np
import pytest
import triton
import triton.language as tl

from tests.apple.kernels.launching import both_placements, integers, launch
from triton_apple.errors import DeadlockError, InOrderWarning
from triton_apple.shader import Unsupported

PROGRAMS = 4


@triton.jit
def add_own_number(x):
    tl.store(x + 1, tl.load(x + 1) + tl.program_id(0))


@triton.jit
def locks_by_swapping(x):
    while tl.atomic_cas(x, 0, 1) == 1:  # here
        pass
    add_own_number(x)
    tl.atomic_xchg(x, 0)


@triton.jit
def locks_by_exchanging(x):
    got = 1
    while got != 0:
        got = tl.atomic_xchg(x, got)  # here
    add_own_number(x)
    tl.atomic_xchg(x, 0)


@triton.jit
def looks_before_it_locks(x):
    is_held = False
    while not is_held:
        seen = tl.load(x, volatile=True)  # here
        is_held = (tl.atomic_cas(x, seen, 1) == seen) & (seen == 0)
    add_own_number(x)
    tl.atomic_xchg(x, 0)


@triton.jit
def takes_a_semaphore(x):
    while tl.atomic_add(x, 1) != 0:  # here
        tl.atomic_add(x, -1)
    add_own_number(x)
    tl.atomic_add(x, -1)


@triton.jit
def tries_a_lock_once(x):
    if tl.atomic_cas(x, 0, 1) == 0:
        tl.store(x + 1, tl.load(x + 1) + tl.program_id(0))  # here
        tl.atomic_xchg(x, 0)


@triton.jit
def waits_for_its_turn(x):
    while tl.load(x) != tl.program_id(0):  # here
        pass
    add_own_number(x)
    tl.store(x, (tl.program_id(0) + 1) % tl.num_programs(0))


@triton.jit
def last_program_sums(x):
    tl.store(x + 2 + tl.program_id(0), tl.program_id(0))
    if tl.atomic_add(x, 1, sem="relaxed") == tl.num_programs(0) - 1:
        tl.store(x + 1, tl.sum(tl.load(x + 2 + tl.arange(0, 4))))  # here


@triton.jit
def last_program_stays(x):
    tl.store(x + 2 + tl.program_id(0), 6)
    if tl.atomic_add(x, 1) != tl.num_programs(0) - 1:
        return
    tl.store(x + 1, tl.load(x + 2))  # here


@triton.jit
def last_program_is_unmasked(x):
    tl.store(x + 2 + tl.program_id(0), 6)
    is_last = tl.atomic_add(x, 1) == tl.num_programs(0) - 1
    tl.store(x + 1, tl.load(x + 2, is_last), is_last)  # here


@triton.jit
def last_program_loads_the_count(x):
    tl.atomic_add(x + 2, tl.program_id(0))
    tl.atomic_add(x, 1, sem="release")
    if tl.load(x) == tl.num_programs(0):
        tl.store(x + 1, tl.load(x + 2))  # here


@triton.jit
def last_program_reads_by_an_atomic(x):
    tl.atomic_add(x + 2, tl.program_id(0))
    if tl.atomic_add(x, 1) == tl.num_programs(0) - 1:
        tl.store(x + 1, tl.atomic_add(x + 2, 0))  # here


@triton.jit
def stores_later_in_the_loop(x):
    for step in range(2):
        if tl.atomic_add(x, step) + step == tl.num_programs(0):
            tl.store(x + 1, tl.sum(tl.load(x + 2 + tl.arange(0, 4))))  # here
        tl.store(x + 2 + tl.program_id(0), tl.program_id(0))


def marked_line(kernel):
    lines, first = inspect.getsourcelines(kernel.fn)
    return f"{__file__}:{first + next(i for i, text in enumerate(lines) if '# here' in text)}"


def warnings_of(kernel, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        compiled = launch(kernel, *arguments, grid=options.pop("grid", (PROGRAMS,)), **options)
    return compiled, [str(each.message) for each in caught if each.category is InOrderWarning]


WAITING = (locks_by_swapping, locks_by_exchanging, looks_before_it_locks, takes_a_semaphore, waits_for_its_turn)
SIGNALLING = (
    tries_a_lock_once,
    last_program_sums,
    last_program_stays,
    last_program_is_unmasked,
    last_program_loads_the_count,
    last_program_reads_by_an_atomic,
    stores_later_in_the_loop,
)


@pytest.mark.parametrize("kernel", WAITING + SIGNALLING, ids=lambda kernel: kernel.__name__)
def test_it_runs_in_order_and_says_so_once(kernel):
    x = np.zeros(8, np.int32)
    compiled, (message,) = warnings_of(kernel, x)
    cause = "waits for another" if kernel in WAITING else "reads what others wrote"
    assert message.startswith(f"{marked_line(kernel)}: a program {cause}, so the programs of {kernel.__name__} run")
    assert x[1] == 6 and "threadgroup_position_in_grid" not in compiled.asm["msl"]
    assert warnings_of(kernel, np.zeros(8, np.int32))[1] == []


@triton.jit
def sums_through_two_names(count, written, read, out):
    tl.store(written + tl.program_id(0), tl.program_id(0))
    if tl.atomic_add(count, 1) == tl.num_programs(0) - 1:
        tl.store(out, tl.sum(tl.load(read + tl.arange(0, 4))))  # here


def test_a_tensor_that_is_passed_twice_is_found_at_the_launch():
    count, first, second, out = (np.zeros(4, np.int32) for _ in range(4))
    assert warnings_of(sums_through_two_names, count, first, second, out)[1] == []
    _, (message,) = warnings_of(sums_through_two_names, count * 0, second, second, out)
    assert message.startswith(marked_line(sums_through_two_names)) and out[0] == 6


@triton.jit
def takes_work_from_a_queue(counter, out):
    job = tl.atomic_add(counter, 1)
    while job < 8:
        tl.store(out + job, tl.load(out + job) + job)
        job = tl.atomic_add(counter, 1)


@triton.jit
def retries_a_swap(product, out):
    seen = tl.atomic_add(product, 0)
    assumed = seen + 1
    while seen != assumed:
        assumed = seen
        seen = tl.atomic_cas(product, assumed, assumed * 2 + 1)


@triton.jit
def reloads_and_retries(product, out):
    is_done = False
    while not is_done:
        old = tl.load(product)
        is_done = tl.atomic_cas(product, old, old * 2 + 1) == old


@triton.jit
def probes_a_table(_, table):
    place = 0
    while tl.atomic_cas(table + place, 0, 9) != 0:
        place += 1


@triton.jit
def counts_up_to_a_loaded_limit(limit, out):
    i = 0
    while i <= tl.load(limit):
        tl.atomic_add(out + i, 1)
        i += 1


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (takes_work_from_a_queue, [12, *range(8)]),
        (retries_a_swap, [15] + [0] * 8),
        (reloads_and_retries, [15] + [0] * 8),
        (probes_a_table, [0, 9, 9, 9, 9, 0, 0, 0, 0]),
        (counts_up_to_a_loaded_limit, [0, 4] + [0] * 7),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_loop_that_waits_for_nobody_stays_parallel(kernel, expected):
    word, out = np.zeros(1, np.int32), np.zeros(8, np.int32)
    compiled, messages = warnings_of(kernel, word, out)
    assert [*word, *out] == expected and messages == []
    assert "threadgroup_position_in_grid" in compiled.asm["msl"] and "tt_log" not in compiled.asm["msl"]


def test_a_retry_never_starts_from_a_stale_value():
    msl = launch(reloads_and_retries, np.zeros(1, np.int32), np.zeros(1, np.int32)).asm["msl"]
    assert "*(device int*)" not in msl


@triton.jit
def meets_at_a_barrier(x):
    seen = tl.atomic_add(x, 1) + 1
    while seen < tl.num_programs(0):  # here
        seen = tl.atomic_max(x, seen)
    tl.store(x + 1 + tl.program_id(0), 1)


@triton.jit
def counts_its_spins(x):
    spins = 0
    tl.atomic_add(x, 1)
    while tl.min(tl.load(x + tl.arange(0, 2) * 0, volatile=True)) < tl.num_programs(0):  # here
        spins += 1
    tl.store(x + 1 + tl.program_id(0), spins + 1)


@pytest.mark.filterwarnings("ignore::triton_apple.errors.InOrderWarning")
@pytest.mark.parametrize("kernel", [meets_at_a_barrier, counts_its_spins], ids=lambda kernel: kernel.__name__)
def test_a_wait_for_a_later_program_is_an_error_and_ends_the_launch(kernel):
    x = np.zeros(8, np.int32)
    with pytest.raises(DeadlockError, match=r"program \(0, 0, 0\) of \w+ waits for another") as error:
        launch(kernel, x, grid=(PROGRAMS,))
    assert error.value.what.startswith(marked_line(kernel)) and x.tolist() == [1] + [0] * 7


@triton.jit
def empties_a_long_queue(counter):
    while tl.atomic_add(counter, 1) < 70_000:
        pass


def test_a_long_loop_that_gets_somewhere_is_not_taken_for_a_wait():
    counter = np.zeros(1, np.int32)
    assert warnings_of(empties_a_long_queue, counter, in_order=True, grid=(2,))[1] == []
    assert counter[0] == 70_002


@triton.jit
def notes_its_position(log, scale):
    at = tl.load(log)
    x, y, z = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    tl.store(log + 1 + at, (x + tl.num_programs(0) * (y + tl.num_programs(1) * z)) * scale + tl.num_programs(2))
    tl.store(log, at + 1)


def test_the_user_may_ask_for_order(monkeypatch):
    monkeypatch.setenv("TRITON_MPS_IN_ORDER", "1")
    log = np.zeros(25, np.int32)
    compiled, messages = warnings_of(notes_its_position, log, 2.0, grid=(2, 3, 4))
    assert compiled.metadata.shader["in_order"] and messages == []
    assert log.tolist() == [24, *range(4, 52, 2)]


def test_the_user_may_rule_order_out():
    compiled, messages = warnings_of(locks_by_swapping, np.zeros(8, np.int32), in_order=False)
    assert "threadgroup_position_in_grid" in compiled.asm["msl"] and messages == []


@triton.jit
def wide_atomics(x, totals, tickets):
    lane = tl.program_id(0) * 256 + tl.arange(0, 256)
    value, at = tl.load(x + lane), totals + lane % 4
    tl.atomic_add(at, value)
    tl.atomic_max(at + 4, value)
    tl.atomic_xor(at + 8, value, lane % 3 == 0)
    tl.store(tickets + lane, tl.atomic_add(totals + 12 + lane * 0, 2**33))
    tl.atomic_cas(totals + 13, tl.program_id(0).to(tl.int64) << 40, (tl.program_id(0).to(tl.int64) + 1) << 40)


@both_placements
@pytest.mark.filterwarnings("ignore::triton_apple.errors.InOrderWarning")
def test_atomics_of_64_bits_lose_no_update(plain, monkeypatch):
    monkeypatch.setenv("TRITON_MPS_THREAD_ORDER", "shuffle:1")
    x = integers(128, 4, low=-(2**50), high=2**50, dtype=np.int64)
    totals, tickets = np.zeros(14, np.int64), np.empty(512, np.int64)
    msl = launch(wide_atomics, x, totals, tickets, grid=(2,), plain=plain).asm["msl"]
    thirds = np.where(np.arange(512).reshape(128, 4) % 3 == 0, x, 0)
    assert totals.tolist() == [*x.sum(0), *x.max(0), *np.bitwise_xor.reduce(thirds), 512 << 33, 2 << 40]
    assert sorted(tickets >> 33) == list(range(512))
    # The stand-in never interrupts a thread, so the numbers would be right without these.
    turns = msl.split("tt_turn++) {")[1:]
    assert len(turns) == 4 and all(each.lstrip().startswith("threadgroup_barrier(") for each in turns)


def test_atomics_of_64_bits_cannot_run_in_parallel():
    with pytest.raises(Unsupported, match="Metal has no 64-bit atomics"):
        launch(wide_atomics, *(np.zeros(512, np.int64) for _ in range(3)), in_order=False)


@triton.jit
def polls_the_program_before(flags):
    seen = tl.atomic_poll(flags + tl.program_id(0) + tl.arange(0, 2) * 8, 1)
    tl.store(flags + tl.program_id(0) + 1 + tl.arange(0, 2) * 8, seen.to(tl.int32))


@pytest.mark.skipif(not hasattr(tl, "atomic_poll"), reason="tl.atomic_poll came with Triton 3.9")
def test_a_poll_is_a_wait():
    flags = np.zeros((2, 8), np.int32)
    flags[:, 0] = 1
    assert len(warnings_of(polls_the_program_before, flags)[1]) == 1
    assert flags.tolist() == [[1] * 5 + [0] * 3] * 2
