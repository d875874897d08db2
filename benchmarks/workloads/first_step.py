"""Seconds of a layer's first forward and backward step. With --later, also what steps and launches cost afterwards.

The layers `small` and `untimed` are one tune of two one-line kernels. With --stub, all runs on the stub driver.
"""

import sys
import time
from collections.abc import Callable

import torch
import triton

from benchmarks.workloads import stub_gpu
from benchmarks.workloads.kernels import scale
from benchmarks.workloads.layers import LAYERS, Step

LATER_STEPS = 50
DEVICE = "cpu" if "--stub" in sys.argv else "cuda"


def gpu_microseconds(step: Callable[[], object]) -> float:
    """The sum of a step's kernels, so that the gaps in which the GPU waits for Python do not count."""
    for _ in range(LATER_STEPS):
        step()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(LATER_STEPS):
            step()
        torch.cuda.synchronize()
    return float(sum(event.self_device_time_total for event in profile.key_averages()) / LATER_STEPS)


def tuned_launch_microseconds(launches: int = 1000, rounds: int = 20) -> float:
    x = torch.ones(1024, device=DEVICE)
    configs = [triton.Config({"BLOCK": 1024}, num_warps=warps) for warps in (4, 8)]
    launch = triton.autotune(configs, key=[])(scale)[(1,)]
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        for _ in range(launches):
            launch(x, x, 1024)
        seconds.append(time.perf_counter() - start)
        torch.cuda.synchronize()
    return min(seconds) / launches * 1e6


def two_small_candidates(device: str, timed: bool) -> Step:
    """Where workers gain least. Another kernel has paid for what a process does only once."""
    x = torch.ones(1024, device=device)
    scale[(1,)](x, x, 1024, BLOCK=32)
    configs = [triton.Config({"BLOCK": block}) for block in (512, 1024)]
    timer = None if timed else lambda launch, quantiles: launch() or [1.0] * 3
    kernel = triton.autotune(configs, key=[], do_bench=timer)(scale)
    return lambda: kernel[(1,)](x, x, 1024) and []


def main() -> None:
    if DEVICE == "cpu":
        stub_gpu.install()
    torch.manual_seed(0)
    name = sys.argv[1]
    step = LAYERS[name](DEVICE) if name in LAYERS else two_small_candidates(DEVICE, timed=name == "small")
    torch.cuda.synchronize()
    start = time.monotonic()
    results = step()
    torch.cuda.synchronize()
    print("seconds", time.monotonic() - start, flush=True)
    for index, result in enumerate(results if DEVICE == "cuda" else ()):  # on the stub, no kernel has written them
        print(f"norm{index}", result.float().norm().item())
    if "--later" in sys.argv:
        print("launch", tuned_launch_microseconds())
    if "--later" in sys.argv and DEVICE == "cuda":
        print("gpu", gpu_microseconds(step))


if __name__ == "__main__":
    main()
