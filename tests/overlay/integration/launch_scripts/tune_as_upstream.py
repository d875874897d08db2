"""Programs that could tell a tuner from upstream's. Each runs on the official wheel too, and prints what it saw."""

import collections
import contextlib
import copy
import gc
import io
import json
import os
import resource
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from pathlib import Path

import triton
import triton.language as tl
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

HANG = f"exec sleep {10 * PATIENCE}"


@triton.jit
def unhashable(x, out, n, BLOCK: tl.constexpr):
    if BLOCK == 0:
        time.sleep(1)


@triton.jit
def talkative(x, out, n, BLOCK: tl.constexpr):
    tl.static_print("compiling", BLOCK)
    tl.static_assert(BLOCK != 16)


def callbacks(kind):
    """All that the user's code sees of a tune in which one candidate is pruned and one fails to compile."""
    start_workers()
    log, costs = [], iter([3.0, 1.0, 2.0])

    def bench(call, quantiles):
        log.append(f"bench {quantiles}")
        call()
        return [next(costs)] * 3

    def grid(meta):
        log.append(f"launch {meta['BLOCK']} {meta['EVEN']}")
        return (1,)

    def compiled(fn, compile, is_manual_warmup, **_):
        log.append(f"{fn.name} {compile['constants'][(3,)]} {is_manual_warmup}")

    def listen(src, cache_hit, metadata, metadata_group, times):
        stages = [stage for stage, _ in times.lowering_stages]
        log.append(f"heard {src.constants[(3,)]} {cache_hit} {sorted(metadata)} {list(metadata_group)} {stages}")

    triton.knobs.runtime.jit_post_compile_hook, triton.knobs.compilation.listener = compiled, listen
    options = {"reset_to_zero": ["out"], "restore_value": ["x"]}
    if kind == "hooks":
        triton.knobs.runtime.jit_cache_hook = compiled
        double.add_pre_run_hook(lambda *_, **kwargs: log.append(f"pre-run {kwargs['BLOCK']}"))
        options = {
            "config_hook": lambda args: log.append(f"config {args['BLOCK']}"),
            "pre_hook": lambda args, reset_only=False: log.append(f"pre {args['BLOCK']} {reset_only}"),
            "post_hook": lambda args, exception: log.append(f"post {args['BLOCK']} {type(exception).__name__}"),
        }
    kernel = tuner(
        (32, 16, 64, 128, 256),
        triton.heuristics({"EVEN": lambda args: args["n"] % args["BLOCK"] == 0})(double),
        prune_configs_by={"early_config_prune": lambda configs, args, **_: configs[:-1]},
        do_bench=bench,
        **options,
    )
    kernel[grid](Tensor("x", log), Tensor("out", log), 192)
    timings = [[config.kwargs, timing] for config, timing in kernel.configs_timings.items()]
    return {"log": log, "timings": timings, "best": kernel.best_config.kwargs}


def prints():
    start_workers()
    configs = [triton.Config({"BLOCK": block}, num_warps=warps) for block in (32, 16, 64) for warps in (4, 8)]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        timed = triton.autotune(configs, key=[], do_bench=lambda *a, **k: print("timing") or timer(*a, **k))(talkative)
        launch(timed)
    return printed.getvalue().splitlines()


def fatal_error():
    start_workers()
    launched = []
    try:
        launch(tuner((32, 48, 64), do_bench=timer), lambda meta: launched.append(meta["BLOCK"]) or (1,))
    except triton.CompilationError as error:
        return f"{launched} {error}"


def error_in_the_hash():
    try:
        launch(tuner(kernel=unhashable, do_bench=timer))
    except RuntimeError as error:
        return str(error)


