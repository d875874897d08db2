"""Tuning is quicker than upstream's: workers compile, clear losers get few runs, and stored work is used."""

import math

import pytest

from tests.overlay.integration.launch_hosts import STAND_IN_TORCH, every_line
from tests.overlay.integration.launch_tuning import OVERLAP, SETTINGS, WORKERS, tune

pytest_plugins = ["tests.overlay.integration.launch_hosts", "tests.overlay.integration.launch_tuning"]

CALLER, WORKER = "caller", "worker"
KEPT = {"TRITON_CACHE_DIR": "/tmp/home/.triton/cache"}


@every_line
@pytest.mark.parametrize("how", ["tune", "warm-up"])
def test_candidates_compile_side_by_side(our_host, how):
    assert tune(our_host, "side_by_side", how) == {"blocks": [32, 64, 128], "places": [CALLER, WORKER, WORKER]}


@every_line
@pytest.mark.parametrize("kernel", ["looping", "in_gluon"])
def test_worker_stores_what_the_caller_would(our_host, upstream, kernel):
    seen = tune(our_host, "files", kernel)
    assert seen == {"hashes": tune(upstream, "files", kernel)["hashes"], "places": [WORKER]}
    assert len({each["cubin"] for each in seen["hashes"]}) >= 3
    with_lines = {"TRITON_DISABLE_LINE_INFO": None}
    serial = tune(our_host, "files", kernel, env={**with_lines, WORKERS: 1})
    assert tune(our_host, "files", kernel, env=with_lines) == {**serial, "places": [WORKER]}
    assert serial["places"] == [CALLER]


@pytest.mark.parametrize(
    ("before", "env", "place"),
    [
        ("", {WORKERS: None}, WORKER),
        ("os.chdir('/tmp'); triton.knobs.propagate_env = False; triton.knobs.cache.dir = 'my cache'", {}, WORKER),
        ("", {"TRITON_ALWAYS_COMPILE": 1}, WORKER),
        ("", {"MLIR_ENABLE_TIMING": 1}, CALLER),
        ("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", {WORKERS: None}, CALLER),
    ],
    ids=["by default", "a cache set in Python", "always compiling", "a variable for debugging", "one core"],
)
def test_where_candidates_compile(our_host, before, env, place):
    assert tune(our_host, "places", before, env=env) == [place]


@pytest.mark.parametrize(
    "before", ["sys.frozen = True", "sys.executable = '/absent/python'", "sys.executable = '/tmp/python'"]
)
def test_caller_compiles_where_no_worker_can_start(our_host, before):
    our_host.write("python", "#!/bin/sh\nexit 1\n", 0o755)
    assert tune(our_host, "places_with_no_server", before) == [CALLER] * 5


def test_workers_import_nothing_of_the_program(our_host):
    """The caller imports the first two of these modules. The third has the name of one that the server needs."""
    note = "import os\nopen(f'/tmp/imported-{__name__}-{os.getpid()}', 'w').close()\n"
    for name in ("sitecustomize", "torch", "resource"):
        our_host.write(f"site/{name}.py", note + STAND_IN_TORCH.read_text())
    assert tune(our_host, "places", "import torch", env={"PYTHONPATH": "/tmp/site"}) == [WORKER]
    assert sorted(path.name.split("-")[1] for path in our_host.tmp.glob("imported-*")) == ["sitecustomize", "torch"]


def test_workers_leave_when_idle(our_host):
    name = "_forge/tuning/server.py"
    impatient = our_host.replacing(name, (our_host.triton / name).read_text() + "IDLE_SECONDS = 2\n")
    assert tune(our_host, "server_of_the_workers", mounts=impatient) == {"left": True, "places": [WORKER] * 5}


def test_workers_die_with_a_caller_that_is_killed(our_host):
    seen = tune(our_host, "ended", "SIGKILL", "files", script="tune_as_upstream.py")
    assert seen == {"status": -9, "all ended": True, "files removed": True}


@pytest.mark.parametrize(
    ("failure", "timing"),
    [("[ $PPID != CALLER ] && kill -KILL $$", 1), ("[ $PPID != CALLER ] && kill -KILL $PPID", 1), ("exit 1", math.inf)],
    ids=["ptxas is killed", "the worker is killed", "ptxas fails"],
)
def test_caller_compiles_what_a_worker_could_not(our_host, failure, timing):
    assert tune(our_host, "ptxas_failure", failure) == {"places": [CALLER, *[WORKER] * 3], "timings": [1, timing, 1]}


@every_line
def test_candidates_with_descriptors_compile_tile_by_tile(our_host):
    assert tune(our_host, "descriptors") == {"compiled": [32, 32, 64, 64], "places": [WORKER] * 4}


