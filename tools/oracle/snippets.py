"""Small kernels, right and wrong, that between them reach every operation that the front end can build.

A snippet is the body of a kernel that follows PROLOGUE. Which of them are wrong is for the native core to say.
"""

from itertools import product

PROLOGUE = """\
def kernel(p, q, n, c, host):
    i = tl.arange(0, 32)
    x = tl.load(p + i)
    m = x[:, None] * x[None, :]
    b = m.to(tl.uint8)
"""
SIGNATURE = {"p": "*fp32", "q": "*i32", "n": "i32", "c": "*kfp16", "host": "tensordesc<i16[32,32]>"}
DESCRIPTOR = "d = tl.make_tensor_descriptor(p, [n, 64], [64, 1], [32, 32])\n"
ROWS = "d = tl.make_tensor_descriptor(p, [n, 64], [64, 1], [1, 32])\n"

FEATURES = (
    "for j in range(n):\n    x += j\ntl.store(p + i, x)",
    "for j in range(n, 0, -2):\n    for k in range(j):\n        tl.store(q + k, j)",
    "for j in range(n.to(tl.uint32)):\n    tl.store(q, j)",
    "for j in range(n.to(tl.int64), 9):\n    tl.multiple_of(x, 4)\n    x += tl.multiple_of(j, 2)",
    "for j in tl.range(n, num_stages=2, loop_unroll_factor=2, flatten=True, disable_licm=True):\n    x += 1",
    "for j in tl.static_range(3):\n    if n > j:\n        return",
    "while n > 0:\n    n -= 1\n    x *= x",
    "while tl.condition(tl.load(q) > 0, disable_licm=True):\n    tl.debug_barrier()",
    "if n > 0:\n    x += 1\n    n = 3\nelif n < -4:\n    x -= 1\ntl.store(p + i, x + n)",
    "if n:\n    tl.store(q, 1)",
    "if n == 3:\n    return\nelse:\n    x += 1\ntl.store(p + i, x)",
    "tl.store(p + i, x if n > 2 else -x)",
    "tl.store(p + i, early(x, n))\napart(p, n)",
    "tl.reduce((x, i), 0, both)\ntl.associative_scan((x, i), 0, both, reverse=True)",
    "tl.sum(m, 1, keep_dims=True), tl.argmax(m, 0), tl.cumsum(m, 1), tl.xor_sum(i, 0), tl.max(m)",
    "tl.sort(x), tl.flip(x, 0), tl.softmax(x), tl.sigmoid(x), tl.rand(n, i), tl.randn(n, i)",
    "tl.map_elementwise(add, x, x)",
    "tl.map_elementwise(early, x, i)",
    "tl.map_elementwise(both, i, i, pack=2)",
    "tl.reshape(m, [2, 512]), tl.reshape(m, [1024], can_reorder=True), tl.trans(m), tl.sum(x[None, :], 1).item()",
    "tl.split(tl.join(m, m)), tl.split(tl.join(n, n)), tl.interleave(x, x), tl.cat(x, x, can_reorder=True)",
    "tl.reshape(tl.zeros([32], tl.int32), [2, 16]) + tl.zeros([16], tl.int32)[None, :]",
    "tl.broadcast_to(tl.full([1], 3, tl.int8), [8]), tl.broadcast_to(i, [32]), tl.arange(4, 5), tl.permute(m, 0, 1)",
    "tl.gather(m, i[:, None] + i[None, :], 1), tl.histogram(i, 8), tl.histogram(i, 8, mask=i < n)",
    "tl.load(c + i, i < n), tl.load(c), tl.load(p + i, i < n, 1.5, cache_modifier='.cg', volatile=True)",
    "tl.load(p, eviction_policy='evict_last')\ntl.store(p + i, x, i < n, cache_modifier='.wt')",
    "tl.load(tl.load(q.to(tl.pointer_type(tl.int64))).to(tl.pointer_type(tl.int1))), p.to(tl.int64), p.to(tl.int1)",
    "tl.atomic_add(p + i, x, i < n, sem='relaxed', scope='cta'), tl.atomic_max(p, 1.0), tl.atomic_cas(q, 0, 1)",
    "tl.atomic_load(q + i, i < n)\ntl.atomic_store(q, n)",
    "tl.atomic_poll(q, 1), tl.atomic_poll(q + i, i, timeout_ns=5)",
    "tl.dot(m, m, input_precision='ieee'), tl.dot(m.to(tl.float16), m.to(tl.float16), m)",
    "tl.dot(m[None, :, :], m[None, :, :]), tl.dot(b.to(tl.int8), b.to(tl.int8))",
    "s = tl.zeros([32, 1], tl.uint8)\ntl.dot_scaled(b, s, 'e4m3', b, s, 'e5m2', m, fast_math=True)",
    "s = tl.zeros([32, 2], tl.uint8)\ntl.dot_scaled(b, s, 'e2m1', b, None, 'e2m1')",
    "s = tl.zeros([32, 2], tl.uint8)\ntl.dot_scaled(m.to(tl.bfloat16), None, 'bf16', b, s, 'e4m3')",
    "tl.dot_scaled(b, None, 'e2m1', b, None, 'e2m1', lhs_k_pack=False, rhs_k_pack=False)",
    "tl.clamp(x, 0, 1, tl.PropagateNan.ALL), tl.maximum(x, 1, tl.PropagateNan.ALL), tl.fdiv(x, x), tl.div_rn(x, x)",
    "tl.fdiv(x, x, approx=True)",
    "tl.exp2(x), tl.log2(x), tl.rsqrt(x), tl.sqrt_rn(x), tl.erf(x), tl.floor(x), tl.ceil(x), tl.fma(x, x, x), x % x",
    "tl.abs(x), tl.abs(i), tl.minimum(x, x), tl.minimum(x, x, tl.PropagateNan.ALL), tl.minimum(i, n), tl.maximum(i, n)",
    "i // n, i % n, i << n, i >> n, b // b, b % b, tl.minimum(b, b), tl.maximum(b, b), b.to(tl.float32), x.to(tl.int8)",
    "x.to(tl.float64)",
    "x.to(tl.float16, fp_downcast_rounding='rtz'), x.to(tl.float8e5).to(tl.float16), x.to(tl.int32, bitcast=True)",
    "tl.program_id(2) + tl.num_programs(1), tl.max_contiguous(tl.multiple_of(i + n, 16), 16), tl.multiple_of(n, 8)",
    "tl.device_print('\"\\\\\\n', x, i, hex=True)\ntl.device_print('-')\ntl.device_assert(i < n, 'in range')",
    "tl.assume(n > 0)",
    "tl.inline_asm_elementwise('mov.b32 $0, $1;', '=r,r', [i], tl.int32, True, 1)",
    "tl.inline_asm_elementwise('', '=r,=r', [], (tl.int32, tl.int32), False, 1)",
    "tl.extra.cuda.libdevice.tanh(x), tl.extra.cuda.libdevice.pow(x, n)",
    "tl.extra.cuda.gdc_wait()\ntl.extra.cuda.gdc_launch_dependents()",
    "tl.load(tl.advance(tl.make_block_ptr(p, [n], [1], [0], [32], [0]), [32]), boundary_check=[0])",
    DESCRIPTOR + "d.store([0, n], d.load([n, 0]))\nd.atomic_add([0, 0], m)",
    DESCRIPTOR
    + "for j in range(n):\n    if j > 1:\n        d = tl.make_tensor_descriptor(p, [j, 64], [64, 1], [32, 32])",
    ROWS + "d.scatter(d.gather(i, 0), i, n)",
    "tl.make_tensor_descriptor(p, [n], [1], [32], padding_option='nan')",
    "tl.make_tensor_descriptor(q.to(tl.pointer_type(tl.uint8)), [n], [1], [32]).load([0])",
    "tl.make_tensor_descriptor(c, [n], [1], [32]).load([0])",
    "host.store([0, 0], host.load([n, n]) + host.shape[0].to(tl.int16))",
)

