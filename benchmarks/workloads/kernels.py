# mypy: disable-error-code="no-untyped-def"
"""The kernel whose launch is timed. It is alone in its file, so that importing it costs only that of Triton."""

import triton
import triton.language as tl


@triton.jit
def scale(x, out, n, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + index, 2 * tl.load(x + index, mask=index < n), mask=index < n)
