"""FlagGems: PyTorch's operators, written in Triton."""

import atexit
import contextlib
import importlib.util
import os
import shutil
import sys
import tempfile
import types
from unittest import mock

import torch
import triton

from tools.survey.cases import BF16, F16, F32, Case, call


def prepare():
    """FlagGems knows no Apple GPU, so it gets its default tiles, on CPU tensors. Its launch cache and its database of
    timings are left out: both need a compiled kernel."""
    os.environ.update(GEMS_VENDOR="nvidia", FLAGGEMS_CACHE_DIR=tempfile.mkdtemp())
    atexit.register(shutil.rmtree, os.environ["FLAGGEMS_CACHE_DIR"], ignore_errors=True)
    sys.modules["flag_gems.utils.models"] = mock.MagicMock()
    sys.modules["_nvidia.ops"] = sys.modules["_nvidia.fused"] = None  # the portable kernels, not NVIDIA's own
    sys.path.append(os.path.join(*importlib.util.find_spec("flag_gems").submodule_search_locations, "runtime/backend"))
    importlib.import_module("_nvidia").vendor_info.device_name = "cpu"
    torch.cpu.device = lambda _device: contextlib.nullcontext()
    torch.cuda.current_device = lambda: 0
    properties = types.SimpleNamespace(multi_processor_count=8)
    torch.cuda.get_device_properties = torch.cpu.get_device_properties = lambda _device: properties
    # Its code for block pointers reads an attribute that Triton 3.8 took away, on every backend.
    importlib.import_module("flag_gems.utils.codegen_config_utils").get_codegen_config().prefer_block_pointer = False
    launching = importlib.import_module("flag_gems.utils.libentry")
    launching.LibEntry.run = lambda entry, *arguments, **named: entry.fn.run(*arguments, **named)
    launching.LibTuner.run = lambda tuner, *arguments, **named: triton.runtime.Autotuner.run(tuner, *arguments, **named)


def op(name, arguments, dtype=F32, variant="", **named):
    label = "-".join(filter(None, (name, variant)))
    return Case(label, lambda r: call(f"flag_gems.ops:{name}", *arguments(r.fixed), **named), (dtype,))


def ids(below, *shape):
    return torch.randint(below, shape)


