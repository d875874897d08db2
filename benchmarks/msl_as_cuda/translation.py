"""Puts a CUDA entry point after MSL, which passes the kernel what Metal would."""

import re
from pathlib import Path
from typing import NamedTuple

from triton_apple.shader import NO_FUSION

OPTIONS = ("--std=c++17", "-default-device", "-w", f"-I{Path(__file__).parent}")
ENTRY = "entry"
BUILT_INS = {
    "thread_index_in_threadgroup": "threadIdx.x",
    "thread_index_in_simdgroup": "threadIdx.x % 32",
    "simdgroup_index_in_threadgroup": "threadIdx.x / 32",
    "thread_position_in_grid": "blockIdx.x * blockDim.x + threadIdx.x",
    "thread_position_in_threadgroup": "threadIdx",
    "threadgroup_position_in_grid": "blockIdx",
    "threadgroups_per_grid": "gridDim",
}


class Translation(NamedTuple):
    source: str
    parameters: list[str]  # the type of each buffer: "*" for a pointer, else the scalar's


def options(msl: str) -> tuple[str, ...]:
    """NVRTC does not know Metal's pragma."""
    return (*OPTIONS, "--fmad=false") if NO_FUSION in msl else OPTIONS


def translate(msl: str, threads: int) -> Translation:
    signature = re.search(r"^[^/\n]*?kernel void (\w+)\((.*?\]\])\s*\)\s*\{", msl, re.DOTALL | re.MULTILINE)
    if not signature:
        raise ValueError("the MSL has no kernel")
    declared: list[str] = []
    passed, parameters = [], []
    for kind, attribute in re.findall(r"\s*([^,]*?)\s*\w+ \[\[(.*?)\]\]", signature[2]):
        if attribute.startswith("buffer"):
            value = kind.removeprefix("constant ").removesuffix("&") if kind.endswith("&") else kind
            passed.append(f"given{len(declared)}")
            declared.append(f"{value} {passed[-1]}")
            parameters.append("*" if "*" in kind else value)
        else:
            given = BUILT_INS[attribute]
            passed.append(given if "." in given else f"uint3({given})" if kind == "uint3" else f"{given}.x")
    entry = f'extern "C" __global__ void __launch_bounds__({threads}) {ENTRY}({", ".join(declared)})'
    return Translation(f"{msl}\n{entry} {{ {signature[1]}({', '.join(passed)}); }}\n", parameters)
