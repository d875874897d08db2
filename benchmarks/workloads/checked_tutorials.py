"""Times the kernels of examples/ on the CPU stand-in, in the mode that is its argument. Prints seconds as JSON."""

import contextlib
import json
import runpy
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from triton.tools.tensor_descriptor import TensorDescriptor

from triton_apple.checking import checking

EXAMPLES = Path(__file__).parents[2] / "examples"
REPEATS = 5
# Each repeat is a new session, so it pays for all that is done only at a kernel's first launch, but for compiling.
MODES: dict[str, Callable[[], Any]] = {
    "unchecked": contextlib.nullcontext,
    "bounds": lambda: checking(ignore=["race", "undefined"]),
    "all": checking,
    "interpreter": contextlib.nullcontext,  # whoever starts this sets TRITON_INTERPRET
}


def example(number: str) -> dict[str, Any]:
    return runpy.run_path(str(next(EXAMPLES.glob(f"{number}_*.py"))))


def launches() -> Iterator[tuple[str, Callable[[], object]]]:
    """At the examples' own sizes. An autotuned kernel is given its first candidate. Upstream's interpreter
    cannot run 07, and 08 to 10 add no other kind of kernel.
    """
    x, y = torch.rand(2, 50_001)
    add, dropout = example("01")["add"], example("04")["dropout"]
    yield "01 vector add", lambda: add(x, y)

    softmax, scores = example("02")["softmax_kernel"], torch.randn(523, 781)
    yield "02 softmax", lambda: softmax[(48,)](torch.empty_like(scores), scores, 781, 523, 781, 1024, 2, num_warps=8)

    matmul, a, b, c = (
        example("03")["matmul_kernel"].fn,
        *(torch.randn(s).half() for s in ((144, 80), (80, 112), (144, 112))),
    )
    yield "03 matmul", lambda: matmul[(6,)](a, b, c, 144, 112, 80, a.stride(), b.stride(), "", 64, 64, 32)
    yield "04 dropout", lambda: dropout(x[:20_000], 0.25, 7)

    norm = example("05")
    inputs = norm["random_inputs"](115, 768)
    yield "05 layer norm, both ways", lambda: norm["ours"](*inputs).sum().backward()

    attention, sums = example("06")["forward_kernel"].fn, torch.empty(2, 192)
    tensors = [TensorDescriptor.from_tensor(torch.randn(384, 64).half(), [32, 64]) for _ in range(4)]
    yield "06 attention, forward", lambda: attention[6, 2](*tensors, sums, 0.125, 192, 64, 32, 32)


def seconds(launch: Callable[[], object], mode: Callable[[], Any]) -> float:
    start = time.process_time()
    with mode():
        launch()
    return time.process_time() - start


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(
        json.dumps(
            {name: min(seconds(run, MODES[sys.argv[1]]) for _ in range(REPEATS + 1)) for name, run in launches()}
        )
    )
