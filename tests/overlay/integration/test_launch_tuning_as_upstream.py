"""A program sees of our tuner what it sees of upstream's. Every test here runs on both."""

import math

import pytest

from tests.overlay.integration.launch_hosts import every_line
from tests.overlay.integration.launch_tuning import WORKERS, tune

pytest_plugins = ["tests.overlay.integration.launch_hosts", "tests.overlay.integration.launch_tuning"]
pytestmark = every_line


@pytest.fixture
def on_both(our_host, upstream):
    """Runs a scenario, and gives what it saw, which must be the same on the official wheel."""

    def run(*arguments, env=None):
        ours, theirs = (tune(host, *arguments, script="tune_as_upstream.py", env=env) for host in (our_host, upstream))
        assert ours == theirs
        return ours

    return run


@pytest.mark.parametrize("kind", ["values", "hooks"])
def test_hooks_and_listeners_get_the_same_calls_in_the_same_order(on_both, kind):
    seen = on_both("callbacks", kind)
    assert [timing[0] for _, timing in seen["timings"]] == [3, math.inf, 1, 2]
    assert [line.split()[1:3] for line in seen["log"] if "heard" in line] == [[n, "False"] for n in ("32", "64", "128")]


def test_static_print_comes_once_in_each_candidates_turn(on_both):
    assert on_both("prints") == [
        line for block in (32, 32, 16, 16, 64, 64) for line in ("timing", f"compiling {block}")
    ]


def test_error_of_a_candidate_comes_in_its_turn(on_both):
    message = on_both("fatal_error")
    assert message.startswith("[32] ") and "power of 2" in message
    assert "Unsupported" in on_both("error_in_the_hash")


@pytest.mark.parametrize("where", ["hook", "heuristic", "front end", "ptxas"])
def test_time_limit_ends_the_tune(on_both, where):
    assert on_both("time_limit", where) == {"raised": True, "tuned": False}


def test_ctrl_c_ends_the_program_and_its_ptxas(on_both):
    assert on_both("ended", "SIGINT") == {"status": -2, "all ended": True}


def test_failing_candidate_keeps_no_tensor_alive(on_both):
    assert on_both("failing_candidate_frees_the_tensors") == [True, True]


def test_own_cache_manager_stores_every_kernel_on_the_callers_thread(on_both):
    assert on_both("own_cache_manager") == 3


def test_patched_stage_sees_every_kernel(on_both):
    assert on_both("patched_stage") == 3


def test_daemon_thread_that_tunes_does_not_hold_up_the_exit(on_both):
    assert on_both("ended", "daemon thread") == {"status": 0, "all ended": True}


def test_tune_leaves_signals_threads_and_children_as_they_were(on_both):
    assert on_both("process_state") == []


@pytest.mark.slow
def test_ctrl_c_still_works_under_gevent(on_both, install, triton_line, our_host, upstream):
    site = next(install(triton_line, "gevent").parents[1].glob("lib/python3.*/site-packages"))
    for host in (our_host, upstream):
        (host.tmp / "gevent").mkdir()
        for name in ("gevent", "greenlet", "zope"):
            (host.tmp / "gevent" / name).symlink_to(site / name)
    assert on_both("interrupt_under_gevent", "/tmp/gevent") == "interrupted"


def test_candidate_that_is_slow_to_compile_can_win(on_both):
    assert on_both("slow_to_compile_but_best") == [128, 128]


def test_ranks_launch_candidates_in_the_same_order(on_both):
    assert on_both("orders_of_two_ranks", env={"TRITON_CACHE_DIR": "/tmp/ranks"}) == [[32, 64, 128, 32]] * 2


def test_tune_fits_in_little_address_space(on_both):
    assert on_both("little_address_space", env={WORKERS: 8}) == [1] * 6


@pytest.mark.parametrize("name", ["TRITON_DISABLE_LINE_INFO", "NOT_IN_THE_CACHE_KEY"])
def test_candidate_compiles_with_the_variables_that_its_hook_set(on_both, name):
    assert on_both("hook_that_sets_a_variable", name) == {"32": "0", "64": "1", "128": "0"}


def test_attributes_of_a_tuned_kernel_are_plain(on_both):
    assert on_both("attributes") == {"n": [1000] * 10, "after": None, "kept": 3, "deleted": True}


def test_hook_may_launch_the_kernel_that_is_being_tuned(on_both):
    assert on_both("hook_that_launches_the_same_kernel") == {"began": 3, "ended": 3}


def test_forked_child_and_its_parent_both_tune(on_both):
    assert on_both("fork_after_a_tune") == {"waited for its own": True, "timed": 2}


def test_suspended_process_is_not_awaited(on_both):
    assert on_both("beside_a_suspended_process", env={"TRITON_CACHE_DIR": "/tmp/suspended"}) == ""
