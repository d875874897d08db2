"""Quicker memory for a process that only compiles. The user's own program keeps its allocator."""

import contextlib
import mmap
import os
from collections.abc import Iterator, Mapping
from typing import Any

from triton._forge import loader, record

LIBRARY = os.path.join(record.ROOT, "_forge", "lib", "libheap.so")  # built from heap.c, for Linux alone
# Where pages have 64 KB, as on many Arm hosts, each huge page would take 512 MB.
HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"} if mmap.PAGESIZE == 4096 else {}


@contextlib.contextmanager
def preloading(environment: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """The arguments with which `subprocess.Popen` gives a child this environment and our allocator."""
    environment = {**HUGE_PAGES, **environment}
    # The child may bind libtriton as we did, and would then give our blocks to the C library's free().
    if loader.is_deeply_bound or not os.path.exists(LIBRARY):
        yield {"env": environment}
        return
    with open(LIBRARY, "rb") as library:
        # By descriptor, as the list cannot hold a path with a space. It comes last, so an allocator of the user's wins.
        environment["LD_PRELOAD"] = f"{environment.get('LD_PRELOAD', '')} /proc/self/fd/{library.fileno()}"
        yield {"env": environment, "pass_fds": [library.fileno()]}
