"""Microseconds that the host spends on one launch of a compiled kernel."""

import statistics
import timeit

from benchmarks.workloads import device
from benchmarks.workloads.kernels import scale

LAUNCHES = 500  # few enough that a GPU's queue does not fill
x, out = device.vector(1.0), device.vector(0.0)
timer = timeit.Timer(lambda: scale[(1,)](x, out, device.LENGTH, BLOCK=device.LENGTH), setup=device.synchronize)
print("microseconds", statistics.median(timer.repeat(40, LAUNCHES)) / LAUNCHES * 1e6)
