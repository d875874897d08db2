"""Checks each rival's numbers, and then times them in turns."""

import functools
from dataclasses import dataclass, field
from typing import Any

import torch
import triton

from triton_apple.bench.contests import Contest
from triton_apple.errors import MPSError
from triton_apple.runtime import timing
from triton_apple.runtime.devices import AppleGPU

RIVALS = TRITON, PYTORCH, MLX = "Triton", "PyTorch", "MLX"
MILLISECONDS = 500  # for each rival in a contest
# Of the difference from PyTorch's result, as a share of that result's norm.
TOLERANCES = {torch.float32: 1e-4, torch.float16: 5e-3, torch.bfloat16: 3e-2}


@dataclass
class Result:
    contest: Contest
    milliseconds: dict[str, list[float]] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # why a rival was not timed

    @property
    def failure(self) -> str:
        """What went wrong with our own kernel, or kept it from being checked."""
        return self.problems.get(TRITON) or self.problems.get(PYTORCH, "")


def apple_gpu() -> AppleGPU:
    device = getattr(triton.runtime.driver.active, "device", None) if torch.backends.mps.is_available() else None
    if not isinstance(device, AppleGPU) or triton.knobs.runtime.interpret:
        fix = "unset TRITON_MPS_BACKEND and TRITON_INTERPRET; `triton-doctor` says if anything else is amiss"
        raise MPSError("Triton's kernels would not run on an Apple GPU through triton-apple", fix)
    return device


@functools.cache
def mlx() -> Any:
    """The module mlx.core, or None."""
    try:
        import mlx.core
    except ImportError:
        return None
    return mlx.core


def measure(contest: Contest, device: AppleGPU) -> Result:
    """One rival's failure, such as a lack of memory, must not cost the user the rest of the report."""
    result, generator = Result(contest), torch.Generator().manual_seed(0)
    on_the_host = [torch.randn(shape, generator=generator).to(contest.dtype) for shape in contest.shapes]
    rivals, expected = {}, None
    for name in (PYTORCH, TRITON, *([MLX] if mlx() else [])):
        try:
            rival, answer = (
                _in_mlx(contest, on_the_host) if name == MLX else _in_torch(contest, on_the_host, device, name)
            )
        except Exception as error:
            result.problems[name] = f"{type(error).__name__}: {error}"
            if expected is None:
                return result
            continue
        expected = answer if expected is None else expected
        if not (off := float((answer - expected).norm() / expected.norm())) <= TOLERANCES[contest.dtype]:
            result.problems[name] = f"WRONG NUMBERS: they differ from PyTorch's by {off:.2g} of their norm"
        else:
            rivals[name] = rival
    times = timing.in_turns(list(rivals.values()), timing.WARM_UP_MS, MILLISECONDS, least_samples=3)
    result.milliseconds = dict(zip(rivals, times, strict=True))
    return result


def _in_torch(
    contest: Contest, on_the_host: list[torch.Tensor], device: AppleGPU, name: str
) -> tuple[timing.Rival, torch.Tensor]:
    inputs = [each.to("mps") for each in on_the_host]
    if name == PYTORCH:
        call = functools.partial(contest.pytorch, *inputs)
        return timing.Rival(call, device.synchronize), call().cpu().float()
    out = torch.full_like(inputs[0], torch.nan)
    contest.triton(*inputs, out)
    # As its rivals do, it pays for allocating its result.
    return timing.Rival(lambda: contest.triton(*inputs, torch.empty_like(out)), device.synchronize), out.cpu().float()


def _in_mlx(contest: Contest, on_the_host: list[torch.Tensor]) -> tuple[timing.Rival, torch.Tensor]:
    mx, kind = mlx(), str(contest.dtype).removeprefix("torch.")
    inputs = [mx.array(each.float().numpy()).astype(getattr(mx, kind)) for each in on_the_host]
    mx.eval(inputs)
    answer = contest.mlx(mx, *inputs).astype(mx.float32)
    mx.eval(answer)
    # MLX is lazy. `async_eval` queues the work with no wait, as a launch on `mps` does.
    rival = timing.Rival(lambda: mx.async_eval(contest.mlx(mx, *inputs)), mx.synchronize)
    return rival, torch.frombuffer(bytearray(answer), dtype=torch.float32).reshape(tuple(answer.shape))
