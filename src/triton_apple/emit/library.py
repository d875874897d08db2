"""Writes what comes before the kernel: the settings for Apple's compiler, and the functions that the kernel calls."""

import re
from functools import cache
from pathlib import Path

from triton_apple.policy import Policy
from triton_apple.shader import NO_FUSION

FILES = ("library.metal", "float64.metal", "checks.metal")
CALL = re.compile(r"\b(tt_\w+)\(")
FALLBACK = re.compile(r"// Without (\w+):")
# PYTORCH_MPS_FAST_MATH=1 would let the compiler assume that no value is NaN or infinite. Metal 3.1 has no such pragma.
SAFE_MATH = "#if __METAL_VERSION__ >= 320\n#pragma METAL fp math_mode(safe)\n#endif"
INCLUDES = "#include <metal_stdlib>\nusing namespace metal;"


@cache
def _functions(policy: Policy) -> dict[str, str]:
    """In the files' order, in which each comes after those that it calls."""
    functions = {}
    text = "\n".join(Path(__file__).with_name(name).read_text("ascii") for name in FILES)
    for paragraph in text.strip().split("\n\n"):
        defined, fallback = CALL.search(paragraph), FALLBACK.match(paragraph)
        if defined and not (fallback and getattr(policy, fallback[1])):
            functions[defined[1]] = paragraph
    return functions


def preamble(body: list[str], policy: Policy) -> str:
    called = {name for line in body if not line.lstrip().startswith("//") for name in CALL.findall(line)}
    chosen = []
    for name, text in reversed(_functions(policy).items()):
        if name in called:
            called.update(CALL.findall(text))
            chosen.append(text)
    settings = SAFE_MATH if policy.fuses_multiply_add else f"{SAFE_MATH}\n{NO_FUSION}"
    return "\n\n".join([settings, INCLUDES, *reversed(chosen)]) + "\n"
