"""`triton-mps bench`: Triton's kernels beside PyTorch's and MLX's, on the Apple GPU."""

import importlib.util
import os
import platform
from pathlib import Path

from triton_apple import settings
from triton_apple.errors import MPSError


def run(size: int, path: Path) -> int:
    """The exit status is 1 if a kernel failed or gave wrong numbers. The report then says so, and is written too."""
    _check(path)
    from triton_apple.bench import contests, measuring, report  # which take seconds to import

    device, results = measuring.apple_gpu(), []
    print(report.heading(device), report.TABLE_HEAD, sep="\n", flush=True)
    for contest in contests.all_contests(size):
        results.append(measuring.measure(contest, device))
        print(report.row(results[-1]), flush=True)
    print(notes := report.notes(results))
    text = "\n".join([report.heading(device), report.TABLE_HEAD, *map(report.row, results), notes])
    try:
        path.write_text(f"{text}\n", encoding="utf-8")
    except OSError as error:
        raise MPSError(f"{path} cannot be written: {error.strerror}", "copy the report from above") from None
    print(f"\nThis report is in {path}. It holds no name or path of yours, but for what an error may quote.")
    return int(any(result.failure for result in results))


def _check(path: Path) -> None:
    if platform.system() != "Darwin" or settings.uses_the_cpu():
        fix = "run it on a Mac with Apple Silicon, and leave TRITON_MPS_DEVICE unset"
        raise MPSError("the benchmark needs an Apple GPU, as the CPU stand-in's times would say nothing", fix)
    if missing := [name for name in ("torch", "triton") if not importlib.util.find_spec(name)]:
        raise MPSError(f"the benchmark needs {' and '.join(missing)}", "install the package triton-mps")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise MPSError(f"the report cannot be written to {path}", "give --report a file in a folder that exists")
