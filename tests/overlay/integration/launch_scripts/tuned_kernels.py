"""What the scripts that tune on the stub driver share: a kernel, tensors, a clock, and a ptxas that can be held up."""

import collections
import contextlib
import json
import os
import shlex
import sys
import tempfile
import time
from pathlib import Path

import triton
import triton.language as tl

PATIENCE = 60
BLOCKS = (32, 64, 128)


@triton.jit(repr=lambda call: f"double_{call.constants['BLOCK']}")
def double(x, out, n, BLOCK: tl.constexpr, EVEN: tl.constexpr = False):
    tl.static_assert(BLOCK != 16)
    index = tl.arange(0, BLOCK)
    tl.store(out + index, 2 * tl.load(x + index, mask=index < n), mask=index < n)


class Tensor:
    dtype = "float32"

    def __init__(self, name="", log=None):
        self.name, self.log = name, [] if log is None else log

    def data_ptr(self):
        return 4096

    def zero_(self):
        self.log.append(f"zero {self.name}")

    def clone(self):
        return Tensor(f"copy of {self.name}")

    def copy_(self, other):
        self.log.append(f"{self.name} = {other.name}")


class Gpu:
    """Gives the driver a clock on which a launch takes what `costs` says of its BLOCK, in milliseconds."""

    def __init__(self, costs):
        self.costs, self.now, self.runs = costs, 0.0, collections.Counter()
        with contextlib.suppress(ImportError):
            from triton._forge.tuning import race

            race.IDLE_SECONDS = 3600  # or a busy host would add warm-up runs
        active = triton.runtime.driver.active
        active.get_device_interface = lambda: self
        active.get_empty_cache_for_benchmark = lambda: None
        active.clear_cache = lambda cache: self.advance(0.1)

    def advance(self, milliseconds):
        self.now += milliseconds

    def grid(self, meta):
        self.runs[meta["BLOCK"]] += 1
        self.advance(self.costs[meta["BLOCK"]])
        return (1,)

    def synchronize(self):
        pass

    def Event(self, enable_timing):
        return Event(self)


class Event:
    def __init__(self, gpu):
        self.gpu = gpu

    def record(self):
        self.time = self.gpu.now

    def elapsed_time(self, end):
        return end.time - self.time


def timer(launch, quantiles):
    launch()
    return [1.0] * len(quantiles)


def tuner(blocks=BLOCKS, kernel=double, config_hook=None, **options):
    configs = [triton.Config({"BLOCK": block}, pre_hook=config_hook) for block in blocks]
    return triton.autotune(configs, key=["n"], **options)(kernel)


def launch(kernel, grid=(1,), n=1000):
    return kernel[grid](Tensor(), Tensor(), n)


class Ptxas:
    """Runs the shell code `before` each time, with $block set. `calls` prints a line for each call so far."""

    def __init__(self, before="", log=None):
        directory = Path(tempfile.mkdtemp())
        self.log = Path(log or directory / "log")
        self.log.touch()
        script, real = directory / "ptxas", triton.backends.nvidia.compiler.get_ptxas(90).path
        script.write_text(f"""#!/bin/sh
calls() {{ cat {self.log}; }}
wait_until() {{ for _ in $(seq {PATIENCE * 20}); do eval "$1" && return; sleep 0.05; done; exit 1; }}
for word; do
  case $word in *.ptx)
    block=$(sed -n 's/.*[.]entry .*_\\([0-9]*\\)(.*/\\1/p' "$word")
    echo "${{block:-0}} $$ $PPID" >> {self.log}
    {before}
  esac
done
exec {shlex.quote(real)} "$@"
""")
        script.chmod(0o755)
        triton.knobs.nvidia.ptxas = triton.knobs.nvidia.ptxas_blackwell = str(script)

    def places(self):
        """Where each kernel was assembled, in the order of their blocks."""
        return ["caller" if parent == os.getpid() else "worker" for _, _, parent in sorted(calls_in(self.log))]


def calls_in(log):
    """The block, the process and the parent process of each call of ptxas."""
    return [tuple(map(int, line.split())) for line in Path(log).read_text().splitlines()]


def wait_until(condition):
    """Whether it came true in time."""
    deadline = time.monotonic() + PATIENCE
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return bool(condition())


def is_running(process):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def start_workers():
    """These kernels are so small that the caller would compile them all before the first worker is ready."""
    with contextlib.suppress(ImportError):
        from triton._forge.tuning import pool

        assert wait_until(pool.server().is_ready)


def main(scenarios):
    """Runs the one that the arguments name, and prints its result as JSON. The cache is empty unless one is named."""
    name, *arguments = (word for word in sys.argv[1:] if not word.startswith("--"))
    triton.runtime.driver.active.get_current_target()  # the official wheel compiles its driver, once for each host
    triton.knobs.cache.dir = os.environ.get("TRITON_CACHE_DIR") or tempfile.mkdtemp()
    print(json.dumps(scenarios[name](*arguments)))
