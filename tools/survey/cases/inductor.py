"""The Triton that torch.compile writes."""

import torch
from torch.nn import functional

from tools.survey.cases import BF16, F16, F32, Case
from tools.survey.generated_triton import compiled

BOTH = (F32, BF16)


def model(name, function, inputs, dtypes=(F32,), template=None):
    return Case(name, lambda r: compiled(function, template)(*inputs(r)), dtypes)


def rows(n, dtypes):
    return [
        model(f"softmax-{n}", lambda x: x.softmax(-1), lambda r: (r(24, n),)),
        model(
            f"layer_norm-{n}",
            lambda x, w, b: functional.layer_norm(x, w.shape, w, b),
            lambda r: (r(24, n), r(n), r(n)),
            dtypes,
        ),
    ]


def rope(x, table):
    return x * table + torch.cat((-x[..., 32:], x[..., :32]), -1)


def batch_norm(x, w):
    return functional.batch_norm(x, None, None, w, w, training=True).relu()


def integers(i, j):
    return i // 7 - i % 5, (i > j).any(-1), (i * j).sum(-1)


CASES = [
    model("gelu", lambda x, b: functional.gelu(x + b), lambda r: (r(6, 3072), r(3072)), BOTH),
    model("transpose", lambda x, y: x.t().contiguous() + y, lambda r: (r.fixed(96, 200), r.fixed(200, 96))),
    model("rope", rope, lambda r: (r(8, 4, 64), r(8, 1, 64)), (F16,)),
    model("embedding", lambda w, i: functional.embedding(i, w) * 2, lambda r: (r(100, 768), r.ids(100, 20))),
    *rows(128, (F32,)),
    *rows(768, (F32,)),
    *rows(4096, BOTH),
    model("rms_norm", lambda x, w: functional.rms_norm(x, w.shape, w), lambda r: (r(8, 2048), r(2048)), (BF16,)),
    model("cross_entropy", functional.cross_entropy, lambda r: (r(8, 32000), r.ids(32000, 8))),
    model("batch_norm", batch_norm, lambda r: (r(4, 16, 14, 14), r(16))),
    model("max_pool", lambda x: functional.max_pool2d(x, 3, 2, 1), lambda r: (r(2, 4, 28, 28),)),
    model("argmax", lambda x: (x.argmax(-1), x.amax(0), x.sum()), lambda r: (r.fixed(8, 5000),)),
    model("cumsum", lambda x: x.cumsum(-1), lambda r: (r.fixed(8, 500),)),
    model("sort", lambda x: x.sort(-1), lambda r: (r.fixed(8, 64),)),
    model("integers", integers, lambda r: (r.ids(1 << 40, 8, 300) - (1 << 39), r.ids(99, 8, 300))),
    *(
        model(f"mm-{size}", torch.mm, lambda r: (r.fixed(128, 256), r.fixed(256, 128)), (F16,), place)
        for size, place in (("small", 0), ("middle", 0.5), ("large", 1))
    ),
    model(
        "addmm-relu",
        lambda x, w, b: functional.linear(x, w, b).relu(),
        lambda r: (r.fixed(100, 72), r.fixed(80, 72), r.fixed(80)),
        template=0,
    ),
    model("bmm", torch.bmm, lambda r: (r.fixed(2, 64, 64), r.fixed(2, 64, 64)), template=0),
]
