"""Races between programs, and the ways of sharing memory that are none."""

import pytest
import torch
import triton
import triton.language as tl

from tests.apple.checker.found import findings_of, kinds, line_at

pytestmark = pytest.mark.filterwarnings("ignore::triton_apple.errors.InOrderWarning")
PROGRAMS = 6


def races_of(kernel, *arguments, grid=(PROGRAMS,)):
    findings = findings_of(kernel, grid, *arguments)
    assert set(kinds(findings)) <= {"race"}
    return [(line_at(each.other_location), line_at(each.location)) for each in findings]


def counters(count=1):
    return torch.zeros(count, dtype=torch.int32)


@triton.jit
def add_plainly(total):
    seen = tl.load(total + 3)
    tl.store(total + 3, seen + 1)


def test_a_lost_update_names_both_lines_both_programs_and_the_element():
    first, *_ = findings_of(add_plainly, (1, 2), torch.zeros(4))
    assert (first.argument, first.index, first.program) == ("total", 3, (0, 1, 0)) and "(0, 0, 0)" in first.what
    assert {line_at(first.location), line_at(first.other_location)} == {
        "seen = tl.load(total + 3)",
        "tl.store(total + 3, seen + 1)",
    }
    assert races_of(add_plainly, torch.zeros(4), grid=(1,)) == []


@triton.jit
def all_store(out, WHAT: tl.constexpr):
    tl.store(out + tl.arange(0, 64), 7 if WHAT != "own id" else tl.program_id(0))
    if WHAT == "then another" and tl.program_id(0) == 5:
        tl.store(out + 1, 8)
    if WHAT == "then reads":
        tl.store(out + 64 + tl.program_id(0), tl.sum(tl.load(out + tl.arange(0, 64))))


@pytest.mark.parametrize(("what", "count"), [("equal", 0), ("then reads", 0), ("own id", 1), ("then another", 1)])
@pytest.mark.parametrize("dtype", [torch.int8, torch.bfloat16, torch.int64])
def test_stores_race_only_if_their_values_differ(what, count, dtype):
    assert len(races_of(all_store, torch.zeros(70, dtype=dtype), what)) == count


@triton.jit
def shift(source, target, by):
    at = 8 + tl.program_id(0) * 32 + tl.arange(0, 32)
    tl.store(target + at, tl.load(source + at + by) + 1)


@pytest.mark.parametrize("by", [-1, 1])
def test_reading_a_neighbours_element_races_only_in_place(by):
    x = torch.rand(256)
    assert races_of(shift, x, torch.empty_like(x), by) == races_of(shift, x, x, 0) == []
    assert len(races_of(shift, x, x[:], by)) == 1


@triton.jit
def bytes_and_words(words):
    if tl.program_id(0) == 0:
        tl.store(words, 1)
    else:
        tl.store(words.to(tl.pointer_type(tl.int8)) + 2 + tl.program_id(0), 2)


def test_accesses_of_two_widths_race_where_they_overlap():
    (finding,) = findings_of(bytes_and_words, (PROGRAMS,), counters(2))
    assert finding.program == (1, 0, 0)


@triton.jit
def accumulate(total, ZEROES: tl.constexpr):
    if ZEROES and tl.program_id(0) == 0:
        tl.store(total + tl.arange(0, 64), 0.0)
    tl.atomic_add(total + tl.arange(0, 64), 1.0)


def test_atomics_race_only_with_a_plain_access():
    assert [len(races_of(accumulate, torch.zeros(64), zeroes)) for zeroes in (False, True)] == [0, 1]


@triton.jit
def locked(total, locks, LOCKS: tl.constexpr, EARLY: tl.constexpr, SEM: tl.constexpr):
    at, lock = tl.arange(0, 256), locks + tl.program_id(0) % LOCKS
    while tl.atomic_cas(lock, 0, 1, sem=SEM) == 1:
        pass
    seen = tl.load(total + at)
    if EARLY:
        tl.atomic_xchg(lock, 0, sem=SEM)
    tl.store(total + at, seen + 1)
    if not EARLY:
        tl.debug_barrier()
        tl.atomic_xchg(lock, 0, sem=SEM)


@pytest.mark.parametrize(
    ("locks", "early", "sem", "is_race"),
    [(1, False, None, False), (2, False, None, True), (1, True, None, True), (1, False, "relaxed", True)],
)
def test_a_lock_orders_what_it_surrounds(locks, early, sem, is_race):
    assert bool(races_of(locked, torch.zeros(256), counters(2), locks, early, sem)) == is_race


@triton.jit
def last_one_sums(parts, count, out, SHORT_BY: tl.constexpr):
    tl.store(parts + tl.program_id(0), 1.0)
    tl.debug_barrier()
    if tl.atomic_add(count, 1) == tl.num_programs(0) - 1 - SHORT_BY:
        tl.store(out, tl.sum(tl.load(parts + tl.arange(0, 8))))


def test_a_count_orders_only_the_programs_that_it_has_counted():
    assert [len(races_of(last_one_sums, torch.zeros(8), counters(), torch.zeros(1), by)) for by in (0, 1)] == [0, 1]


@triton.jit
def relay(values, flags):
    """Each program hears only from the one before it, and so from all before that."""
    me = tl.program_id(0)
    if me > 0:
        while tl.load(flags + me - 1, volatile=True) == 0:
            pass
    tl.store(values + me, 1 + tl.sum(tl.load(values + tl.arange(0, 8), tl.arange(0, 8) < me, 0.0)))
    tl.debug_barrier()
    tl.atomic_xchg(flags + me, 1)


@triton.jit
def take_jobs(queue, done):
    job = tl.atomic_add(queue, 1)
    while job < 20:
        tl.store(done + job, tl.load(done + job) + 1)
        job = tl.atomic_add(queue, 1)


@triton.jit
def retry(cell):
    seen = tl.load(cell)
    while tl.atomic_cas(cell, seen, seen * 2 + 1) != seen:
        seen = tl.load(cell)


def test_a_relay_and_a_queue_are_no_races():
    assert races_of(relay, torch.zeros(8), counters(8)) == races_of(take_jobs, counters(), torch.zeros(20)) == []


def test_a_swap_that_is_retried_is_no_race():
    assert races_of(retry, cell := counters()) == [] and cell.item() == 2**PROGRAMS - 1
