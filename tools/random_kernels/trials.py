"""Judges one random kernel."""

import os
from unittest import mock

from tools.judge.metal import Verdict, verdict
from tools.random_kernels.inputs import launch_of, tolerance_of
from triton_apple.interpreter.running import interpret


def settings(seed):
    """The order of threads varies with the seed, and every eighth kernel gets the plain placement."""
    order = ("alternate", "forward", "reverse", f"shuffle:{seed}", f"shuffle:{seed}")[seed % 5]
    return {"TRITON_MPS_THREAD_ORDER": order, "TRITON_MPS_PLAIN": str(int(seed % 8 == 7))}


def trial(kernel, clang=None):
    try:
        function = kernel.function()
        launch, answer = interpret(function, launch_of(kernel))
    except Exception as error:
        return Verdict("no answer", f"{type(error).__name__}: {error}")
    with mock.patch.dict(os.environ, settings(kernel.seed) | os.environ):
        return verdict(function, launch, answer, tolerance_of(kernel), clang)
