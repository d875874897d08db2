"""A pretrained language model from Hugging Face trains on `mps` with liger's kernels. Nothing is pretended."""

import pytest
import torch
from liger_kernel.transformers import AutoLigerKernelForCausalLM
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT = "A kernel is a small program that a GPU runs many times at once, each time on another part of the data."


def losses_over_two_steps(loader, device):
    model = loader.from_pretrained(MODEL, dtype=torch.float32).to(device).train()
    tokens = AutoTokenizer.from_pretrained(MODEL)(TEXT, return_tensors="pt").input_ids.to(device)
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=1e-3), []
    for step in range(3):
        losses.append((loss := model(tokens, labels=tokens).loss).item())
        if step < 2:
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return losses


def test_the_losses_are_pytorchs(launched, capsys):
    expected = losses_over_two_steps(AutoModelForCausalLM, "cpu")  # first, as liger changes the model's classes
    assert not launched and not torch.cuda.is_available()
    losses = losses_over_two_steps(AutoLigerKernelForCausalLM, "mps")
    with capsys.disabled():
        print(f"\nliger on mps: {losses}\nPyTorch on the CPU: {expected}\nkernels: {', '.join(sorted(launched))}")
    assert losses == pytest.approx(expected, rel=1e-4) and losses[2] < losses[1] < losses[0]
    assert all(any(part in name for name in launched) for part in ("rms_norm", "rope", "swiglu", "cross_entropy"))
