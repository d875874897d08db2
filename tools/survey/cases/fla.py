"""flash-linear-attention's modules and operations."""

import torch

from tools.survey.cases import BF16, F16, F32, Case, call

VOCABULARY = 32000
BOTH = (F32, BF16)


def op(path, arguments, dtypes=(BF16,), variant="", **named):
    name = "-".join(filter(None, (path.split(":")[1], str(variant))))
    return Case(name, lambda r: call(f"fla.{path}", *arguments(r), **named), dtypes)


def norms(n):
    return [
        op("modules.norm.l2norm:l2norm", lambda r: (r(20, n),), BOTH, n),
        op("modules.norm.layernorm:layer_norm", lambda r: (r(20, n), r(n), r(n)), BOTH, n),
        op("modules.norm.fused_norm_gate:rms_norm_gated", lambda r: (r(20, n), r(20, n), r(n), None), variant=n),
    ]


def qkv(r, steps):
    return r.unit(1, steps, 2, 64), r.unit(1, steps, 2, 64), r(1, steps, 2, 64)


def decay(r, *shape):
    return torch.nn.functional.logsigmoid(r(*shape, dtype=F32)) / 8


def beta(r, steps):
    return r(1, steps, 2).sigmoid()


def linear_attention(form, steps):
    return [
        op(f"ops.hgrn:{form}_hgrn", lambda r: (r(1, 2 * steps, 256), decay(r, 1, 2 * steps, 256)), BOTH),
        op(f"ops.gla:{form}_gla", lambda r: (*qkv(r, steps), decay(r, 1, steps, 2, 64))),
        op(f"ops.simple_gla:{form}_simple_gla", lambda r: (*qkv(r, steps), decay(r, 1, steps, 2))),
        op(f"ops.delta_rule:{form}_delta_rule", lambda r: (*qkv(r, steps), beta(r, steps))),
    ]


def decoding(r, count, width):
    """These recurrences have no backward pass."""
    return [r.unit(1, 4, 2, width).detach() for _ in range(count)]


def gated_delta_rule(r):
    gates = {"g": decay(r, 1, 4, 2).detach(), "beta": beta(r, 4).detach()}
    state = {"initial_state": torch.randn(1, 2, 128, 128), "output_final_state": True}
    return call("fla.ops.gated_delta_rule:fused_recurrent_gated_delta_rule", *decoding(r, 3, 128), **gates, **state)


CASES = [
    op("modules.activations.ops:sigmoid", lambda r: (r(3, 2816),)),
    op("modules.activations.ops:logsigmoid", lambda r: (r(3, 2816),)),
    op("modules.activations.ops:swish", lambda r: (r(3, 2816),)),
    op("modules.activations.ops:swiglu", lambda r: (r(3, 2816), r(3, 2816))),
    *norms(128),
    *norms(2048),
    op("modules.norm.layernorm_gated:rmsnorm_fn", lambda r: (r(6, 2048), r(2048), None, r(6, 2048)), BOTH),
    op("modules.rotary.ops:rotary_embedding", lambda r: (r(1, 40, 2, 64), r.fixed(40, 32), r.fixed(40, 32)), BOTH),
    op(
        "modules.causal_conv1d.ops:causal_conv1d", lambda r: (r(1, 70, 128), r(128, 4), r(128)), BOTH, activation="silu"
    ),
    op("modules.token_shift.ops:token_shift", lambda r: (r(1, 8, 1024),), BOTH),
    op("modules.fused_cross_entropy.ops:cross_entropy_loss", lambda r: (r(4, VOCABULARY), r.ids(VOCABULARY, 4)), BOTH),
    op(
        "modules.fused_linear_cross_entropy.ops:fused_linear_cross_entropy_loss",
        lambda r: (r(4, 64) / 8, r.ids(VOCABULARY, 4), r(VOCABULARY, 64)),
    ),
    op(
        "modules.fused_kl_div.ops:fused_kl_div_loss",
        lambda r: (r(4, 64) / 8, r.fixed(4, 64) / 8, r(VOCABULARY, 64), r.fixed(VOCABULARY, 64)),
    ),
    op("ops.utils.cumsum:chunk_local_cumsum", lambda r: (r.fixed(1, 100, 2), 64), (F32,), "scalar"),
    op("ops.utils.cumsum:chunk_local_cumsum", lambda r: (r.fixed(1, 100, 2, 64), 64), (F32,), "vector"),
    op("ops.utils.cumsum:chunk_global_cumsum", lambda r: (r.fixed(1, 300, 2),), (F32,), "scalar"),
    op("ops.utils.cumsum:chunk_global_cumsum", lambda r: (r.fixed(1, 100, 2, 64),), (F32,), "vector"),
    op("ops.utils.logsumexp:logsumexp_fwd", lambda r: (r.fixed(4, VOCABULARY),), (F32,)),
    op("ops.utils.softmax:softmax_fwd", lambda r: (r.fixed(4, 1000),), (F32,)),
    op("ops.utils.pooling:mean_pooling", lambda r: (r(1, 100, 2, 64), 64)),
    op("ops.utils.matmul:matmul", lambda r: (r.fixed(128, 128), r.fixed(128, 128)), (F16,)),
    *linear_attention("fused_recurrent", 8),
    *linear_attention("chunk", 100),
    op("ops.gated_delta_rule:chunk_gated_delta_rule", lambda r: (*qkv(r, 100), decay(r, 1, 100, 2), beta(r, 100))),
    Case("fused_recurrent_gated_delta_rule", gated_delta_rule, BOTH),
    op(
        "ops.kda:fused_recurrent_kda",
        lambda r: (*decoding(r, 3, 128), decay(r, 1, 4, 2, 128).detach(), beta(r, 4).detach()),
    ),
    op("ops.rwkv7:fused_recurrent_rwkv7", lambda r: decoding(r, 6, 64)),
    op(
        "ops.rwkv4:fused_recurrent_rwkv4",
        lambda r: (r(256), r(256), r(1, 8, 256), r(1, 8, 256), r(1, 3, 1, 256).abs()),
        (F32,),
    ),
    op("ops.attn:parallel_attn", lambda r: qkv(r, 100), (F16,)),
]
