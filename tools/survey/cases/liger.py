"""liger-kernel's operations."""

import importlib

import torch

from tools.survey.cases import BF16, F16, F32, Case, call

VOCABULARY = 32000
ALL = (F32, F16, BF16)


def op(path, arguments, dtypes=(F32, BF16), variant=""):
    name = "-".join(filter(None, (path.split(":")[0], str(variant))))
    return Case(name, lambda r: call(f"liger_kernel.ops.{path}", *arguments(r)), dtypes)


def norms(width, dtypes):
    return [
        op("rms_norm:LigerRMSNormFunction", lambda r: (r(6, width), r(width), 1e-6), dtypes, width),
        op("layer_norm:LigerLayerNormFunction", lambda r: (r(6, width), r(width), r(width), 1e-6), dtypes, width),
        op("softmax:LigerSoftmaxFunction", lambda r: (r(6, width),), dtypes, width),
    ]


def dyt(r):
    # Its backward pass knows how to count the cores of three kinds of device, and fails on any other.
    module = importlib.import_module("liger_kernel.ops.dyt")
    module.infer_device, module.get_npu_core_count = lambda: "npu", lambda: 4
    return r(6, 2048), r(1), r(2048), r(2048)


def rope(r, queries, keys, width, *tables):
    heads = [r(1, 4, count, width).clone().transpose(1, 2) for count in (queries, keys)]
    return *heads, r.fixed(*tables, 1, 4, width), r.fixed(*tables, 1, 4, width)


def llama4_rope(r):
    return r(1, 4, 8, 128).clone(), r(1, 4, 2, 128).clone(), torch.randn(4, 64, dtype=torch.cfloat)


def cross_entropy_with_options(r):
    return r(4, 1000), torch.tensor([5, -100, 999, 0]), None, -100, 1e-4, 0.1, "mean", 30.0


def distributions(r, student_is_log, teacher_is_log):
    student, teacher = r(4, VOCABULARY).log_softmax(-1), r.fixed(4, VOCABULARY).log_softmax(-1)
    return student if student_is_log else student.exp(), teacher if teacher_is_log else teacher.exp()


def grpo(r):
    reference, mask = r.fixed(2, 3, dtype=F32) - 10, torch.ones(2, 3, dtype=torch.int32)
    settings = (0.9, 0.04, 0.2, 0.4, False)
    return r(2, 4, VOCABULARY), None, reference, r.ids(VOCABULARY, 2, 3), torch.randn(2), mask, *settings


def hyper_connections(r):
    return r(1, 4, 4, 512), r(1, 4, 512), r(1, 4, 4, dtype=F32), r(1, 4, 4, 4, dtype=F32)


def experts(r):
    chosen = torch.rand(16, 4).topk(2).indices.int()
    return r(16, 128), r(4, 256, 128) / 11, r(4, 128, 128) / 11, chosen, r(16, 2)


CASES = [
    *norms(128, (F32,)),
    *norms(768, (F32,)),
    *norms(4096, ALL),
    op("rms_norm:LigerRMSNormFunction", lambda r: (r(64, 128), r(128), 1e-6, 0.0, "llama", True, False), variant="qk"),
    op("fused_add_rms_norm:LigerFusedAddRMSNormFunction", lambda r: (r(6, 4096), r(6, 4096), r(4096), 1e-6)),
    op(
        "modulated_rms_norm:LigerModulatedRMSNormFunction",
        lambda r: (r(6, 1152), r(1152), r(6, 1152), r(6, 1152), 1e-6),
    ),
    op("poly_norm:LigerPolyNormFunction", lambda r: (r(6, 2048), r(3), r())),
    op("group_norm:LigerGroupNormFunction", lambda r: (r(2, 8, 256), r(8), r(8), 8, 2, 1e-6)),
    op("dyt:LigerDyTFunction", dyt),
    op("swiglu:LigerSiLUMulFunction", lambda r: (r(4, 11008), r(4, 11008)), ALL),
    op("swiglu:LigerFusedGateUpSiLUMulFunction", lambda r: (r(4, 11264),), variant="fused"),
    op("geglu:LigerGELUMulFunction", lambda r: (r(4, 11008), r(4, 11008))),
    op("relu_squared:LigerReLUSquaredFunction", lambda r: (r(4, 4096),)),
    op("sparsemax:LigerSparsemaxFunction", lambda r: (r(4, 1000), -1), (F32,)),
    op("rope:LigerRopeFunction", lambda r: rope(r, 32, 8, 128), variant="llama"),
    op("rope:LigerRopeFunction", lambda r: rope(r, 14, 2, 64), variant="small"),
    op("qwen2vl_mrope:LigerQwen2VLMRopeFunction", lambda r: (*rope(r, 12, 2, 128, 3), [16, 24, 24])),
    op("llama4_rope:LigerLlama4RopeFunction", llama4_rope),
    op("cross_entropy:LigerCrossEntropyFunction", lambda r: (r(4, VOCABULARY), r.ids(VOCABULARY, 4), None), ALL),
    op("cross_entropy:LigerCrossEntropyFunction", cross_entropy_with_options, variant="options"),
    op(
        "fused_linear_cross_entropy:LigerFusedLinearCrossEntropyFunction",
        lambda r: (r(4, 64) / 8, r(500, 64), r.ids(500, 4)),
    ),
    op("kl_div:LigerKLDivLossFunction", lambda r: distributions(r, True, False)),
    op("jsd:LigerJSDFunction", lambda r: distributions(r, True, True)),
    op("tvd:LigerTVDLossFunction", lambda r: distributions(r, False, False)),
    op(
        "fused_ce_tvd:LigerFusedCETVDFunction",
        lambda r: (r(4, VOCABULARY), r.fixed(4, VOCABULARY), r.ids(VOCABULARY, 4)),
    ),
    op("grpo_loss:GrpoLossFunction", grpo),
    op("experimental.embedding:LigerEmbeddingFunction", lambda r: (r(100, 768), r.ids(100, 50))),
    op(
        "multi_token_attention:LigerMultiTokenAttentionFunction",
        lambda r: (r(1, 2, 48, 48), r(2, 2, 3, 3), None, 1, 1),
        (F32,),
    ),
    op(
        "fused_neighborhood_attention:LigerFusedNeighborhoodAttentionFunction",
        lambda r: [r(1, 2, 64, 64) for _ in range(3)],
        (F32,),
    ),
    op("attn_res:LigerAttnResFunction", lambda r: (r(4, 1, 4, 2048), r(2048) / 40, r(2048), 1e-6)),
    op("mhc:LigerMHCPreFunction", lambda r: (r(1, 4, 4, 512), r(1, 4, 4, dtype=F32)), (BF16,), "pre"),
    op("mhc:LigerMHCPostResFunction", hyper_connections, (BF16,), "post"),
    op("fused_moe:LigerFusedMoEFunction", experts, (BF16,)),
]
