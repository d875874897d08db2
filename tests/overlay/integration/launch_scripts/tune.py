"""Tunes a kernel on the stub driver in the way that the argument names, and prints as JSON what happened."""

import contextlib
import hashlib
import json
import os
import pty
import re
import subprocess
import sys
import threading
from pathlib import Path

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.tools.tensor_descriptor import TensorDescriptor
from tuned_kernels import (
    PATIENCE,
    Gpu,
    Ptxas,
    Tensor,
    calls_in,
    double,
    is_running,
    launch,
    main,
    start_workers,
    timer,
    tuner,
    wait_until,
)

TOGETHER = "wait_until '[ $(calls | wc -l) -ge 3 ]'"


@triton.jit
def looping(x, out, n, BLOCK: tl.constexpr):
    total = tl.zeros((BLOCK,), tl.float32) + tl.extra.cuda.num_warps()
    for start in range(0, n, BLOCK):
        total += tl.load(x + start + tl.arange(0, BLOCK))
    while n > 3:
        total, n = total * 0.1, n // 2
    tl.store(out, tl.sum(total))


@gluon.jit
def in_gluon(x, out, n, BLOCK: gl.constexpr):
    index = gl.arange(0, BLOCK, gl.BlockedLayout([1], [32], [gl.num_warps()], [0]))
    gl.store(out + index, gl.load(x + index))


@triton.jit
def through_a_descriptor(x, out, n, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), x.load([0]))


def compilations():
    compiled = []
    triton.knobs.compilation.listener = lambda src, cache_hit, **_: cache_hit or compiled.append(src.constants[(3,)])
    return compiled


def side_by_side(how):
    """Fails unless all three candidates reach ptxas at once."""
    ptxas, kernel = Ptxas(TOGETHER), tuner(do_bench=timer)
    if how == "tune":
        launch(kernel)
    blocks = [each.src.constants[(3,)] for each in kernel.warmup(Tensor(), Tensor(), 1000, grid=(1,))]
    return {"blocks": blocks, "places": ptxas.places()}


def files(name):
    """The hashes of what is stored of each candidate, and where they were compiled."""
    start_workers()
    shapes = ((32, 4, 2), (32, 4, 3), (32, 8, 3), (64, 8, 3))
    configs = [triton.Config({"BLOCK": block}, num_warps=warps, num_stages=stages) for block, warps, stages in shapes]
    ptxas = Ptxas()
    kernels = triton.autotune(configs, key=[])(globals()[name]).warmup(Tensor(), Tensor(), 1000, grid=(1,))
    stages = [{stage: repr(text).encode() for stage, text in kernel.asm.items()} for kernel in kernels]
    hashes = [{stage: hashlib.sha256(text).hexdigest() for stage, text in each.items()} for each in stages]
    return {"hashes": hashes, "places": sorted(set(ptxas.places()))}


def places(before=""):
    start_workers()
    ptxas = Ptxas()
    exec(before)
    launch(tuner(do_bench=timer))
    return sorted(set(ptxas.places()))


def places_with_no_server(before):
    exec(before)
    ptxas = Ptxas("sleep 0.2")
    launch(tuner(do_bench=timer))
    launch(tuner((256, 512), do_bench=timer))
    return ptxas.places()


def allocators(before=""):
    """Those that are loaded in each kind of process."""
    start_workers()
    exec(before)
    Ptxas("[ $block = 64 ] && cp /proc/$PPID/maps /tmp && cp /proc/$$/maps /tmp/ptxas")
    launch(tuner(do_bench=timer))
    maps = {"caller": "/proc/self/maps", "worker": "/tmp/maps", "ptxas": "/tmp/ptxas"}
    found = {name: re.findall(r"lib(?:heap|jemalloc)\S+", Path(path).read_text()) for name, path in maps.items()}
    return {name: sorted(set(libraries)) for name, libraries in found.items()}


def descriptors():
    """A hook sets the block shape, which is part of the signature."""
    start_workers()

    def hook(args):
        args["x"].block_shape = [args["BLOCK"]]

    tensor, compiled, ptxas = Tensor(), compilations(), Ptxas()
    tensor.dtype = tl.float32
    configs = [triton.Config({"BLOCK": block}, warps, pre_hook=hook) for block in (32, 64) for warps in (2, 4)]
    triton.runtime.driver.active.launcher_cls = lambda *_: lambda *_: None  # the stub cannot encode a descriptor
    kernel = triton.autotune(configs, key=[], do_bench=timer)(through_a_descriptor)
    kernel[(1,)](TensorDescriptor(tensor, [1024], [1], [32]), Tensor(), 1000)
    return {"compiled": compiled, "places": ptxas.places()}


def ptxas_failure(failure):
    """It fails for one candidate, in a worker alone if it is killed."""
    start_workers()
    ptxas = Ptxas(f"[ $block = 64 ] && {failure.replace('CALLER', str(os.getpid()))}")
    with contextlib.redirect_stdout(None):
        launch(kernel := tuner(do_bench=timer))
    return {"places": sorted(ptxas.places()), "timings": [timing[0] for timing in kernel.configs_timings.values()]}


def server_of_the_workers():
    """Whether it leaves when idle, and whether a later tune gets another."""
    start_workers()
    ptxas = Ptxas(f"cut -d' ' -f4 /proc/$PPID/stat > {(noted := Path('/tmp/server'))}")
    launch(tuner(do_bench=timer))
    left = wait_until(lambda: not is_running(int(noted.read_text())))
    start_workers()
    launch(tuner((256, 512), do_bench=timer))
    return {"left": left, "places": ptxas.places()}


