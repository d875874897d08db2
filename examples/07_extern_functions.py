"""Calls `asin`, which is not in `triton.language` but in libdevice, the GPU's library of mathematical functions."""

from pathlib import Path

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

DEVICE = triton.runtime.driver.active.get_active_torch_device()
# NVIDIA's compiler links this file into the kernel. On a Mac, Metal's own functions serve, and it is never opened.
NVIDIAS_LIBRARY = Path(triton.__file__).parent / "backends/nvidia/lib/libdevice.10.bc"


@triton.jit
def asin_kernel(x, out, length, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = index < length
    tl.store(out + index, libdevice.asin(tl.load(x + index, mask=inside)), mask=inside)


def asin(x: torch.Tensor, **options) -> torch.Tensor:
    out = torch.empty_like(x)
    asin_kernel[(triton.cdiv(x.numel(), 1024),)](x, out, x.numel(), BLOCK=1024, **options)
    return out


if __name__ == "__main__":
    sines = torch.linspace(-1, 1, 10_001, device=DEVICE)
    torch.testing.assert_close(asin(sines), torch.asin(sines))
    torch.testing.assert_close(asin(sines, extern_libs={"libdevice": str(NVIDIAS_LIBRARY)}), torch.asin(sines))
    print("The arcsine matches PyTorch's.")
