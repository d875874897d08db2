"""Tests, before the first launch on a chip and a build of macOS, what the generated code assumes of them.

A case that fails is run again with features of Metal turned off. Those that it cannot pass with stay off for every
kernel. If it fails whatever is off, kernels that do the same thing are refused. The verdict goes in Triton's cache.
"""

import contextlib
import dataclasses
import functools
import hashlib
import json
import math
import os
import platform
import warnings
from dataclasses import dataclass
from pathlib import Path

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.cache import get_cache_manager

from triton_apple import settings, shader
from triton_apple.backend import stages
from triton_apple.runtime.devices import AppleGPU
from triton_apple.runtime.launcher import Launcher
from triton_apple.runtime.pipelines import BuildError
from triton_apple.safety import cases

FILE = "metal-self-check.json"
TORCH_TYPES = {"fp32": torch.float32, "fp16": torch.float16, "i32": torch.int32}
SIMD_WIDTH = 32


@dataclass(frozen=True)
class Verdict:
    without: list[str]  # the features of Metal to turn off
    wrong: dict[str, str]  # each case that nothing mends, and the pattern that finds the kernels which it concerns


@functools.cache
def verdict(device: AppleGPU) -> Verdict:
    """Warns, once in a process, of whatever is amiss."""
    if _has_fast_math():
        _warn(
            "PYTORCH_MPS_FAST_MATH is set, and on macOS 14 a kernel cannot opt out of it. Triton kernels that test for "
            "NaN, or that mask with infinity as softmax does, may give wrong numbers. Unset it, or move to macOS 15."
        )
    if not settings.runs_self_check():
        return Verdict([], {})
    found = _cached(device)
    if found.without:
        _warn(
            f"{device.name} failed part of triton-apple's self-check, so kernels will do without "
            f"{', '.join(found.without)}, and run slower. Please send us the file that "
            "`triton-smoke --report report.md` writes."
        )
    return found


def _cached(device: AppleGPU) -> Verdict:
    # Apple's compiler is part of macOS, whose kernel's version names the build. PyTorch chooses the compiler's flags.
    system = platform.mac_ver()[0], os.uname().version
    key = device.name, system, torch.__version__, _has_fast_math(), stages.source_digest()
    cache = get_cache_manager(hashlib.sha256(repr(key).encode()).hexdigest())
    if path := cache.get_file(FILE):
        with contextlib.suppress(ValueError, TypeError):  # a damaged file
            return Verdict(**json.loads(Path(path).read_bytes()))
    found = _run_cases(device)
    cache.put(json.dumps(dataclasses.asdict(found)), FILE, binary=False)
    return found


def _run_cases(device: AppleGPU) -> Verdict:
    without = {name for name in shader.FEATURES if name.startswith("simd_") and device.simd_width != SIMD_WIDTH}
    wrong = {}
    for case in cases.all_cases():
        if (case.name == cases.NOT_NUMBERS and _has_fast_math()) or _passes(device, case, without):
            continue
        at_fault = set(shader.FEATURES)
        passes_with_all_off = _passes(device, case, at_fault)
        if passes_with_all_off:
            for feature in shader.FEATURES:
                if feature not in without and _passes(device, case, at_fault - {feature}):
                    at_fault.remove(feature)
            without = at_fault
        elif passes_with_all_off is not None:
            wrong[case.name] = case.used_where
    return Verdict(sorted(without), wrong)


def _passes(device: AppleGPU, case: cases.Case, without: set[str]) -> bool | None:
    """None if Metal cannot build the case. A user's kernel that is like it will then fail with an error of its own."""
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(2)}
    signature = dict.fromkeys(("x", "out"), f"*{case.element}") | dict.fromkeys(case.constants, "constexpr")
    source = triton.compiler.ASTSource(case.kernel, signature, dict(case.constants), attrs=aligned)
    options = {"num_warps": case.num_warps, "plain": False, "in_order": False, "without": tuple(sorted(without))}
    compiled = triton.compile(source, GPUTarget("mps", device.arch, SIMD_WIDTH), options)
    x = torch.tensor(case.given, dtype=TORCH_TYPES[case.element], device="mps")
    out = x.new_zeros(len(case.expected))
    try:
        Launcher(device, source, compiled.metadata)(1, 1, 1, 0, compiled.kernel, (), None, None, None, x, out)
    except BuildError:
        return None
    device.synchronize()
    pairs = zip(out.tolist(), case.expected, strict=True)
    return all(math.isclose(got, expected, rel_tol=case.tolerance) for got, expected in pairs)


def _has_fast_math() -> bool:
    """From macOS 15, a pragma in each kernel overrules this variable of PyTorch's."""
    return os.environ.get("PYTORCH_MPS_FAST_MATH", "0") != "0" and not torch.backends.mps.is_macos_or_newer(15, 0)


def _warn(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=1)