def time_limit(where):
    """The limit passes once, when the second candidate is at `where`."""
    start_workers()
    alarms = [signal.SIGALRM]

    def expire(*_):
        raise TimeoutError

    def passing(place, block):
        if (place, block) == (where, 64) and alarms:
            signal.raise_signal(alarms.pop())
        return f"double_{block}"

    signal.signal(signal.SIGALRM, expire)
    # The pause lets the official wheel start to wait for ptxas. A signal before that leaves ptxas running for good.
    Ptxas(f"[ $block = 64 ] && sleep 1 && kill -ALRM {os.getpid()} && {HANG}" if where == "ptxas" else "")
    kernel = triton.jit(repr=lambda call: passing("front end", call.constants["BLOCK"]))(double.fn)
    kernel = triton.heuristics({"EVEN": lambda args: not passing("heuristic", args["BLOCK"])})(kernel)
    kernel = tuner(kernel=kernel, config_hook=lambda args: passing("hook", args["BLOCK"]), do_bench=timer)
    try:
        launch(kernel)
    except TimeoutError:
        return {"raised": True, "tuned": bool(kernel.cache)}


def stuck(log, how):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    start_workers()
    Ptxas(HANG, log)
    if how != "daemon thread":
        return launch(tuner(do_bench=timer))
    threading.Thread(target=launch, args=(tuner(do_bench=timer),), daemon=True).start()
    return sys.stdin.read()


def ended(how, *checks):
    """Ends a program whose ptxas hangs. Gives its status, and what it has left behind."""
    with tempfile.TemporaryDirectory() as temporary, tempfile.NamedTemporaryFile() as log:
        command, env = [sys.executable, __file__, "stuck", log.name, how], {**os.environ, "TMPDIR": temporary}
        quiet = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        program = subprocess.Popen(command, env=env, start_new_session=True, **quiet)
        assert wait_until(lambda: calls_in(log.name))
        program.stdin.close()
        if how != "daemon thread":
            os.killpg(program.pid, getattr(signal, how))
        seen = {"status": program.wait(PATIENCE)}
        with contextlib.suppress(ProcessLookupError):  # upstream's ptxas outlives a daemon thread
            os.killpg(program.pid, signal.SIGKILL)
        seen["all ended"] = wait_until(
            lambda: not any(is_running(each) for call in calls_in(log.name) for each in call[1:])
        )
        if "files" in checks:
            seen["files removed"] = wait_until(lambda: not list(Path(temporary).glob("triton-*")))
        return seen


def failing_candidate_frees_the_tensors():
    start_workers()
    gc.disable()

    def layer():
        argument, local = Tensor(), Tensor()
        tuner((32, 16, 64), do_bench=timer)[(1,)](argument, Tensor(), 1000)
        return weakref.ref(argument), weakref.ref(local)

    return [reference() is None for reference in layer()]


def own_cache_manager():
    start_workers()
    database = sqlite3.connect(":memory:")
    database.execute("create table stored (name)")

    class Noting(triton.runtime.cache.FileCacheManager):
        def put(self, data, filename, binary=True):
            database.execute("insert into stored values (?)", (filename,))
            return super().put(data, filename, binary)

    triton.knobs.cache.manager_class = Noting
    launch(tuner(do_bench=timer))
    return database.execute("select count(*) from stored where name like '%.cubin'").fetchone()[0]


def patched_stage():
    start_workers()
    backend, calls = triton.backends.nvidia.compiler.CUDABackend, []
    make_ptx = backend.make_ptx
    backend.make_ptx = lambda *arguments: calls.append(1) or make_ptx(*arguments)
    launch(tuner(do_bench=timer))
    return len(calls)


def process_state():
    """What a tune has changed of the signals, the threads and the children."""

    def state():
        handlers = [signal.getsignal(number) for number in signal.valid_signals()]
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [])
        return {"handlers": handlers, "blocked": blocked, "threads": threading.enumerate()}

    before = state()
    launch(tuner(do_bench=timer))
    changed = [name for name, value in state().items() if value != before[name]]
    with contextlib.suppress(ChildProcessError):
        changed.append(f"child {os.waitpid(-1, os.WNOHANG)}")
    return changed


def interrupt_under_gevent(directory):
    sys.path.append(directory)
    from gevent import monkey

    monkey.patch_all()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    start_workers()
    launch(tuner(do_bench=timer))
    try:
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(1)
    except KeyboardInterrupt:
        return "interrupted"


