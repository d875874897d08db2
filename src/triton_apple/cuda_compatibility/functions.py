"""Has `torch.cuda` answer for our device, as if it were one small card of the A100's generation."""

import contextlib
import dataclasses
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from triton_apple.cuda_compatibility.pretence import DEVICE_TYPE, FOLDS_CONSTANTS, answer, caller_is_deceived, note
from triton_apple.errors import MPSError
from triton_apple.import_hooks import after_import
from triton_apple.runtime import device_module
from triton_apple.shader import MAX_THREADS, THREADGROUP_BYTES

# The oldest that has bfloat16. A newer one would lead libraries to features that only NVIDIA's compiler has.
CAPABILITY = (8, 0)
AS_ON_ANY_DEVICE = (
    "current_device",
    "device",
    "get_device_name",
    "set_device",
    "set_stream",
    "stream",
    "synchronize",
)


@dataclass(frozen=True)
class CudaProperties(device_module.DeviceProperties):
    major: int = CAPABILITY[0]
    minor: int = CAPABILITY[1]
    is_integrated: int = 1
    is_multi_gpu_board: int = 0
    shared_memory_per_block_optin: int = THREADGROUP_BYTES
    shared_memory_per_multiprocessor: int = THREADGROUP_BYTES
    # Metal reports none of these. They are an M1's, for programs that size their grids by them.
    max_threads_per_multi_processor: int = MAX_THREADS
    regs_per_multiprocessor: int = 53_248
    L2_cache_size: int = 768 << 10


class CudaStream(device_module.Stream):
    cuda_stream = 0


def _always(value: Any) -> Callable[..., Any]:
    return lambda *arguments, **options: value


def _stream(device: Any = None) -> CudaStream:
    return CudaStream()


def _no_context(*arguments: Any, **options: Any) -> Any:
    return contextlib.nullcontext()


def _properties(device: Any = None) -> CudaProperties:
    return CudaProperties(**dataclasses.asdict(device_module.get_device_properties(device)))


def _allocated(device: Any = None) -> int:
    """PyTorch keeps no count of its memory on the CPU."""
    return int(torch.mps.current_allocated_memory()) if DEVICE_TYPE == "mps" else 0


def _reserved(device: Any = None) -> int:
    return int(torch.mps.driver_allocated_memory()) if DEVICE_TYPE == "mps" else 0


def _free_and_total(device: Any = None) -> tuple[int, int]:
    total = torch.mps.recommended_max_memory() if DEVICE_TYPE == "mps" else _properties().total_memory
    return max(total - _reserved(), 0), total


def _in_place_of_the_peak(present: Callable[[], int]) -> Callable[..., int]:
    def peak(device: Any = None) -> int:
        message = "No peak of memory is recorded on this device, so torch.cuda.max_memory_* gives the present use."
        warnings.warn(message, RuntimeWarning, stacklevel=3)
        return present()

    return peak


def _generator() -> Any:
    return torch.mps._get_default_mps_generator() if DEVICE_TYPE == "mps" else torch.default_generator


def _refuse_graphs(*arguments: Any, **options: Any) -> None:
    raise MPSError("an Apple GPU has no CUDA graphs", "turn off the program's use of them, and call the code directly")


ANSWERS: dict[str, Callable[..., Any]] = {
    **{name: getattr(device_module, name) for name in AS_ON_ANY_DEVICE},
    **dict.fromkeys(("is_available", "is_initialized", "is_bf16_supported"), _always(True)),
    **dict.fromkeys(("is_current_stream_capturing", "is_tf32_supported"), _always(False)),
    **dict.fromkeys(("init", "ipc_collect", "reset_peak_memory_stats", "reset_max_memory_allocated"), _always(None)),
    "device_count": _always(1),
    "device_of": _no_context,
    "get_device_capability": _always(CAPABILITY),
    "get_device_properties": _properties,
    "current_stream": _stream,
    "default_stream": _stream,
    "empty_cache": lambda: torch.mps.empty_cache() if DEVICE_TYPE == "mps" else None,
    "memory_allocated": _allocated,
    "memory_reserved": _reserved,
    "max_memory_allocated": _in_place_of_the_peak(_allocated),
    "max_memory_reserved": _in_place_of_the_peak(_reserved),
    "mem_get_info": _free_and_total,
    "manual_seed": lambda seed: _generator().manual_seed(seed),
    "manual_seed_all": lambda seed: _generator().manual_seed(seed),
    "initial_seed": lambda: _generator().initial_seed(),
    "get_rng_state": lambda device=None: _generator().get_state(),
    "get_rng_state_all": lambda: [_generator().get_state()],
    "set_rng_state": lambda new_state, device=None: _generator().set_state(new_state),
    "set_rng_state_all": lambda new_states: _generator().set_state(new_states[0]),
}
# Dynamo is to call these as it compiles. From inside a graph they would be called by PyTorch, which is not deceived.
CONSTANTS = ("device_count", "get_device_capability", "get_device_name")
CLASSES: dict[str, Callable[..., Any]] = {
    "Stream": CudaStream,
    "Event": device_module.Event,
    "CUDAGraph": _refuse_graphs,
}


def install() -> None:
    for name, pretended in ANSWERS.items():
        answer(torch.cuda, name, pretended, f"torch.cuda.{name}")
    for name, pretended in CLASSES.items():
        _construct(getattr(torch.cuda, name), pretended)
    for name in ("range_push", "range_pop", "mark"):
        answer(torch.cuda.nvtx, name, _always(None), "torch.cuda.nvtx")
    answer(torch.cuda.nvtx, "range", contextlib.contextmanager(lambda *_, **__: (yield)), "torch.cuda.nvtx")
    answer(torch.Tensor, "record_stream", _always(None), "record_stream")
    if not hasattr(torch._C, "_cuda_getCurrentRawStream"):
        torch._C._cuda_getCurrentRawStream = _always(0)
    after_import("torch.utils._triton", lambda module: answer(module, "has_triton", _always(True), "has_triton"))
    constants = dict.fromkeys(getattr(torch.cuda, name) for name in CONSTANTS)
    after_import(FOLDS_CONSTANTS, lambda module: module.constant_fold_functions.update(constants))
    after_import("torch._dynamo.utils", lambda module: module.common_constant_types.add(CudaProperties))


def _construct(real: Any, pretended: Callable[..., Any]) -> None:
    """The class stays, since PyTorch derives from it and tests for it. It makes another object for the deceived."""
    real_new = real.__new__

    def new(kind: Any, *arguments: Any, **options: Any) -> Any:
        if not caller_is_deceived():
            return real_new(kind, *arguments, **options)
        note(f"torch.cuda.{real.__name__}")
        return pretended(*arguments, **options)

    real.__new__ = staticmethod(new)
