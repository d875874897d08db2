"""Compiles a case for a named GPU, with no driver."""

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from triton_smoke.cuda.architectures import Architecture
from triton_smoke.kernels.cases import Case

STAGES = ("ttgir", "ptx", "cubin")


def generate(case: Case, architecture: Architecture) -> dict[str, bytes]:
    """The output of each stage, under a file name such as vector_add.sm_90.ptx."""
    # A launch tells the compiler which arguments are multiples of 16, and vector loads and pipelining depend on it.
    aligned = {
        (position,): [["tt.divisibility", 16]]
        for position, value in enumerate(case.arguments.values())
        if isinstance(value, np.ndarray) or (isinstance(value, int) and value % 16 == 0)
    }
    source = ASTSource(case.kernel, case.signature, dict(case.constants), aligned)
    code = triton.compile(source, target=GPUTarget("cuda", architecture.capability, 32)).asm
    return {
        f"{case.name}.{architecture.name}.{stage}": code[stage] if stage == "cubin" else code[stage].encode()
        for stage in STAGES
    }
