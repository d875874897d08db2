"""The workers' allocator is sound, and reaches the workers alone."""

import pytest

from tests.overlay.integration.launch_hosts import every_line
from tests.overlay.integration.launch_tuning import tune

pytest_plugins = ["tests.overlay.integration.launch_hosts"]

LIBRARY = "_forge/lib/libheap.so"


@pytest.mark.parametrize(("case", "served"), [("usual", "true"), ("full", "false"), ("limited", "false")])
def test_blocks_keep_their_contents_across_threads_and_forks(our_host, case, served):
    env = {"LD_PRELOAD": our_host.triton / LIBRARY}
    assert our_host.output("/tmp/scripts/allocate.py", case, env=env) == served


@every_line
def test_only_workers_use_it(our_host):
    assert tune(our_host, "allocators") == {"caller": [], "worker": ["libheap.so"], "ptxas": []}


def test_it_is_found_below_a_directory_with_a_space(our_host):
    (our_host.tmp / "my site").mkdir()
    mounts = ["--ro-bind", our_host.triton.parent, "/tmp/my site"]
    env = {"PYTHONPATH": "/tmp/my site", "LD_LIBRARY_PATH": f"/tmp/driver:{our_host.prefix / 'lib'}"}
    before = "assert triton.__file__.startswith('/tmp/my site/')"
    assert tune(our_host, "allocators", before, env=env, mounts=mounts)["worker"] == ["libheap.so"]


def test_workers_run_without_it(our_host):
    assert tune(our_host, "allocators", mounts=["--tmpfs", (our_host.triton / LIBRARY).parent])["worker"] == []


def test_workers_still_run_where_libtriton_is_deeply_bound(our_host):
    assert tune(our_host, "places", env={"TRITON_DEEPBIND": 1}) == ["worker"]


def test_workers_run_beside_an_allocator_that_the_user_preloads(crowded_host, jemalloc):
    seen = tune(crowded_host, "allocators", env=jemalloc)
    theirs = ["libjemalloc.so.2"]
    assert seen == {"caller": theirs, "worker": ["libheap.so", *theirs], "ptxas": theirs}
