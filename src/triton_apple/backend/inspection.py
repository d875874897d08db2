"""Dumping a kernel's stages, and overriding them with edited files."""

import dataclasses
import functools
import importlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from triton_apple import signature
from triton_apple.errors import MPSError
from triton_apple.shader import Shader, Unsupported

THREADS = re.compile(r"^// Threads in a group: (\d+)\.", re.MULTILINE)


def after_each_pass(lower: Callable[..., object]) -> str:
    """The IR after each step that `lower` takes. It ends at a refusal, which is when it is wanted most."""
    sections = []
    try:
        lower(dump=lambda step, text: sections.append(f"// ----- After {step} -----\n{text}"))
    except Unsupported as refusal:
        sections.append("".join(f"// {line}\n" for line in f"Refused: {refusal}".splitlines()))
    return "\n".join(sections)


@functools.cache
def let_triton_read_our_stages() -> None:
    """Triton reads an overriding file by its ending, from a fixed list. For any other it gives None."""
    compiler: Any = importlib.import_module("triton.compiler.compiler")
    parse_theirs = compiler.parse

    def parse(file: str, ending: str, context: Any) -> Any:
        path = Path(file)
        if ending in ("msl", "passes"):
            return path.read_text(encoding="utf-8")
        if ending == "metal":  # which no launch reads, so an edit of it would be lost without a word
            msl = path.with_suffix(".msl")
            if not msl.is_file() or msl.read_bytes() != path.read_bytes():
                raise MPSError(f"{path} cannot override a kernel", f"delete it, and make your edits in {msl.name}")
        return path.read_bytes() if ending in ("metal", "metallib") else parse_theirs(file, ending, context)

    compiler.parse = parse


def adopt(msl: str, metadata: dict[str, Any]) -> None:
    """Has launches run `msl` in place of the generated code. They write the signature, so that must be unchanged."""
    shader = Shader.from_json(metadata["shader"])
    if msl == signature.source(shader):
        return
    preamble, found, rest = msl.partition(signature.opening(shader))
    threads = THREADS.search(preamble)
    if not found or not rest.rstrip().endswith("}") or (threads and int(threads[1]) != shader.threads):
        what = f"the MSL that overrides {shader.name} does not have the signature or the threads of this compilation"
        fix = (
            "dump it with the options of this launch. Edit only what is before [[max_total_threads_per_threadgroup]], "
            "or between the declarations of the arguments and the last brace"
        )
        raise MPSError(what, fix)
    # The edited code may write to any tensor, which matters if two of them overlap.
    parameters = tuple(dataclasses.replace(each, is_written=each.is_pointer) for each in shader.parameters)
    body = rest.rstrip().removesuffix("}").removeprefix("\n")
    edited = dataclasses.replace(shader, preamble=preamble, body=body, parameters=parameters)
    metadata["shader"] = dataclasses.asdict(edited)
