"""Runs the scripts that tune, on our Triton and on the official wheel. Load it after `launch_hosts`.

PYTEST_DONT_REWRITE: test modules import it first, and it has no assertion.
"""

import json

import pytest

WORKERS, OVERLAP = "TRITON_AUTOTUNING_COMPILE_WORKERS", "TRITON_AUTOTUNING_OVERLAP_BENCH"
# Line information holds Triton's own path, and 3.9 warns if the last is unset.
SETTINGS = {WORKERS: 4, "TRITON_DISABLE_LINE_INFO": 1, "TRITON_DEFAULT_FP_FUSION": 1}


def tune(host, *arguments, script="tune.py", env=None, mounts=()):
    printed = host.output(f"/tmp/scripts/{script}", *arguments, env={**SETTINGS, **(env or {})}, mounts=mounts)
    return json.loads(printed.splitlines()[-1])


@pytest.fixture(scope="session")
def official_hosts():
    return {}


@pytest.fixture
def upstream(official_hosts, official_host, triton_line):
    """One host for all tests of a line, as the official wheel first compiles its driver."""
    return official_hosts.setdefault(triton_line, official_host)