@pytest.mark.parametrize("variable", [WORKERS, OVERLAP])
def test_bad_setting_is_named(our_host, variable):
    assert f"{variable} is 'many'" in our_host.error("/tmp/scripts/tune.py", "race", env={variable: "many"})


@pytest.mark.parametrize(
    ("arguments", "env", "overlaps"),
    [(["default", "--expected"], {}, True), (["own"], {}, False), (["default"], {OVERLAP: 0}, False)],
    ids=["by default", "the user's timer", "overlap is off"],
)
def test_only_our_timer_runs_beside_the_workers(our_host, arguments, env, overlaps):
    assert tune(our_host, "overlap", *arguments, env=env) is overlaps


@every_line
def test_clear_losers_get_few_runs(our_host, upstream):
    theirs = tune(upstream, "race")
    for bench in ("default", "wrapped"):
        ours = tune(our_host, "race", bench)
        assert (ours["best"], ours["medians"]) == (theirs["best"], theirs["medians"]) == (64, [0.1, 0.2, 0.4])
        assert ours["runs"]["128"] * 3 < theirs["runs"]["128"]
        assert ours["runs"]["128"] < ours["runs"]["64"]


def test_timing_is_upstreams_on_request(our_host, upstream):
    assert tune(our_host, "race", "own durations") == tune(upstream, "race", "own durations")
    assert tune(our_host, "race", env={WORKERS: 1}) == tune(upstream, "race")


@every_line
def test_second_thread_may_finish_while_the_first_is_timing(our_host):
    assert tune(our_host, "two_threads") == {n: [f"{n} = copy of {n}"] * 2 for n in ("1000", "2000")}


@every_line
def test_processes_that_share_a_cache_compile_each_kernel_once(our_host):
    assert tune(our_host, "ranks", env=KEPT) == {"assembled": [32, 64, 128], "heard": [32, 64, 128]}
    assert not list(our_host.cache.glob("*/lock"))


def test_process_that_died_is_not_awaited(our_host):
    our_host.error("/tmp/scripts/tune.py", "dies", env={**SETTINGS, **KEPT})
    assert list(our_host.cache.glob("*/lock"))
    assert tune(our_host, "places", env=KEPT) == [WORKER]
    assert not list(our_host.cache.glob("*/lock"))


def test_cache_may_be_pruned_during_a_tune(our_host):
    assert tune(our_host, "pruned_meanwhile") == [1, 1, 1]


def test_progress_shows_on_a_terminal_only(our_host):
    assert "compiled 3/3, timed 3/3 of double\r\x1b[Kend" in tune(our_host, "progress", "terminal")
    assert tune(our_host, "progress", "pipe") == "end\n"


@every_line
def test_tuning_result_of_another_gpu_is_a_miss(our_host):
    assert tune(our_host, "cached", env=KEPT) == {"compiled": 3, "timed": 3, "best": 128}
    assert tune(our_host, "cached", env=KEPT) == {"compiled": 0, "timed": 0, "best": 128}
    assert tune(our_host, "cached", "32,64,128", 78, env=KEPT) == {"compiled": 0, "timed": 3, "best": 128}


def test_tuning_result_of_another_tuner_is_a_miss(our_host):
    """An earlier release could give a candidate up untimed, and stored an infinite timing for it."""
    name = "_forge/tuning/search.py"
    giving_up = "timings = lambda tuner, configs, *_: {each: [1e999 if at else 1] for at, each in enumerate(configs)}\n"
    earlier = our_host.replacing(name, (our_host.triton / name).read_text() + giving_up)
    assert tune(our_host, "cached", env=KEPT, mounts=earlier)["best"] == 32
    assert tune(our_host, "cached", env=KEPT) == {"compiled": 3, "timed": 3, "best": 128}


@every_line
def test_only_a_new_candidate_is_timed(our_host):
    assert tune(our_host, "cached", "32,128", env=KEPT) == {"compiled": 2, "timed": 2, "best": 128}
    assert tune(our_host, "cached", "32,128,64", env=KEPT) == {"compiled": 1, "timed": 1, "best": 128}
    at_another_size = tune(our_host, "cached", "32,128,64,256", 132, 2008, env=KEPT)
    assert at_another_size == {"compiled": 1, "timed": 4, "best": 256}


def test_the_classes_of_version_0_1_still_compile_candidates(our_host):
    assert tune(our_host, "by_the_names_of_version_0_1") == {
        "before": [],
        "kernels": ["double_32", None, "double_64"],
        "errors": ["CompileTimeAssertionFailure"],
    }


def test_dry_run_of_version_0_1_raises_the_error_that_comes_only_once(our_host):
    assert tune(our_host, "errors_of_a_dry_run_of_version_0_1") == ["cache_key"]
