"""Has Dynamo recognize a kernel as a kernel, or else step around it with a graph break."""

import functools
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Any

import torch

from triton_apple import settings
from triton_apple.import_hooks import after_import

BUILDER = "torch._dynamo.variables.builder"
# These ask in order to handle the user's kernels. Other parts of PyTorch ask in order to write kernels of their own,
# and must go on hearing "no", so that a program with no Triton in it compiles as it always did.
HANDLERS_OF_KERNELS = (BUILDER, "torch._export.serde.serialize", "torch._inductor.runtime.autotune_cache")
# Whether descriptors exist is another matter. If Dynamo accepts one and the analysis of a kernel's writes does not,
# that analysis miscounts the arguments, and the kernel is dropped. So all hear "yes" except these, which choose
# Inductor's own code.
CHOOSERS_OF_DESCRIPTORS = ("torch.utils._triton", "torch._inductor.utils")
HEARS_YES: dict[str, Callable[[str], bool]] = {
    "has_triton": lambda asker: asker in HANDLERS_OF_KERNELS,
    "has_triton_tensor_descriptor_host_tma": lambda asker: asker not in CHOOSERS_OF_DESCRIPTORS,
}


def answer_for_triton(module: Any) -> None:
    """`module` is torch.utils._triton."""
    for name, hears_yes in HEARS_YES.items():
        if hasattr(module, name):
            setattr(module, name, _also_on_mps(getattr(module, name), hears_yes))


def _also_on_mps(question: Any, hears_yes: Callable[[str], bool]) -> Callable[..., bool]:
    @functools.wraps(question)
    def answer(*arguments: Any, **options: Any) -> bool:
        if not torch.compiler.is_dynamo_compiling() and hears_yes(_asker()) and can_capture():
            return True
        return bool(question(*arguments, **options))

    answer.cache_clear = getattr(question, "cache_clear", None)  # type: ignore[attr-defined]
    return answer


def _asker() -> str:
    """The nearest module on the stack that is not ours. Under `triton-mps run` another wrapper comes between."""
    modules = (frame.f_globals.get("__name__") or "" for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((name for name in modules if not name.startswith("triton_apple.")), "")


def check_that_it_asks(builder: Any) -> None:
    try:
        asks = "has_triton" in builder.VariableBuilder._wrap.__code__.co_names
    except AttributeError:
        asks = False
    if not asks:
        _break_the_graph_at_launches("this PyTorch has a way of recognizing kernels that triton-apple does not know")


@functools.cache
def can_capture() -> bool:
    try:
        if not torch.utils._triton.has_triton_package():
            return False
        if settings.uses_the_cpu():
            _break_the_graph_at_launches("Inductor cannot launch a kernel on the CPU stand-in")
            return False
        if not torch.backends.mps.is_available():
            return False
        from triton_apple.pytorch import inductor

        inductor.register()
    except Exception as error:  # these are PyTorch's private parts, and any release may move them
        _break_the_graph_at_launches(f"triton-apple does not know the hooks of PyTorch {torch.__version__} ({error!r})")
        return False
    return True


def _break_the_graph_at_launches(reason: str) -> None:
    """Dynamo would otherwise take Triton itself for the user's Python, and spend many seconds tracing it."""

    def wrap_launches(triton: Any) -> None:
        for kind in (triton.JITFunction, triton.runtime.Autotuner, triton.runtime.Heuristics):
            kind.run = _outside_the_graph(kind.run, reason)

    after_import("triton", wrap_launches)


def _outside_the_graph(run: Callable[..., Any], reason: str) -> Callable[..., Any]:
    def warn_and_run(*arguments: Any, **options: Any) -> Any:
        message = f"torch.compile breaks its graph at each Triton kernel, because {reason}."
        warnings.warn(message, RuntimeWarning, stacklevel=1)
        return run(*arguments, **options)

    untraced = torch._disable_dynamo(warn_and_run)

    @functools.wraps(run)
    def launch(*arguments: Any, **options: Any) -> Any:
        return (untraced if torch.compiler.is_dynamo_compiling() else run)(*arguments, **options)

    return launch
