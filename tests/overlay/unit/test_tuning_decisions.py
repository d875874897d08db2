"""How many workers tuning takes, and how long it times a candidate."""

import functools
import os
import random
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest_plugins = ["tests.overlay.unit.modules"]

GB = 10**9
V2, V1 = "0::/job/step\n", "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n1:pids:/\n"
HOSTS = {
    "no limit": (V2, {"job/step/cpu.max": "max 100000\n", "job/step/memory.max": "max\n"}, {}, 16),
    "a quota": (V2, {"job/step/cpu.max": "250000 100000\n"}, {}, 3),
    "a parent's quota": (V2, {"job/step/cpu.max": "max 100000\n", "job/cpu.max": "200000 100000\n"}, {}, 2),
    "memory": (
        V2,
        {"memory.max": f"{8 * GB}\n", "memory.current": f"{7 * GB}\n", "memory.stat": f"anon 5\ninactive_file {GB}\n"},
        {},
        4,
    ),
    "memory used up": (V2, {"memory.max": f"{GB}\n", "memory.current": f"{2 * GB}\n"}, {}, 1),
    "v1 quota": (V1, {"cpu,cpuacct/cpu.cfs_quota_us": "400000\n", "cpu,cpuacct/cpu.cfs_period_us": "100000\n"}, {}, 4),
    "v1 without": (V1, {"cpu,cpuacct/cpu.cfs_quota_us": "-1\n", "cpu,cpuacct/cpu.cfs_period_us": "100000\n"}, {}, 16),
    "v1 memory": (V1, {"memory/memory.limit_in_bytes": f"{3 * GB}", "memory/memory.usage_in_bytes": "0"}, {}, 6),
    "torchrun": (V2, {}, {"LOCAL_WORLD_SIZE": "8", "WORLD_SIZE": "64"}, 2),
    "srun": (V2, {}, {"SLURM_STEP_TASKS_PER_NODE": "4(x2),3"}, 4),
    "ranks share a quota": (V2, {"cpu.max": "800000 100000"}, {"OMPI_COMM_WORLD_LOCAL_SIZE": "2"}, 4),
    "nonsense for ranks": (V2, {}, {"LOCAL_WORLD_SIZE": "auto", "MPI_LOCALNRANKS": "0"}, 16),
}


@pytest.fixture
def workers_on(overlay, tmp_path, monkeypatch):
    resources = overlay("tuning.resources")

    def count(groups, limits, variables, own_cores=16):
        files = {"proc/self/cgroup": groups, "proc/meminfo": "MemFree: 1 kB\nMemAvailable:   64000000 kB\n"}
        for name, text in (files | {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        monkeypatch.setattr(os, "environ", variables)
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(16 if pid else own_cores), raising=False)
        return resources.available(tmp_path).workers

    return count


@pytest.mark.parametrize(("groups", "limits", "variables", "expected"), HOSTS.values(), ids=HOSTS)
def test_workers_follow_what_the_process_may_use(workers_on, groups, limits, variables, expected):
    assert workers_on(groups, limits, variables) == expected


def test_cores_of_a_pinned_rank_are_not_divided_again(workers_on):
    assert workers_on(V2, {}, {"LOCAL_WORLD_SIZE": "4"}, own_cores=4) == 4
    assert workers_on(V2, {}, {}, own_cores=2) == 2


class NoisyGPU:
    """A driver whose clock goes on by the work that it is given. Runs vary by 1%, and the host holds up one in ten."""

    FLUSH_MS = 0.1

    def __init__(self, generator):
        self.generator, self.now = generator, 0.0

    def run(self, cost):
        held_up = (self.generator.random() < 0.1) * self.generator.random()
        self.now += cost * self.generator.gauss(1, 0.01) + held_up

    def event(self, enable_timing):
        event = SimpleNamespace(record=lambda: setattr(event, "at", self.now))
        event.elapsed_time = lambda end: end.at - event.at
        return event

    def get_device_interface(self):
        return SimpleNamespace(Event=self.event, synchronize=lambda: None)

    def get_empty_cache_for_benchmark(self):
        return None

    def clear_cache(self, buffer):
        self.now += self.FLUSH_MS


def race_of(module, costs, generator):
    """Each candidate's median, and how many runs it got."""
    race, gpu = module.Race(), NoisyGPU(generator)
    counts = [len(race.time(functools.partial(gpu.run, cost), gpu)) for cost in costs]
    return race.medians, counts


@given(st.lists(st.floats(1, 3), min_size=2, max_size=12), st.sampled_from([0.05, 0.2, 1]), st.integers())
def test_winner_is_within_noise_of_the_best(overlay, factors, scale, seed):
    costs = [factor * scale for factor in factors]
    medians, _ = race_of(overlay("tuning.race"), costs, random.Random(seed))
    assert costs[medians.index(min(medians))] <= min(costs) * 1.015


def test_time_goes_to_the_close_candidates(overlay):
    _, (close, best, behind, loser) = race_of(overlay("tuning.race"), [0.1005, 0.1, 0.104, 0.2], random.Random(0))
    assert min(close, best) > behind > loser == 5


def test_no_candidate_gets_much_more_than_upstreams_time(overlay):
    assert race_of(overlay("tuning.race"), [500], random.Random(0))[1] == [5]
