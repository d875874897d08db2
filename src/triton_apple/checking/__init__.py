"""Finds the bugs of Triton kernels as they run: stray accesses, races, and undefined values that reach memory.

    with checking():
        kernel[grid](x, out, n)

`triton-mps check` does the same for a whole program. docs/metal-reference.md describes each kind of finding.
"""

from triton_apple.checking.findings import KINDS, CheckError, CheckWarning, Finding
from triton_apple.checking.sessions import checking

__all__ = ["KINDS", "CheckError", "CheckWarning", "Finding", "checking"]
