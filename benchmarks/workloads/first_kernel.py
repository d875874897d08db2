"""Seconds until a first kernel has been launched, and the memory that the process took."""

import os
import time

from benchmarks.workloads import device

x, out = device.vector(1.0), device.vector(0.0)
device.synchronize()
# On a GPU, PyTorch's import and the CUDA context take seconds that are not Triton's.
start = time.monotonic() if device.ON_GPU else float(os.environ["STARTED_AT"])

from benchmarks.workloads.kernels import scale  # noqa: E402

scale[(1,)](x, out, device.LENGTH, BLOCK=device.LENGTH)
device.synchronize()
print("seconds", time.monotonic() - start)
assert not device.ON_GPU or bool((out == 2).all())
with open("/proc/self/status") as status:
    print("megabytes", next(int(line.split()[1]) * 1024 / 1e6 for line in status if line.startswith("VmHWM")))
