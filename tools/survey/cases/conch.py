"""conch-triton-kernels: serving, quantization and vision."""

import torch

from tools.survey.cases import BF16, F16, F32, Case, call

BOTH = (F16, F32)
FP8 = torch.float8_e4m3fn


def op(path, arguments, dtypes=(F16,), variant="", **named):
    name = "-".join(filter(None, (path.split(":")[1], str(variant))))
    return Case(name, lambda r: call(f"conch.ops.{path}", *arguments(r), **named), dtypes)


def integers(*values):
    return torch.tensor(values, dtype=torch.int32)


def pages(r):
    """Keys, values, and which pages each of two sequences has."""
    return r.fixed(24, 16, 2, 64), r.fixed(24, 16, 2, 64), torch.randperm(24).int().view(2, 12)


def varlen(r, queries, lengths):
    keys, values, table = pages(r)
    starts = integers(0, queries[0], sum(queries))
    return r.fixed(sum(queries), 8, 64), keys, values, starts, max(queries), integers(*lengths), max(lengths), table


def new_tokens(r, cache_type):
    caches = [r.fixed(4, 16, 2, 64).to(cache_type) for _ in range(2)]
    return r.fixed(5, 2, 64), r.fixed(5, 2, 64), *caches, torch.tensor([3, 40, -1, 17, 63])


def four_bits(kind):
    def there_and_back(r):
        module = "conch.ops.quantization.bitsandbytes.functional"
        packed, state = call(f"{module}:quantize_4bit", r.fixed(1024), compress_statistics=True, quant_type=kind)
        call(f"{module}:dequantize_4bit", packed, state, quant_type=kind)

    return Case(f"four_bits-{kind}", there_and_back, (F16,))


def packed_weights(r):
    weights = (r.ids(1 << 32, 16, 128) - (1 << 31)).int()
    return r.fixed(32, 128), weights, r.fixed(1, 128), r.ids(16, 1, 128).int(), 4, 0, 128


def scaled(r, element):
    a, b = ((r.fixed(*shape) * 8).to(element) for shape in ((48, 128), (128, 64)))
    return a, b, torch.rand(48, 1), torch.rand(64, 1), r.dtype


def boxes(_):
    corners = torch.rand(100, 2) * 10
    return torch.cat((corners, corners + 1 + torch.rand(100, 2) * 4), 1), torch.rand(100), 0.3


def intervals(r):
    cells = torch.stack([torch.arange(12) // 3, *[torch.zeros(12, dtype=torch.long)] * 3], 1).int()
    return cells, integers(0, 3, 6, 9), integers(3, 3, 3, 3)


def voxels(r):
    settings = call("conch.ops.vision.voxelization:VoxelizationParameter", (-2.0,) * 3, (2.0,) * 3, (1.0,) * 3, 4)
    return r.fixed(200, 4), settings


CASES = [
    op("activation.gelu_tanh_and_mul:gelu_tanh_and_mul", lambda r: (r.fixed(4, 4096),), BOTH),
    op("activation.silu_and_mul:silu_and_mul", lambda r: (r.fixed(4, 2200),), (BF16,)),
    op("normalization.rms_norm:rms_norm", lambda r: (r.fixed(4, 3072), r.fixed(3072), 1e-6), BOTH),
    op("normalization.rms_norm:fused_add_rms_norm", lambda r: (r.fixed(4, 768), r.fixed(4, 768), r.fixed(768), 1e-6)),
    op("normalization.gemma_rms_norm:gemma_rms_norm", lambda r: (r.fixed(4, 2304), r.fixed(2304), 1e-6), (BF16,)),
    op(
        "embedding.rotary_embedding:rotary_embedding",
        lambda r: (r.ids(50, 6), r.fixed(6, 512), r.fixed(6, 128), 64, r.fixed(50, 64)),
    ),
    op("attention.paged_attention:paged_attention", lambda r: (r.fixed(2, 8, 64), *pages(r), integers(180, 37)), BOTH),
    op("attention.varlen_attention:varlen_attention", lambda r: varlen(r, (20, 9), (70, 9)), causal=True),
    op("attention.varlen_attention:varlen_attention", lambda r: varlen(r, (1, 1), (190, 40)), (F16,), "decode"),
    op("vllm.reshape_and_cache:reshape_and_cache", lambda r: new_tokens(r, r.dtype)),
    op(
        "vllm.reshape_and_cache:reshape_and_cache",
        lambda r: (*new_tokens(r, FP8), "fp8", torch.tensor([0.5]), torch.tensor([2.0])),
        variant="fp8",
    ),
    op("quantization.int8:scaled_int8_quant", lambda r: (r.fixed(4, 1000), torch.tensor([0.03125]))),
    op("quantization.fp8:scaled_fp8_quant", lambda r: (r.fixed(4, 1000), torch.tensor([0.25]))),
    four_bits("nf4"),
    four_bits("fp4"),
    op("quantization.gemm:mixed_precision_gemm", packed_weights),
    op("quantization.gemm:scaled_gemm", lambda r: scaled(r, torch.int8), variant="int8"),
    op("quantization.gemm:scaled_gemm", lambda r: scaled(r, FP8), (BF16,), "fp8"),
    op("vision.nms:nms", boxes, (F32,)),
    op("vision.bev_pool:bev_pool", lambda r: (r.fixed(12, 80), *intervals(r), 1, 1, 4, 4), (F32,)),
    op("vision.bev_pool:bev_pool_backward", lambda r: (r.fixed(1, 1, 4, 4, 80), *intervals(r)), (F32,)),
    op("vision.voxelization:generate_voxels", voxels, (F32,)),
]
