"""Gives the device the operators that PyTorch's own table lists for MPS. Any other raises, as it does on a Mac."""

import re
from pathlib import Path

import torch
import torchgen

from simulated_mps import extension

TABLE = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
# These change sizes and strides alone.
VIEWS = {"as_strided", "view", "_reshape_alias", "unfold", "view_as_real", "view_as_complex", "is_set_to"}
# These serve every device, but on `mps` they reach code that only a Mac's build has.
MAC_ONLY_INSIDE = (
    "convolution",
    "convolution_backward",
    "native_group_norm",
    "native_group_norm_backward",
    "native_layer_norm",
)


def register():
    # Reading the table as YAML would take seconds in each process.
    entries = TABLE.read_text().split("\n- func: ")
    names = [entry.partition("(")[0] for entry in entries if re.search(r"^    (\w+, )*MPS(, \w+)*:", entry, re.M)]
    for name in (*names, *MAC_ONLY_INSIDE):
        base, _, overload = name.partition(".")
        extension.library().add_operator(base.encode(), overload.encode(), base in VIEWS)
    for key in ("MPS", "AutogradMPS"):
        torch.library.impl("aten::scaled_dot_product_attention", key, _attention)


def _attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, **options):
    """The unfused form, which a Mac takes too whenever gradients are needed."""
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.where(attn_mask, 0.0, -torch.inf).to(query.dtype)
    unfused = torch.ops.aten._scaled_dot_product_attention_math
    return unfused(query, key, value, attn_mask, dropout_p, is_causal, **options)[0]
