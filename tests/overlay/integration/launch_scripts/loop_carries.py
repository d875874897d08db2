"""Prints how many values each loop carries, for a backend that asks for every assigned one and for CUDA's."""

import re

import triton
import triton.language as tl
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend


@triton.jit
def plain(out, n):
    previous = tl.load(out)
    current = previous
    for _ in range(n):
        previous, current = current, current + 1
    tl.store(out, previous)


@triton.jit
def conditional(out, n):
    previous = tl.load(out)
    current = previous
    for step in range(n):
        if step > 1:
            previous = current
        current += 1
    tl.store(out, previous)


target = GPUTarget("cuda", 90, 32)
backend = make_backend(target)
options = backend.parse_options({})
for asked in ({"carries_every_assigned_name": True}, {}):
    for kernel in (plain, conditional):
        context = ir.context()
        ir.load_dialects(context)
        backend.load_dialects(context)
        functions = backend.get_codegen_implementation(options) | asked
        module = ASTSource(kernel, {"out": "*i32", "n": "i32"}).make_ir(target, options, functions, {}, context)
        print(re.search(r"iter_args\((.*?)\)", str(module))[1].count("="))
