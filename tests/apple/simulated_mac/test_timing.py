"""The clock by which kernels are timed, on a made-up GPU whose speed the tests decide."""

import functools
from types import SimpleNamespace

import pytest
import torch
import triton

from tests.apple.simulated_mac.kernels import total
from triton_apple.runtime import timing

ROUND_TRIP_MS = 0.2


class MadeUpGPU:
    has_real_timing = True

    def __init__(self, slowdown):
        self.now, self.busy, self._slowdown = 0.0, 0.0, slowdown

    def work(self, milliseconds):
        taken = milliseconds * self._slowdown(self.busy)
        self.now, self.busy = self.now + taken, self.busy + taken

    def synchronize(self):
        self.now += ROUND_TRIP_MS


@pytest.fixture
def gpu_that(monkeypatch):
    def make(slowdown):
        gpu = MadeUpGPU(slowdown)
        monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: gpu.now / 1000))
        return gpu

    return make


@pytest.mark.parametrize("milliseconds", [0.004, 0.3, 30, 400])
def test_no_sample_is_taken_before_the_clock_has_risen(gpu_that, milliseconds):
    gpu = gpu_that(lambda busy: 2.5 if busy < 45 else 1)
    times = timing.do_bench(gpu, functools.partial(gpu.work, milliseconds), return_mode="all")
    assert max(times) == pytest.approx(milliseconds, rel=0.03)
    assert gpu.now < 200 + 4.6 * milliseconds


def test_rivals_that_take_turns_are_slowed_alike(gpu_that):
    gpu = gpu_that(lambda busy: 1 + busy / 2000)
    first, second = timing.in_turns([timing.Rival(functools.partial(gpu.work, 1), gpu.synchronize)] * 2, 50, 500)
    assert sum(first) == pytest.approx(sum(second), rel=0.02) and first[-1] > 1.3 * first[0]


def tuner_on(gpu, costs, do_bench=None):
    """Each candidate is known by its number of stages, which a Mac ignores."""
    configs = [
        triton.Config({"BLOCK": 256}, num_stages=number, pre_hook=lambda _, cost=cost: gpu.work(cost()))
        for number, cost in enumerate(costs)
    ]
    triton.runtime.driver.active.get_benchmarker()
    return triton.autotune(configs, key=[], do_bench=do_bench or functools.partial(timing.do_bench, gpu))(total)


def winner(tuner):
    tuner.cache.clear()
    tuner[(1,)](x := torch.ones(256, device="mps"), x.new_zeros(1))
    return tuner.best_config.num_stages


def test_the_best_candidate_wins_though_it_comes_when_the_gpu_is_hot(gpu_that):
    gpu = gpu_that(lambda busy: min(1.5, 1 + busy / 3000))
    costs = [lambda cost=cost: cost for cost in (10, 11, 30, 12, 10.5, 9.2)]
    assert winner(tuner_on(gpu, costs)) == 5
    gpu.busy = 0
    assert winner(tuner_on(gpu, costs, lambda *given, **options: timing.do_bench(gpu, *given, **options))) == 0


def test_a_tune_does_not_start_from_the_leader_of_the_last(gpu_that):
    gpu, costs = gpu_that(lambda busy: 1), [10, 12]
    tuner = tuner_on(gpu, [lambda: costs[0], lambda: costs[1]])
    assert winner(tuner) == 0
    costs[:] = 5, 4
    assert winner(tuner) == 1
    assert [times[0] for times in tuner.configs_timings.values()] == pytest.approx(costs, rel=0.03)