MISTAKES = (
    "while n:\n    n -= 1",
    "while i < n:\n    n -= 1",
    "while n > 0:\n    return",
    "for j in range(n):\n    return",
    "for j in range(0, n, 0):\n    pass",
    "for j in range(1.5):\n    pass",
    "for j in range(i):\n    pass",
    "for j in range(n > 0):\n    pass",
    "for j in range(n):\n    y = j\ntl.store(q, j)",
    "if i < n:\n    x += 1",
    "x if i < n else -x",
    "return n",
    "spin(n)",
    "peek(c), peek(c.to(tl.pointer_type(tl.float16)))",
    "peek(p), peek(p.to(tl.pointer_type(tl.float32, 3)))",
    "countdown(n)",
    "apart(p + i, x)",
    "tl.reduce(x, 0, to_half)",
    "tl.reduce(x, 0, to_row)",
    "tl.reduce((x, i), 0, first)",
    "tl.associative_scan(x, 0, to_half)",
    "tl.associative_scan((x, i), 0, first)",
    "tl.map_elementwise(to_row, x, x)",
    "tl.map_elementwise(add, x, x, pack=3)",
    "tl.map_elementwise(apart, p + i, x)",
    "tl.load(p + i, mask=i)",
    "tl.load(p + i, mask=m > 0)",
    "tl.load(p, mask=n)",
    "tl.store(p + i, x, mask=i)",
    "tl.store(c, 1.0)",
    "tl.atomic_add(c, 1.0)",
    "tl.atomic_add(p + i, x, mask=i)",
    "tl.atomic_and(p + i, x)",
    "tl.atomic_cas(q, 0, 1.0)",
    "tl.atomic_cas(q + i, 0, 1)",
    "tl.atomic_load(q + i, i)",
    "tl.atomic_store(q + i, i, i)",
    "tl.assume(i < n)",
    "tl.assume(n)",
    "tl.device_assert(x)",
    "tl.dot(m, m, m.to(tl.float16))",
    "tl.dot(m, m, tl.zeros([32, 16], tl.float32))",
    "tl.dot(m[None, :, :], m[None, :, :] + tl.zeros([2, 1, 1], tl.float32))",
    "tl.dot_scaled(b, tl.zeros([32, 4], tl.uint8), 'e4m3', b, None, 'e4m3')",
    "tl.dot_scaled(b, tl.zeros([32, 2], tl.uint8), 'e4m3', b, tl.zeros([32, 1], tl.uint8), 'e4m3')",
    "tl.dot_scaled(b, tl.zeros([32, 1], tl.int32), 'e4m3', b, None, 'e4m3')",
    "tl.dot_scaled(b, None, 'e4m3', b, None, 'e4m3', out_dtype=tl.float16)",
    "tl.dot_scaled(b[None, :, :], None, 'e4m3', tl.zeros([2, 32, 32], tl.uint8), None, 'e4m3')",
    "tl.gather(x, x, 0)",
    "tl.gather(m, tl.zeros([4, 4], tl.int32), 0)",
    "tl.histogram(i, 3)",
    "tl.histogram(i, 4, mask=i)",
    "tl.histogram(n, 4)",
    "tl.cat(m, m, can_reorder=True)",
    "tl.cat(x, tl.zeros([16], tl.float32), can_reorder=True)",
    "tl.reshape(x, [4, 4])",
    "tl.arange(0, 3)",
    "tl.zeros([2048, 1024], tl.float32)",
    "tl.program_id(3)",
    "tl.multiple_of(i, [2, 2])",
    "tl.where(i < n, p + i, q + i)",
    "p.to(tl.int32)",
    "tl.load(p.to(tl.pointer_type(tl.pointer_type(tl.float32))))",
    "p.to(tl.float64, bitcast=True)",
    "n.to(tl.pointer_type(tl.float32))",
    "x.to(tl.float64, fp_downcast_rounding='rtz')",
    "tl.inline_asm_elementwise('', '=r,r', [i], tl.int32, True, 3)",
    "tl.make_tensor_descriptor(p + i, [n], [1], [32])",
    DESCRIPTOR + "d.store([0, 0], m.to(tl.float16))",
    DESCRIPTOR + "d.store([0, 0], x)",
    DESCRIPTOR + "d.load([0, n.to(tl.int64)])",
    DESCRIPTOR + "d.load([0, i])",
    DESCRIPTOR + "d.atomic_add([0, 0], b)",
    ROWS + "d.gather(i.to(tl.int64), 0)",
    ROWS + "d.scatter(b, i, 0)",
    ROWS + "d.scatter(x, i, 0)",
)

