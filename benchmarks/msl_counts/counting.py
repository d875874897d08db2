"""A CPU stand-in that counts, as the kernel runs, each load, store, barrier, shuffle and matrix operation."""

import ctypes
import re
from collections import Counter
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from triton_apple import stand_in
from triton_apple.runtime.devices import CPUStandIn

PRELUDE = """using namespace metal;
__attribute__((visibility("default"))) long counts[%d];
#define COUNTED(site, function, ...) (counts[site]++, function(__VA_ARGS__))
template <class T, int site> struct CountedLoad {
  T *at;
  CountedLoad(void *at) : at((T *)at) {}
  T &operator*() { return counts[site]++, *at; }
};
"""
CALL = re.compile(r"\b(threadgroup_barrier|simdgroup_\w+|simd_\w+)\((?=.*?(?:\(ushort\)(\d+)\))?;)")
# A store starts its line, and a load never does.
LOAD = re.compile(r"(?<=[=?] )\*\(device ([a-z]+)(\d?)\*\)(?=.*?\btt_a\d+_(\w+))")
SHARED = re.compile(r"(^ *)?(\btt_base\d+|\(\(threadgroup \w+\*\)tt_scratch\))\[", re.MULTILINE)

STORES, READS = "elements stored to threadgroup memory", "elements read from threadgroup memory"


def instrumented(source: str) -> tuple[str, list[str]]:
    """The same MSL with a counter at each place, and what each counter counts."""
    sites: list[str] = []

    def site(what: str) -> int:
        sites.append(what)
        return len(sites) - 1

    def call(found: re.Match[str]) -> str:
        return f"COUNTED({site(f'shuffle by {found[2]}' if found[1] == 'simd_shuffle_xor' else found[1])}, {found[1]}, "

    def load(found: re.Match[str]) -> str:
        return f"*(CountedLoad<{found[1]}{found[2]}, {site(f'load of {found[2] or 1} from {found[3]}')}>)"

    def shared(found: re.Match[str]) -> str:
        return f"{found[1] or ''}(counts[{site(READS if found[1] is None else STORES)}]++, {found[2]})["

    source = re.sub(r"//.*", "", source)
    for pattern, replacement in ((CALL, call), (LOAD, load), (SHARED, shared)):
        source = pattern.sub(replacement, source)
    return source.replace("using namespace metal;\n", PRELUDE % (len(sites) + 1)), sites


class CountingStandIn(CPUStandIn):
    def __init__(self) -> None:
        self.counts: dict[str, float] = {}  # of the last launch, for an average thread

    def compile_shader(self, source: str) -> Any:
        text, sites = instrumented(source)
        kernels = vars(stand_in.compile_shader(text))
        return SimpleNamespace(**{name: self._counting(kernel, sites) for name, kernel in kernels.items()})

    def _counting(self, kernel: stand_in.Kernel, sites: list[str]) -> Callable[..., None]:
        counters = (ctypes.c_long * len(sites)).in_dll(kernel.library, "counts")

        def launch(*arguments: Any, threads: Sequence[int], group_size: Sequence[int]) -> None:
            counters[:] = [0] * len(sites)
            kernel(*arguments, threads=threads, group_size=group_size)
            totals: Counter[str] = Counter()
            for what, count in zip(sites, counters, strict=True):
                totals[what] += count
            self.counts = {what: count / (threads[0] * threads[1] * threads[2]) for what, count in totals.items()}

        return launch
