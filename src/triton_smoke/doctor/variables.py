"""Variables that were set for another day, or another installation."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping

from triton_smoke.doctor.findings import Finding, Patience
from triton_smoke.doctor.installation import Installation

TRUE = ("1", "y", "yes", "on", "true")
SWITCHES = {
    "DISABLE_PTXAS_OPT": "ptxas does not optimise",
    "TRITON_ALWAYS_COMPILE": "every process compiles every kernel again",
    "TRITON_DEBUG": "kernels carry assertions, and are slower",
    "TRITON_INTERPRET": "kernels run on the CPU, in the interpreter",
    "TRITON_KERNEL_OVERRIDE": "kernels may be replaced by files from the override directory",
    "TRITON_MPS_PLAIN": "Metal kernels are not optimised",
}
SETTINGS = {
    "PTXAS_OPTIONS": "ptxas gets further options",
    "TRITON_CACHE_MANAGER": "other code manages the cache",
    "TRITON_DEFAULT_BACKEND": "no other backend is tried",
    "TRITON_MOCK_PTX_VERSION": "the cache cannot tell one ptxas from another",
    "TRITON_MPS_IN_ORDER": "it overrules the choice of which Metal kernels run their programs in order",
    "TRITON_OVERRIDE_ARCH": "kernels are compiled for that GPU, whichever is present",
}
PROGRAM = re.compile(r"TRITON_(PTXAS|PTXAS_BLACKWELL|CUOBJDUMP|NVDISASM)_PATH")
PATH = re.compile(r"TRITON_(LIBDEVICE|LIBCUDA|LIBHIP|CUDACRT|CUDART|CUPTI_\w+)_PATH|TRITON_PLUGIN_PATHS")
READ_ONLY_CACHES, WORKERS = "TRITON_READONLY_CACHE_DIRS", "TRITON_AUTOTUNING_COMPILE_WORKERS"


def check(triton: Installation | None, patience: Patience) -> Iterator[Finding]:
    yield from list(judge(os.environ)) or [Finding("ok", "variables", "no leftover variable is in the way")]


def judge(environment: Mapping[str, str]) -> Iterator[Finding]:
    for name, value in sorted(environment.items()):
        setting, fix = f"{name}={shlex.quote(value)}", f"unset {name}"
        if name in SWITCHES and value.lower() in TRUE:
            yield Finding("warning", "variable-set", f"{setting}: {SWITCHES[name]}", fix)
        elif name in SETTINGS and value:
            yield Finding("warning", "variable-set", f"{setting}: {SETTINGS[name]}", fix)
        elif name == WORKERS and value.strip() == "1":
            yield Finding("note", "variable-set", f"{setting}: autotuning compiles one candidate at a time", fix)
        elif lack := _lack(name, value):
            yield Finding("warning", "variable-stale", f"{setting} {lack}", fix)


def _lack(name: str, value: str) -> str:
    if PROGRAM.fullmatch(name) and not shutil.which(value):
        return "names no program"
    if name == "TRITON_LIBCUDA_PATH" and value and not os.path.exists(os.path.join(value, "libcuda.so.1")):
        return "names no directory that holds libcuda.so.1"
    if name == WORKERS and not (value.strip() or "0").isdecimal():
        return "is no number of processes"
    if (PATH.fullmatch(name) or name == READ_ONLY_CACHES) and not all(
        map(os.path.exists, filter(None, value.split(os.pathsep)))
    ):
        return "names something that does not exist"
    return ""
