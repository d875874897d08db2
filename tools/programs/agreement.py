"""Compares a library's function on the GPU with plain PyTorch on the CPU, in results and in gradients."""

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

# How far an element may be out, as a share of the largest in its tensor.
TOLERANCE = {torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 3e-2}


def random(*shape, dtype=torch.float32, scale=1.0):
    return (scale * torch.randn(*shape)).to(dtype)


def assert_near(got, expected, tolerance):
    got, expected = got.detach().cpu().float(), expected.detach().cpu().float()
    assert expected.abs().max() > 0, "a reference of zeros would prove nothing"
    torch.testing.assert_close(got, expected, rtol=0, atol=tolerance * expected.abs().max().item())


def agree(function, reference, *inputs, gradients=True, tolerance=None):
    """The reference gets float32 copies of `inputs`. With `gradients`, every float among them is differentiated."""
    floats = [each for each in tree_leaves(inputs) if torch.is_tensor(each) and each.is_floating_point()]
    tolerance = tolerance or max((TOLERANCE[each.dtype] for each in floats), default=TOLERANCE[torch.float32])

    def run(call, place):
        def placed(tensor):
            return place(tensor).requires_grad_(gradients and tensor.is_floating_point())

        given = tree_map_only(torch.Tensor, placed, inputs)
        # As results of an operation, since some functions work in place.
        results = [
            each for each in tree_leaves(call(*tree_map_only(torch.Tensor, torch.clone, given))) if each is not None
        ]
        if not gradients:
            return results
        generator = torch.Generator().manual_seed(1)
        weights = [torch.randn(each.shape, generator=generator).bfloat16().to(each) for each in results]
        leaves = [each for each in tree_leaves(given) if torch.is_tensor(each) and each.requires_grad]
        return [*(each.clone() for each in results), *torch.autograd.grad(results, leaves, weights)]

    got = run(function, lambda tensor: tensor.to("cuda", copy=True))
    expected = run(reference, lambda tensor: tensor.float().clone() if tensor.is_floating_point() else tensor)
    for one, other in zip(got, expected, strict=True):
        assert one.is_cuda
        assert_near(one, other, tolerance)
