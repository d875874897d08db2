"""What the parts of the pretence share: who is deceived, what "cuda" stands for, and the record of what was asked."""

import functools
import multiprocessing
import sys
from collections.abc import Callable
from typing import Any

import torch

from triton_apple import settings

TOLD_THE_TRUTH = frozenset({"torch", "triton", "triton_apple"})
# Dynamo calls some of torch.cuda's functions from here, in place of the program that it is compiling.
FOLDS_CONSTANTS = "torch._dynamo.variables.torch"
DEVICE_TYPE = "cpu" if settings.uses_the_cpu() else "mps"

_pretended: set[str] = set()


def is_deceived(module: str) -> bool:
    return module.partition(".")[0] not in TOLD_THE_TRUTH or module == FOLDS_CONSTANTS


def caller_is_deceived() -> bool:
    """Of the function that called the one that asks. Code that Dynamo is compiling has no frame to look at."""
    return torch.compiler.is_dynamo_compiling() or is_deceived(sys._getframe(2).f_globals.get("__name__") or "")


def answer(owner: Any, name: str, pretended: Callable[..., Any], label: str) -> None:
    """Replaces a function of PyTorch's with `pretended`, for those callers that are deceived."""
    real = getattr(owner, name, None)
    if real is None:  # not every release has every function
        return

    def either(*arguments: Any, **options: Any) -> Any:
        if not caller_is_deceived():
            return real(*arguments, **options)
        note(label)
        return pretended(*arguments, **options)

    setattr(owner, name, functools.update_wrapper(either, real, updated=()))


def translated(device: Any) -> Any:
    """The device that a CUDA device stands for. Anything else comes back as it is."""
    if isinstance(device, str) and device.partition(":")[0] == "cuda":
        device = torch.device(device)
    if not isinstance(device, torch.device) or device.type != "cuda":
        return device
    if device.index:
        raise ValueError(f"a Mac has one GPU, so there is no device {device}")
    note('the device "cuda"')
    return torch.device(DEVICE_TYPE)


def note(what: str) -> None:
    # A compiled function that touched the record would be compiled again whenever the record grew.
    if not torch.compiler.is_dynamo_compiling():
        _pretended.add(what)


def report() -> None:
    if _pretended and multiprocessing.parent_process() is None:
        device = "the CPU stand-in" if DEVICE_TYPE == "cpu" else "the Apple GPU"
        print(f"triton-mps: {device} posed as CUDA, for {', '.join(sorted(_pretended))}", file=sys.stderr)
