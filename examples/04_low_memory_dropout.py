"""Dropout that stores no mask: a seed is enough to make the same one again."""

import torch
import triton
import triton.language as tl

DEVICE = triton.runtime.driver.active.get_active_torch_device()


@triton.jit
def dropout_kernel(x, out, length, probability, seed, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = index < length
    is_kept = tl.rand(seed, index) > probability
    tl.store(out + index, tl.where(is_kept, tl.load(x + index, mask=inside) / (1 - probability), 0.0), mask=inside)


def dropout(x: torch.Tensor, probability: float, seed: int) -> torch.Tensor:
    assert x.is_contiguous()
    out = torch.empty_like(x)
    dropout_kernel[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, out, x.numel(), probability, seed, 1024)
    return out


if __name__ == "__main__":
    torch.manual_seed(0)
    values = 1 + torch.rand(20_000, device=DEVICE)
    first, again, other = (dropout(values, 0.25, seed) for seed in (7, 7, 8))
    assert torch.equal(first, again) and not torch.equal(first, other)
    kept = first != 0
    torch.testing.assert_close(first, values * kept / 0.75)
    share = kept.float().mean().item()
    assert abs(share - 0.75) < 0.01
    print(f"One seed gives one mask, which keeps {share:.1%} of the values. Their scaling matches PyTorch's.")
