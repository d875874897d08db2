"""python -m benchmarks.msl_as_cuda.speed: our MSL and triton-msl's, against Triton's own CUDA code.

It needs an NVIDIA GPU, and a Python with triton-mps, PyTorch, CuPy and liger-kernel.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import torch
import triton
from triton.backends.compiler import GPUTarget

from benchmarks.msl_as_cuda.shader import CudaShader
from benchmarks.msl_as_cuda.workloads import WORKLOADS

ROWS = 8192
TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 2e-2}
# The name of each column, with its backend and options.
CONTENDERS = {"Ours": ("apple", {}), "Ours, plain": ("apple", {"plain": True}), "triton-msl": ("msl", {})}


class Launch(NamedTuple):
    compiled: Any
    grid: tuple[int, ...]
    arguments: list[Any]  # the constants too; tensors as they were before the launch

    def fresh(self) -> list[Any]:
        return _cloned(self.arguments)


def _cloned(arguments: list[Any]) -> list[Any]:
    return [each.detach().clone() if isinstance(each, torch.Tensor) else each for each in arguments]


def record(workload: Callable[[], object]) -> list[Launch]:
    launches, run = [], triton.JITFunction.run

    def recording(function: Any, *args: Any, grid: tuple[int, ...], **kwargs: Any) -> Any:
        bound = function.signature.bind(*args, **{k: v for k, v in kwargs.items() if k in function.arg_names})
        bound.apply_defaults()
        arguments = _cloned(list(bound.arguments.values()))
        launches.append(Launch(run(function, *args, grid=grid, **kwargs), (*grid, 1, 1)[:3], arguments))

    with mock.patch.object(triton.JITFunction, "run", recording):
        workload()
    return launches


def to_msl(launch: Launch, backend: str, options: dict[str, Any]) -> tuple[str, int]:
    options = {**options, "num_warps": launch.compiled.metadata.num_warps}
    with mock.patch.dict(os.environ, TRITON_MPS_BACKEND=backend):
        compiled = triton.compile(launch.compiled.src, target=GPUTarget("metal", "apple-m4", 32), options=options)
    return compiled.asm["msl"], compiled.metadata.block_size


def microseconds(run: Callable[[], None]) -> float:
    return float(triton.testing.do_bench(run, return_mode="median")) * 1e3


def compare(launch: Launch, backend: str, options: dict[str, Any], expected: list[Any], native: float) -> str:
    try:
        msl, threads = to_msl(launch, backend, options)
    except Exception:
        if backend == "apple":
            raise
        return "refused"
    shader, given = CudaShader(msl, threads), launch.fresh()
    kinds = launch.compiled.src.signature.values()
    passed = [value for kind, value in zip(kinds, given, strict=True) if kind != "constexpr"]
    run = partial(shader.launch, launch.grid, shader.pack(passed))
    run()
    for got, wanted in zip(given, expected, strict=True):
        if torch.is_tensor(got) and not _agree(got, wanted):
            return "wrong"
    return f"{microseconds(run) / native:.2f}"


def _agree(got: torch.Tensor, wanted: torch.Tensor) -> bool:
    """Floats are compared with the size of the whole tensor, as terms that cancel leave their rounding behind."""
    if not wanted.is_floating_point():
        return bool(torch.equal(got, wanted))
    tolerance, error, size = TOLERANCES[wanted.dtype], got.double() - wanted.double(), wanted.double()
    return bool(error.abs().max() <= tolerance * size.abs().max() and error.norm() <= tolerance * size.norm())


def cells(launch: Launch) -> list[str]:
    expected = launch.fresh()
    launch.compiled[launch.grid](*expected)
    native = microseconds(partial(launch.compiled[launch.grid], *launch.fresh()))
    return [f"{native:.0f} µs", *(compare(launch, *contender, expected, native) for contender in CONTENDERS.values())]


def main() -> None:
    print(f"Times are multiples of Triton {triton.__version__}'s own, on {torch.cuda.get_device_name()}.\n")
    print(f"| Kernel | Type | Triton's CUDA | {' | '.join(CONTENDERS)} |\n|---|---|---|{'---|' * len(CONTENDERS)}")
    for dtype in TOLERANCES:
        for name, workload in WORKLOADS.items():
            launches = record(partial(workload, partial(torch.randn, dtype=dtype, device="cuda"), ROWS))
            for title, launch in zip((name, f"{name}, backward")[: len(launches)], launches, strict=True):
                print("|", " | ".join([title, str(dtype).removeprefix("torch."), *cells(launch)]), "|", flush=True)


if __name__ == "__main__":
    main()
