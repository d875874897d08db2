"""Each kernel with its inputs and NumPy's answer. A backend supplies only the memory and the launch.

arguments = case.placed(to_device)
case.kernel[case.grid](**arguments, **case.constants)
case.check(to_host(arguments["out"]))
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import triton
from numpy.typing import NDArray

from triton_smoke.kernels import programs

Array = NDArray[Any]
Argument = Array | int | float
POINTERS = {"float16": "*fp16", "float32": "*fp32", "int32": "*i32"}


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    kernel: Any
    arguments: Mapping[str, Argument]  # in the kernel's order; `out` holds what it starts with
    constants: Mapping[str, int]
    grid: tuple[int, ...]
    expected: Array
    tolerance: float = 1e-5  # both absolute and relative

    @property
    def signature(self) -> dict[str, str]:
        """Triton's name for the type of every parameter, as `ASTSource` takes it."""
        types = {name: _type_name(value) for name, value in self.arguments.items()}
        return types | dict.fromkeys(self.constants, "constexpr")

    def fresh_arguments(self) -> dict[str, Argument]:
        return {
            name: value.copy() if isinstance(value, np.ndarray) else value for name, value in self.arguments.items()
        }

    def placed(self, to_device: Callable[[Array], Any]) -> dict[str, Any]:
        """Fresh arguments, with every array passed through `to_device`."""
        fresh = self.fresh_arguments()
        return {name: to_device(value) if isinstance(value, np.ndarray) else value for name, value in fresh.items()}

    def check(self, out: Array) -> None:
        np.testing.assert_allclose(
            out, self.expected, self.tolerance, self.tolerance, equal_nan=False, err_msg=self.name
        )


def _type_name(value: Argument) -> str:
    if isinstance(value, np.ndarray):
        return POINTERS[value.dtype.name]
    return "i32" if isinstance(value, int) else "fp32"


def _random(seed: int, *shape: int, dtype: str = "float32") -> Array:
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def _unwritten(*shape: int) -> Array:
    """An element that the kernel skips stays NaN, and fails the check."""
    return np.full(shape, np.nan, np.float32)


def _vector_add(n: int = 1000, block: int = 256) -> Case:
    x, y = _random(1, n), _random(2, n)
    arguments: dict[str, Argument] = {"x": x, "y": y, "out": _unwritten(n), "n": n}
    return Case("vector_add", programs.vector_add, arguments, {"BLOCK": block}, (triton.cdiv(n, block),), x + y, 0)


def _softmax(rows: int = 4, width: int = 200) -> Case:
    x = _random(3, rows, width) + 100  # overflows unless the row's maximum is taken off first
    weight = np.exp(x.astype(np.float64))
    arguments: dict[str, Argument] = {"x": x, "out": _unwritten(rows, width), "width": width}
    return Case("softmax", programs.softmax, arguments, {"BLOCK": 256}, (rows,), weight / weight.sum(1, keepdims=True))


def _layer_norm(rows: int = 4, width: int = 200, epsilon: float = 1e-3) -> Case:
    x, gain, bias = _random(4, rows, width) + 1, _random(5, width), _random(6, width)
    exact = x.astype(np.float64)
    normal = (exact - exact.mean(1, keepdims=True)) / np.sqrt(exact.var(1, keepdims=True) + epsilon)
    arguments: dict[str, Argument] = {"x": x, "gain": gain, "bias": bias, "out": _unwritten(rows, width)}
    arguments |= {"width": width, "epsilon": epsilon}
    return Case("layer_norm", programs.layer_norm, arguments, {"BLOCK": 256}, (rows,), normal * gain + bias)


def _matmul(name: str, dtype: str, block: int, m: int = 80, n: int = 112, k: int = 48) -> Case:
    # Values that fit float16 also fit the TF32 that tensor cores round float32 to, so the tolerance can be tight.
    a, b = _random(7, m, k, dtype="float16").astype(dtype), _random(8, k, n, dtype="float16").astype(dtype)
    arguments: dict[str, Argument] = {"a": a, "b": b, "out": _unwritten(m, n), "M": m, "N": n, "K": k}
    constants = {"BLOCK_M": block, "BLOCK_N": block, "BLOCK_K": 32}
    grid = (triton.cdiv(m, block), triton.cdiv(n, block))
    # Not `a @ b`: under qemu's default Arm CPU, OpenBLAS gets a float64 product wrong.
    expected = np.einsum("mk,kn->mn", a, b, dtype=np.float64)
    return Case(name, programs.matmul, arguments, constants, grid, expected, 1e-4)


def _row_sum(rows: int = 4, width: int = 200) -> Case:
    x = _random(9, rows, width)
    arguments: dict[str, Argument] = {"x": x, "out": _unwritten(rows), "width": width}
    return Case("row_sum", programs.row_sum, arguments, {"BLOCK": 256}, (rows,), x.sum(1, dtype=np.float64))


def _histogram(n: int = 1000, bins: int = 8, block: int = 128) -> Case:
    x = np.random.default_rng(10).integers(bins, size=n, dtype=np.int32)
    arguments: dict[str, Argument] = {"x": x, "out": np.zeros(bins, np.int32), "n": n}
    grid = (triton.cdiv(n, block),)
    return Case("histogram", programs.histogram, arguments, {"BLOCK": block}, grid, np.bincount(x, minlength=bins), 0)


CASES = {
    case.name: case
    for case in (
        _vector_add(),
        _softmax(),
        _layer_norm(),
        _matmul("matmul_fp16", "float16", block=64),
        _matmul("matmul_fp32", "float32", block=32),
        _row_sum(),
        _histogram(),
    )
}
AUTOTUNED = CASES["vector_add"]
AUTOTUNED_BLOCKS = (128, 512)


def autotune(arguments: Mapping[str, Any], synchronize: Callable[[], object]) -> None:
    """Launches AUTOTUNED through the autotuner, and checks that it tried each block size and kept the quickest."""

    def clock(launch: Callable[[], object], quantiles: Sequence[float]) -> list[float]:
        # Triton's own timer needs PyTorch and a GPU.
        launch()
        synchronize()
        start = time.perf_counter()
        launch()
        synchronize()
        return [time.perf_counter() - start] * len(quantiles)

    configs = [triton.Config({"BLOCK": block}) for block in AUTOTUNED_BLOCKS]
    tuned = triton.autotune(configs, key=["n"], do_bench=clock)(AUTOTUNED.kernel)
    tuned[lambda meta: (triton.cdiv(len(AUTOTUNED.expected), meta["BLOCK"]),)](**arguments)
    timings = {config.kwargs["BLOCK"]: times[0] for config, times in tuned.configs_timings.items()}
    assert tuple(timings) == AUTOTUNED_BLOCKS and np.isfinite(list(timings.values())).all(), timings
    assert timings[tuned.best_config.kwargs["BLOCK"]] == min(timings.values()), (tuned.best_config, timings)