def slow_to_compile_but_best():
    """All three spill registers. Gives the choice of a first tune, and of one that reads it from the cache."""
    start_workers()
    gpu, utils = Gpu({32: 4, 64: 2, 128: 0.5}), triton.runtime.driver.active.utils
    load = utils.load_binary
    utils.load_binary = lambda *arguments: (*(loaded := load(*arguments))[:3], 500, *loaded[4:])
    Ptxas("[ $block = 128 ] && sleep 1")
    kernels = [tuner(cache_results=True) for _ in range(2)]
    return [launch(kernel, gpu.grid) and kernel.best_config.kwargs["BLOCK"] for kernel in kernels]


def rank():
    start_workers()
    gpu, order = Gpu({32: 0.1, 64: 0.4, 128: 0.8}), []
    Ptxas("[ $block = 32 ] && sleep 0.5")
    launch(tuner(), lambda meta: order.append(meta["BLOCK"]) or gpu.grid(meta))
    return [block for at, block in enumerate(order) if order[at - 1 : at] != [block]]


def orders_of_two_ranks():
    command, env = [sys.executable, __file__, "rank"], {**os.environ, "WORLD_SIZE": "2"}
    ranks = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE) for _ in range(2)]
    return [json.loads(each.communicate(timeout=PATIENCE)[0]) for each in ranks]


def little_address_space():
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 100 * 10**6,) * 2)
    start_workers()
    launch(kernel := tuner((32, 64, 128, 256, 512, 1024), do_bench=timer))
    return [timing[0] for timing in kernel.configs_timings.values()]


def hook_that_sets_a_variable(name):
    """Whether each candidate's ptxas saw the variable as its hook had set it."""
    start_workers()
    Ptxas(f'echo "${name}" > {(directory := tempfile.mkdtemp())}/$block')
    launch(tuner(config_hook=lambda args: os.environ.update({name: str(int(args["BLOCK"] == 64))}), do_bench=timer))
    return {path.name: path.read_text().strip() for path in Path(directory).iterdir()}


def attributes():
    seen = []
    kernel = tuner(config_hook=lambda args: seen.append(kernel.nargs["n"]), do_bench=timer)
    for _ in range(2):
        launch(kernel, lambda meta: seen.append(kernel.nargs["n"]) or (1,))
    twin = copy.copy(kernel)
    twin.configs_timings = {}
    kept = len(kernel.configs_timings)
    del kernel.configs_timings
    return {"n": seen, "after": kernel.nargs, "kept": kept, "deleted": not hasattr(kernel, "configs_timings")}


def hook_that_launches_the_same_kernel():
    start_workers()
    calls = collections.Counter()

    def hook(args):
        calls["began"] += 1
        double[(1,)](Tensor(), Tensor(), 1000, BLOCK=8 * args["BLOCK"])
        calls["ended"] += 1

    launch(tuner((32, 64), config_hook=hook, do_bench=timer))
    return calls


def fork_after_a_tune():
    start_workers()
    launch(tuner(do_bench=timer))
    if (child := os.fork()) == 0:
        launch(tuner((256, 512), do_bench=timer))
        sys.exit(0)
    status = os.wait()
    launch(kernel := tuner((1024, 2048), do_bench=timer))
    return {"waited for its own": status == (child, 0), "timed": len(kernel.configs_timings)}


def compile_one(log, before=""):
    Ptxas(before, log)
    double[(1,)](Tensor(), Tensor(), 1000, BLOCK=32)


def beside_a_suspended_process():
    """Gives what a process says while it compiles the kernel that a suspended one had begun."""
    with tempfile.NamedTemporaryFile() as log:
        command = [sys.executable, __file__, "compile_one", log.name]
        suspended = subprocess.Popen([*command, HANG], start_new_session=True)
        try:
            assert wait_until(lambda: calls_in(log.name))
            os.killpg(suspended.pid, signal.SIGSTOP)
            return subprocess.run(command, check=True, capture_output=True, text=True, timeout=PATIENCE).stderr
        finally:
            os.killpg(suspended.pid, signal.SIGKILL)


if __name__ == "__main__":
    main(globals())