CASES = [
    *(op(name, lambda r: (r(5, 300),)) for name in ("gelu", "erf", "tan", "atan", "expm1", "round", "log_sigmoid")),
    *(op(name, lambda r: (r(5, 300), r(300))) for name in ("atan2", "floor_divide", "remainder", "logaddexp", "hypot")),
    op("pow_tensor_tensor", lambda r: (r(5, 300).abs(), r(5, 300)), F16),
    op("add", lambda r: (r(40, 3, 50).permute(2, 1, 0), r(3, 40)), BF16),
    op("isclose", lambda r: (r(500), r(500), 0.5, 0.5)),
    op("floor_divide", lambda r: (ids(2000, 900) - 1000, ids(9, 900) - 10), variant="int64"),
    op("sum", lambda r: (r(9000),)),
    op("sum_dim", lambda r: (r(6, 100, 20), [1]), F16),
    op("mean_dim", lambda r: (r(12, 700), [1]), BF16),
    op("prod_dim", lambda r: (r(12, 30), 1)),
    op("amax", lambda r: (r(12, 700), [1])),
    op("max_dim", lambda r: (r(12, 700), 1)),
    op("argmax", lambda r: (r(9000),)),
    op("argmin", lambda r: (r(6, 100, 20), 1), F16),
    op("all_dim", lambda r: (r(12, 70) > -2, 1)),
    op("any", lambda r: (r(9000) > 3,)),
    op("var_mean", lambda r: (r(12, 700), [1])),
    op("var_mean", lambda r: (r(9000),), variant="whole"),
    op("vector_norm", lambda r: (r(12, 700), 3, [1])),
    op("count_nonzero", lambda r: (ids(2, 12, 700), 1)),
    op("cumsum", lambda r: (r(4, 3000), 1)),
    op("cumsum", lambda r: (r(3, 50, 4), 1), variant="middle"),
    op("cummax", lambda r: (r(4, 300), 1)),
    op("softmax", lambda r: (r(6, 1000), 1), F16),
    op("softmax", lambda r: (r(2, 100, 20), 1), variant="middle"),
    op("log_softmax", lambda r: (r(6, 1000), 1)),
    op("layer_norm", lambda r: (r(6, 768), [768], r(768), r(768))),
    op("layer_norm", lambda r: (r(2, 5000), [5000], r(5000), r(5000)), BF16, "long"),
    op("group_norm", lambda r: (r(2, 8, 100), r(8), r(8), 2, 8, 100, 2)),
    op("batch_norm", lambda r: (r(4, 3, 100), r(3), r(3), r(3), r(3).abs(), True)),
    op("weight_norm_interface", lambda r: (r(12, 200), r(12, 1))),
    op("mse_loss", lambda r: (r(3000), r(3000))),
    op("nll_loss_forward", lambda r: (r(40, 10), ids(10, 40))),
    op("topk", lambda r: (r(2, 200), 5)),
    op("sort", lambda r: (r(2, 200),)),
    op("_unique2", lambda r: (ids(40, 300), True, True, True)),
    op("isin", lambda r: (ids(40, 300), ids(40, 12))),
    op("nonzero", lambda r: (ids(2, 12, 70),)),
    op("masked_select", lambda r: (r(12, 70), r(12, 70) > 0)),
    op("masked_select", lambda r: (r(9000), r(9000) > 0), variant="long"),
    op("masked_fill", lambda r: (r(12, 70), r(12, 70) > 0, 2.0), F16),
    op("gather", lambda r: (r(12, 70), 1, ids(70, 12, 30))),
    op("scatter", lambda r: (r(12, 70), 1, ids(70, 12, 30), r(12, 30)), reduce="add"),
    op("index_select", lambda r: (r(12, 70), 1, ids(70, 30))),
    op("index_add", lambda r: (r(12, 70), 0, ids(12, 5), r(5, 70))),
    op("index_put", lambda r: (r(12, 70), [ids(12, 5)], r(5, 70), True)),
    op("embedding", lambda r: (r(50, 200), ids(50, 9)), BF16),
    op("cat", lambda r: ([r(5, 30), r(5, 7), r(5, 64)], 1)),
    op("flip", lambda r: (r(12, 70), [0, 1])),
    op("pad", lambda r: (r(3, 12, 20), [2, 3, 1, 1], "reflect")),
    op("repeat", lambda r: (r(5, 30), [2, 3])),
    op("triu", lambda r: (r(40, 70), 1)),
    op("diag_embed", lambda r: (r(3, 20),)),
    op("kron", lambda r: (r(5, 6), r(7, 8))),
    op("mm", lambda r: (r(70, 100), r(100, 50)), F16),
    op("addmm", lambda r: (r(50), r(70, 100), r(100, 50))),
    op("bmm", lambda r: (r(2, 40, 64), r(2, 64, 48)), BF16),
    op("mv", lambda r: (r(40, 300), r(300))),
    op("conv2d", lambda r: (r(1, 16, 9, 9), r(16, 16, 3, 3), None, 1, 1, 1, 1), F16),
    op("max_pool2d_with_indices", lambda r: (r(1, 2, 20, 20), 3, 2, 1)),
    op("avg_pool2d", lambda r: (r(1, 2, 20, 20), 3, 2, 1)),
    op("upsample_nearest2d", lambda r: (r(1, 2, 10, 10), (25, 25))),
    op("_upsample_bicubic2d_aa", lambda r: (r(1, 2, 10, 10), (25, 25))),
    op("quantile", lambda r: (r(4, 100), torch.tensor([0.2, 0.7]), 1)),
]
