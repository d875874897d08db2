"""What the survey's command and the random kernels' have in common."""

import contextlib
import os
import re
import tempfile
import textwrap
from pathlib import Path
from unittest import mock

import triton

from tools.judge.metal import STATUSES, Verdict

CPU_SECONDS = 120  # for one launch
DIED = Verdict("crash", f"the process died, or took over {CPU_SECONDS} seconds")


def add_flags(parser):
    parser.add_argument("--clang", type=Path, help="also check each shader with this clang")
    parser.add_argument("--out", type=Path, help="keep the MSL of each failure in this directory")


@contextlib.contextmanager
def on_stand_in():
    """Compiles afresh, and leaves nothing in the user's caches unless a variable names one."""
    with tempfile.TemporaryDirectory() as directory:
        caches = {"TRITON_CACHE_DIR": directory, "TRITON_MPS_CPU_CACHE_DIR": directory}
        with mock.patch.dict(os.environ, caches | os.environ | {"TRITON_MPS_DEVICE": "cpu"}):
            yield


def core():
    is_portable = getattr(triton._C.libtriton, "PORTABLE", False)
    return f"Triton {triton.__version__}, {'portable' if is_portable else 'native'} core"


def report(name, verdict, out):
    if verdict.status == "right" and not verdict.detail:
        return
    print(f"{verdict.status}: {name}\n{textwrap.indent(verdict.detail[:1500].rstrip(), '    ')}", flush=True)
    if out and verdict.msl:
        out.mkdir(parents=True, exist_ok=True)
        (out / f"{re.sub(r'[^A-Za-z0-9_=-]+', '.', name)[-200:].strip('.')}.metal").write_text(verdict.msl)


def progress(statuses, total):
    if len(statuses) % 100 == 0 and len(statuses) < total:
        print(f"{len(statuses)} of {total}: {counted(statuses)}", flush=True)


def counted(statuses):
    return ", ".join(f"{statuses.count(each)} {each}" for each in reversed(STATUSES) if each in statuses)