def overlap(bench):
    """Whether the first candidate was launched while the last still compiled."""
    start_workers()
    gpu, launched, finished, seen = Gpu({32: 0.1, 64: 0.4, 128: 0.8}), Path("/tmp/launched"), Path("/tmp/finished"), []
    hold = f"wait_until '[ -e {launched} ]'" if "--expected" in sys.argv else "sleep 1"
    Ptxas(f"[ $block = 128 ] && {hold} && touch {finished}")

    def grid(meta):
        seen.append(not finished.exists())
        launched.touch()
        return gpu.grid(meta)

    launch(tuner(do_bench=timer if bench == "own" else None), grid)
    return seen[0]


def race(bench="default"):
    gpu = Gpu({32: 0.2, 64: 0.1, 128: 0.4})
    benches = {
        "default": None,
        "wrapped": lambda call, quantiles: triton.runtime.driver.active.get_benchmarker()(call, quantiles=quantiles),
        "own durations": lambda call, quantiles: triton.testing.do_bench(call, rep=50, quantiles=quantiles),
    }
    kernel = tuner((64, 32, 128), do_bench=benches[bench])
    kernel.warmup(Tensor(), Tensor(), 1000, grid=(1,))
    launch(kernel, gpu.grid)
    medians = [round(timing[0], 6) for timing in kernel.configs_timings.values()]
    return {"best": kernel.best_config.kwargs["BLOCK"], "runs": gpu.runs, "medians": medians}


def two_threads():
    timing, finished, logs = threading.Event(), threading.Event(), {1000: [], 2000: []}

    def grid(meta):
        # Between the hooks that save and restore x, the other thread makes a whole call.
        if meta["n"] == 1000 and not timing.is_set():
            timing.set()
            assert finished.wait(PATIENCE)
        return (1,)

    def call(n):
        kernel[grid](Tensor(str(n), logs[n]), Tensor(), n)

    def second():
        timing.wait(PATIENCE)
        call(2000)
        finished.set()

    kernel = tuner((32, 64), do_bench=timer, restore_value=["x"])
    threading.Thread(target=second).start()
    call(1000)
    return logs


def rank(log):
    start_workers()
    compiled = compilations()
    Ptxas("sleep 0.3", log)
    print(flush=True)
    sys.stdin.read()
    launch(tuner(do_bench=timer))
    return compiled


def ranks():
    """Starts three at the same moment. Gives the kernels that ptxas saw, and those that the ranks were told of."""
    command, pipes = (
        [sys.executable, __file__, "rank", "/tmp/log"],
        {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE},
    )
    processes = [subprocess.Popen(command, **pipes) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
    heard = [block for process in processes for block in json.loads(process.stdout.read())]
    return {"assembled": sorted(call[0] for call in calls_in("/tmp/log")), "heard": sorted(heard)}


def dies():
    Ptxas("kill -KILL $PPID $$")
    double[(1,)](Tensor(), Tensor(), 1000, BLOCK=32)


def pruned_meanwhile():
    """All that can be removed of the cache is, while one candidate is in ptxas and before each is timed."""
    start_workers()
    prune = f"{sys.executable} -m triton._forge.cache.cli prune --max-size 0 >&2"
    Ptxas(f"[ $block = 64 ] && {prune}")
    bench = lambda *arguments, **options: os.system(prune) or timer(*arguments, **options)  # noqa: E731
    launch(kernel := tuner(do_bench=bench, cache_results=True))
    return [timing[0] for timing in kernel.configs_timings.values()]


def progress(where):
    from triton._forge.tuning import progress

    start_workers()
    progress.QUIET_SECONDS = 0
    reader, writer = pty.openpty() if where == "terminal" else os.pipe()
    with open(writer, "w") as stream, contextlib.redirect_stderr(stream):
        launch(tuner(do_bench=timer))
        print("end", file=stream, flush=True)
        shown = b""
        while b"end" not in shown:
            shown += os.read(reader, 1 << 16)
    return shown.decode()


def cached(blocks="32,64,128", multiprocessors="132", n="1000"):
    utils, timed = triton.runtime.driver.active.utils, []
    properties = {**utils.get_device_properties(0), "multiprocessor_count": int(multiprocessors)}
    utils.get_device_properties = lambda device: properties
    compiled = compilations()

    def bench(call, quantiles):
        call()
        return [1 / timed[-1]] * 3

    configs = [triton.Config({"BLOCK": int(block)}) for block in blocks.split(",")]
    kernel = triton.autotune(configs, key=[], do_bench=bench, cache_results=True)(double)
    launch(kernel, lambda meta: timed.append(meta["BLOCK"]) or (1,), int(n))
    return {"compiled": len(compiled), "timed": len(timed) - 1, "best": kernel.best_config.kwargs["BLOCK"]}


def by_the_names_of_version_0_1():
    from triton._forge.tuning import batch, overlap, progress, race

    kernel, compiled, shown = tuner([32, 16, 64]), compilations(), progress.Progress("double")

    def warm_up(config):
        return double.warmup(Tensor(), Tensor(), 1000, grid=(1,), **config.all_kwargs())

    with batch.compiling(kernel, kernel.configs, warm_up, shown) as started:
        before = list(compiled)
        timings = overlap.Overlap(kernel.configs, started.kernel, started, race.Race(), shown).run()
    errors = [type(job.error).__name__ for job in started.jobs.values() if job.error]
    return {"before": before, "kernels": [each and each.name for each in timings.values()], "errors": errors}


def errors_of_a_dry_run_of_version_0_1():
    """Which of two errors `intercept` passes on."""
    from triton._forge.tuning import handover

    def cache_key():
        raise KeyError

    def launch():
        raise ValueError

    raised = []
    for dry_run in (cache_key, launch):
        try:
            handover.intercept(double, dry_run)
        except (KeyError, ValueError):
            raised.append(dry_run.__name__)
    return raised


if __name__ == "__main__":
    main(globals())
