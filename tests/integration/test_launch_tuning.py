"""Tuning is quicker than upstream's, and means the same."""

import json
import math

import pytest

from integration.launch_hosts import every_line

pytest_plugins = ["integration.launch_hosts"]

WORKERS, OVERLAP = "TRITON_AUTOTUNING_COMPILE_WORKERS", "TRITON_AUTOTUNING_OVERLAP_BENCH"
MAIN, WORKER = "MainThread", "triton-compile"


def tune(host, *arguments, env=None):
    settings = {WORKERS: 4, "TRITON_DISABLE_LINE_INFO": 1, **(env or {})}
    return json.loads(host.output("/tmp/scripts/tune.py", *arguments, env=settings))


@pytest.fixture(scope="module")
def official_hosts():
    return {}


@pytest.fixture
def upstream(official_hosts, official_host, triton_line):
    """One host for all tests of a line, as the official wheel first compiles its driver."""
    host = official_hosts.setdefault(triton_line, official_host)
    return lambda *arguments: tune(host, *arguments, env={"TRITON_ALWAYS_COMPILE": 1})


@every_line
def test_candidates_compile_side_by_side(our_host, upstream):
    seen = tune(our_host, "cubins", 3)
    assert (seen["ptxas"], seen["front end"]) == ([WORKER], [MAIN])
    assert seen["cubins"] == upstream("cubins")["cubins"]
    assert len(set(seen["cubins"])) == 3


def test_warmup_compiles_side_by_side_and_keeps_its_order(our_host):
    assert tune(our_host, "warm_up") == [32, 64, 128]


@pytest.mark.parametrize(
    ("env", "thread"),
    [({WORKERS: None}, WORKER), ({WORKERS: 1}, MAIN), ({"MLIR_ENABLE_TIMING": 1}, MAIN)],
    ids=["by default", "one worker", "a variable for debugging"],
)
def test_where_candidates_compile(our_host, env, thread):
    assert tune(our_host, "cubins", env=env)["ptxas"] == [thread]


@pytest.mark.parametrize("variable", [WORKERS, OVERLAP])
def test_bad_setting_is_named(our_host, variable):
    assert f"{variable} is 'many'" in our_host.error("/tmp/scripts/tune.py", "race", env={variable: "many"})


@pytest.mark.parametrize("arguments", [["values"], ["hooks"], ["hooks", "--cache-hook"]], ids=" ".join)
def test_callbacks_see_what_they_see_upstream(our_host, upstream, arguments):
    seen = tune(our_host, "callbacks", *arguments)
    assert seen == upstream("callbacks", *arguments)
    assert [timing[0] for _, timing in seen["timings"]] == [3, math.inf, 1, 2]


def test_hook_of_a_config_runs_before_its_kernel_is_compiled(our_host):
    assert tune(our_host, "hook_that_changes_the_signature") == [WORKER] * 3


def test_hook_may_launch_a_kernel_of_its_own(our_host):
    assert tune(our_host, "hook_that_launches") == {"began": 5, "ended": 5}


@pytest.mark.parametrize(("error", "text"), [("fatal_error", "power of 2"), ("error_in_the_hash", "Unsupported")])
def test_error_is_upstreams(our_host, upstream, error, text):
    message = tune(our_host, error)
    assert text in message
    assert message == upstream(error)


def test_only_a_ptxas_that_was_killed_gets_another_try(our_host, new_host):
    assert tune(our_host, "ptxas_failure", -9) == {"attempts": 2, "timings": [1, 1, 1]}
    assert tune(new_host(our_host.python), "ptxas_failure", 1) == {"attempts": 1, "timings": [1, math.inf, 1]}


def test_interrupt_does_not_wait_for_the_workers_and_a_fork_does(our_host):
    assert tune(our_host, "interrupt_then_fork") == {
        "masked": True,
        "busy at the interrupt": 3,
        "busy after the fork": 0,
        "child": 0,
        "timed": 3,
    }


@every_line
def test_clear_losers_get_few_runs(our_host, upstream):
    theirs = upstream("race")
    for bench in ("default", "wrapped"):
        ours = tune(our_host, "race", bench)
        assert (ours["best"], ours["medians"]) == (theirs["best"], theirs["medians"]) == (64, [0.1, 0.2, 0.4])
        assert ours["runs"]["128"] * 3 < theirs["runs"]["128"]
        assert ours["runs"]["128"] < ours["runs"]["64"]


def test_timing_is_upstreams_on_request(our_host, upstream):
    assert tune(our_host, "race", "own durations") == upstream("race", "own durations")
    assert tune(our_host, "race", env={WORKERS: 1}) == upstream("race")


@every_line
def test_straggler_that_is_bound_to_lose_is_not_awaited(our_host):
    assert tune(our_host, "straggler", 500, "--skips") == {"best": 32, "ran": [32, 64], "listed": 3}


@pytest.mark.parametrize(
    ("arguments", "env"),
    [([0], {}), ([500, "hook"], {}), ([500], {OVERLAP: 0})],
    ids=["nothing spills", "the user has a hook", "overlap is off"],
)
def test_any_other_straggler_is_timed(our_host, arguments, env):
    assert tune(our_host, "straggler", *arguments, env=env)["ran"] == [32, 64, 128]


def test_candidate_that_lost_beside_a_compilation_is_timed_again(our_host):
    assert tune(our_host, "disturbed") == 64


@every_line
def test_second_thread_may_finish_while_the_first_is_timing(our_host):
    assert tune(our_host, "two_threads") == {n: [f"{n} = copy of {n}"] * 2 for n in ("1000", "2000")}


@every_line
def test_processes_that_share_a_cache_compile_each_kernel_once(our_host):
    compiled = tune(our_host, "ranks", "lives", "lives", "lives")
    assert len(compiled) == 3
    assert sorted(block for blocks in compiled for block in blocks) == [32, 64, 128]
    assert not list(our_host.cache.glob("*/lock"))


def test_process_that_died_is_not_awaited(our_host):
    assert tune(our_host, "ranks", "dies") == []
    assert list(our_host.cache.glob("*/lock"))
    assert sorted(*tune(our_host, "ranks", "lives")) == [32, 64, 128]


def test_progress_shows_on_a_terminal_only(our_host):
    assert "compiled 3/3, timed 3/3 of double\r\x1b[Kend" in tune(our_host, "progress", "terminal")
    quiet = {"TRITON_DEFAULT_FP_FUSION": 1}  # 3.9 warns if it is unset
    assert tune(our_host, "progress", "pipe", env=quiet) == "end\n"


@every_line
def test_tuning_result_of_another_gpu_is_a_miss(our_host):
    assert tune(our_host, "cached") == {"compiled": 3, "timed": 3}
    assert tune(our_host, "cached") == {"compiled": 0, "timed": 0}
    assert tune(our_host, "cached", 78) == {"compiled": 0, "timed": 3}
