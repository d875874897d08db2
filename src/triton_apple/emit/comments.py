"""The comments of the MSL, which lead its reader back to the kernel."""

import linecache
import os

from triton_apple.emit.barriers import FULL_BARRIER, IF_OVERLAPPING, THREADGROUP_BARRIER

LONGEST_QUOTATION = 100


def header(name: str, threads: int, threadgroup_bytes: int, body: list[str]) -> str:
    statements = [line.strip() for line in body]
    always = sum(statement in (FULL_BARRIER, THREADGROUP_BARRIER) for statement in statements)
    return (
        f"// The Triton kernel {_harmless(name)}, as triton-apple wrote it.\n"
        f"// Threads in a group: {threads}. Threadgroup bytes: {threadgroup_bytes}.\n"
        f"// Barriers in the text: {always}, and {statements.count(IF_OVERLAPPING)} more if tensors overlap.\n"
    )


def source_line(location: str) -> str:
    """It leaves out the file's folder, so that the MSL is the same wherever a library is installed."""
    file, _, number = location.rpartition(":")
    text = linecache.getline(file, int(number)).strip() if os.path.isfile(file) or file in linecache.cache else ""
    if len(text) > LONGEST_QUOTATION:
        text = f"{text[:LONGEST_QUOTATION]}..."
    # The place comes last, because a backslash at the end of a comment would take in the next line.
    return f"// {_harmless(text)}{'  ' if text else ''}[{_harmless(os.path.basename(location))}]"


def _harmless(text: str) -> str:
    """Printable ASCII on one line, so that no text of the user's can end its comment."""
    return "".join(each if " " <= each <= "~" else each.encode("unicode_escape").decode() for each in text)
