"""cut-cross-entropy: a loss that never stores its logits. Its kernels hold locks, so their programs run in order."""

import pytest
import torch
from cut_cross_entropy import linear_cross_entropy
from torch.nn import functional

from tools.programs.agreement import agree, random


@pytest.mark.parametrize(("dtype", "cap", "reduction"), [(torch.bfloat16, None, "mean"), (torch.float16, 5.0, "none")])
@pytest.mark.filterwarnings("ignore::triton_apple.errors.InOrderWarning")
def test_the_loss(dtype, cap, reduction):
    def reference(hidden, classifier, labels):
        logits = hidden @ classifier.T
        return functional.cross_entropy(cap * (logits / cap).tanh() if cap else logits, labels, reduction=reduction)

    labels = torch.randint(300, (150,)).index_fill(0, torch.tensor([7, 140]), -100)
    inputs = random(150, 64, dtype=dtype), random(300, 64, dtype=dtype, scale=0.2), labels
    agree(lambda *x: linear_cross_entropy(*x, softcap=cap, reduction=reduction, filter_eps=None), reference, *inputs)
