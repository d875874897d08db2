"""The rules of Metal that C++ for OpenCL does not share."""

import collections
import math
import re

THREADGROUP_BYTES = 32768
BUFFERS = 31
SIZES = {"bool": 1, "char": 1, "short": 2, "half": 2, "bfloat": 2, "int": 4, "float": 4, "long": 8}
SCALAR = "|".join(SIZES)
TYPE = rf"(?:atomic_|packed_)?u?(?:{SCALAR})[234]?"
SPACE = r"\b(?:device|constant|threadgroup|thread)\b"
# For each input that the GPU supplies, whether it may be a vector.
BUILT_INS = {
    "thread_position_in_grid": True,
    "thread_position_in_threadgroup": True,
    "threadgroup_position_in_grid": True,
    "threadgroups_per_grid": True,
    "threads_per_threadgroup": True,
    "threads_per_grid": True,
    "thread_index_in_threadgroup": False,
    "thread_index_in_simdgroup": False,
    "simdgroup_index_in_threadgroup": False,
    "simdgroups_per_threadgroup": False,
}
FORBIDDEN = {
    r"[^\x00-\x7f]": "PyTorch reads a shader as ASCII",
    r"\blong\s+long\b|\b(?:0x[\da-fA-F]+|\d+)[uU]?(?:ll|LL)[uU]?\b|__int128": "no integer is wider than long",
    r"\bkernel\b(?!\s+(?:void|\[\[))|\b(?:vertex|fragment|main)\b": "this word is reserved",
    r"\b(?:struct|class)\s+\w+\s*:[^:]": "there is no inheritance",
    r"[=(,]\s*\[[&=\w, ]*\]\s*[({]": "Metal 3.1 has no lambdas",
    r"\b(?:goto|new|delete|throw|try|virtual)\b": "Metal leaves this out of C++",
}


def broken_rules(source):
    code = re.sub(r"//[^\n]*|/\*.*?\*/", lambda comment: re.sub(r"[ -~]", " ", comment[0]), source, flags=re.S)
    for pattern, reason in FORBIDDEN.items():
        if found := re.search(pattern, code):
            yield f"{_line(found)}: {found[0].strip()!r}: {reason}"
    for found in re.finditer(rf"((?:\w+\s+)*)\b{TYPE}\b((?:\s+\w+)?)\s*[*&](?!&)", code):
        if not re.search(SPACE, f"{found[1]} {found[2]}"):
            yield f"{_line(found)}: {found[0].strip()!r}: a pointer or a reference names its address space"
    for kernel in re.split(r"\bkernel\s+void\b", code)[1:]:
        signature, _, body = kernel.partition("{")
        yield from _parameters(signature[signature.find("(") + 1 : signature.rfind(")")])
        yield from _threadgroup_memory(body)


def _line(match):
    return match.string.count("\n", 0, match.end()) + 1


def _parameters(text):
    slots, widths = collections.Counter(), set()
    parameters = [" ".join(each.split()) for each in re.split(r",(?![^<]*>)", text) if each.strip()]
    for parameter in parameters:
        declaration, _, attribute = parameter.removesuffix("]]").partition("[[")
        if (attribute := attribute.strip()) in BUILT_INS:
            found = re.fullmatch(r"(?:const )?u(?:int|short)([23]?) \w+ ?", declaration)
            if not found or (found[1] and not BUILT_INS[attribute]):
                yield f"{parameter}: the wrong type for this input"
            elif BUILT_INS[attribute]:
                widths.add(found[1])
        elif not (re.search(r"\b(?:device|constant)\b", declaration) and re.search("[*&]", declaration)):
            yield f"{parameter}: a buffer is a device or constant pointer or reference"
        else:
            found = re.fullmatch(r"buffer\((\d+)\)", attribute)
            slots[int(found[1]) if found else next(slot for slot in range(len(text)) if slot not in slots)] += 1
    if len(widths) > 1:
        yield "positions and sizes must all be scalars, or vectors of one width"
    for slot, count in slots.items():
        if count > 1 or slot >= BUFFERS:
            yield f"buffer({slot}) is bound twice" if count > 1 else f"buffer({slot}): there are only {BUFFERS}"


def _threadgroup_memory(body):
    total = 0
    declaration = rf"\bthreadgroup\s+(?:__attribute__\S+\s+)?(?:atomic_)?u?({SCALAR})([234]?)\s+\w+((?:\[[^]]*\])*)"
    for scalar, lanes, extents in re.findall(declaration, body):
        if not re.fullmatch(r"(?:\[\d+u?\])*", extents):
            yield f"cannot tell the size of the threadgroup array {extents}"
        lanes = {"": 1, "2": 2, "3": 4, "4": 4}[lanes]
        total += SIZES[scalar] * lanes * math.prod(map(int, re.findall(r"\d+", extents)))
    if total > THREADGROUP_BYTES:
        yield f"{total} bytes of threadgroup memory: there are only {THREADGROUP_BYTES}"