_DTYPES = ("int1", "int8", "uint16", "int32", "uint64", "float8e5", "float16", "bfloat16", "float32", "float64")
_OPERANDS = (*(f"x.to(tl.{dtype})" for dtype in _DTYPES), "(p + i)", "n", "1.5")
_UNARY = (
    *("-{0}", "~{0}", "not {0}", "tl.load({0})", "tl.sum({0})", "tl.cumsum({0})", "tl.max({0})", "tl.assume({0})"),
    *(f"tl.{name}({{0}})" for name in ("abs", "exp", "exp2", "log", "log2", "cos", "sin", "sqrt", "sqrt_rn", "rsqrt")),
    *(f"tl.{name}({{0}})" for name in ("erf", "floor", "ceil", "device_assert")),
    *(f"tl.cast({{0}}, tl.{dtype}, bitcast={bits})" for dtype in (*_DTYPES, "float8e4nv") for bits in (False, True)),
    "tl.histogram({0}, 4)",
    "tl.dot({0}[:, None].broadcast_to(32, 32), {0}[:, None].broadcast_to(32, 32))",
    *(
        f"v = {{0}}\ntl.atomic_{name}(p.to(tl.pointer_type(v.dtype)) + i, {values})"
        for name, values in (("add", "v"), ("min", "v"), ("xor", "v"), ("xchg", "v"), ("cas", "v, v"), ("store", "v"))
    ),
)
_BINARY = (
    *(f"{{0}} {sign} {{1}}" for sign in ("+", "-", "*", "/", "//", "%", "&", "|", "^", "<<", ">>")),
    *(f"{{0}} {sign} {{1}}" for sign in ("<", "<=", ">", ">=", "==", "!=", "and")),
    *(f"tl.{name}({{0}}, {{1}})" for name in ("minimum", "maximum", "umulhi", "fdiv", "div_rn", "join")),
    "tl.fma({0}, {1}, {0})",
    "tl.clamp({0}, {1}, {1})",
    "tl.where({0}, {1}, {0})",
    "tl.cat({0}, {1}, can_reorder=True)",
    "tl.gather({0}, {1}, 0)",
    "tl.load(p + i, {0}, {1})",
)
_NUMBERS = ("0", "-0.0", "True", "-1", "300", "2**31", "2**63", "-(2**63) - 1", "1.5", "1 / 3", "65520.0", "1e39")
_NUMBERS += ("float('-inf')", "float('nan')", "1.00390626", "1e-7", "1e-40")

# Every operator on every pair of types, and every kind of number in every type.
SWEEP = (
    *(form.format(a) for form, a in product(_UNARY, _OPERANDS)),
    *(form.format(a, b) for form, a, b in product(_BINARY, _OPERANDS, _OPERANDS)),
    *(f"tl.full([4], {number}, tl.{dtype})" for number, dtype in product(_NUMBERS, (*_DTYPES, "uint8", "int64"))),
)


def source(snippet):
    return PROLOGUE + "".join(f"    {line}\n" for line in snippet.splitlines())
