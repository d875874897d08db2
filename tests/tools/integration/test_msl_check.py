"""The check that stands in for Apple's compiler rejects wrong MSL, and accepts what others run on Macs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tools import msl_check
from tools.judge import installed

OUT = "device float* out [[buffer(0)]]"
INDEX = "uint i [[thread_index_in_threadgroup]]"
RELAXED = "memory_order_relaxed"


def shader(body="", parameters=f"{OUT}, {INDEX}", before=""):
    return f"#include <metal_stdlib>\nusing namespace metal;\n{before}\nkernel void k({parameters}) {{\n{body}\n}}\n"


def buffers(count):
    return ", ".join(f"device int* a{n} [[buffer({n})]]" for n in range(count))


# A wrong shader, and the nearest right one: so each is rejected for the reason in its name.
BODIES = {
    "mixed address spaces": ("threadgroup float* p = out;", "device float* p = out;"),
    "a cast between address spaces": ("auto p = (threadgroup int*)out;", "auto p = (device int*)out;"),
    "a pointer with no address space": ("float x; float* p = &x;", "float x; thread float* p = &x;"),
    "a reference with no address space": ("float x; const float& r = x;", "float x; const thread float& r = x;"),
    "double": ("double x = out[0];", "float x = out[0];"),
    "long long": ("long long x = 1;", "long x = 1;"),
    "an LL suffix": ("long x = 1LL;", "long x = 1L;"),
    "goto": ("goto end; end: return;", "return;"),
    "a reserved name": ("int vertex = 0;", "int tt_vertex = 0;"),
    "a variable named half": ("int half = 0;", "int tt_half = 0;"),
    "a lambda": ("auto f = [](int x) { return x; };", "int f[2] = {1, 2};"),
    "C++17": ("if (int x = i; x) {}", "if (int x = i) {}"),
    "erf": ("out[i] = erf(out[i]);", "out[i] = tanh(out[i]);"),
    "log1p": ("out[i] = log1p(out[i]);", "out[i] = precise::log(out[i]);"),
    "max of two types": ("uint x = max(i, 1);", "uint x = max(i, 1u);"),
    "bfloat with no cast": ("bfloat x = out[i];", "bfloat x = (bfloat)out[i];"),
    "as_type of another size": ("int x = as_type<int>((short)i);", "half x = as_type<half>((short)i);"),
    "a vector of too few parts": ("float4 x = float4(1.f, 2.f);", "float2 x = float2(1.f, 2.f);"),
    "a shuffle of long": ("simd_shuffle_xor((long)i, 1);", "simd_shuffle_xor(as_type<int2>((long)i), 1);"),
    "a shuffle of bool": ("simd_shuffle_xor(i > 0, 1);", "simd_shuffle_xor((ushort)(i > 0), 1);"),
    "a 64-bit atomic": tuple(
        f"atomic_fetch_add_explicit((device atomic<{kind}>*)out, 1, {RELAXED});" for kind in ("ulong", "uint")
    ),
    "atomic max on floats": tuple(
        f"atomic_fetch_{kind}_explicit((device atomic_float*)out, 1.f, {RELAXED});" for kind in ("max", "add")
    ),
    "an atomic on plain memory": tuple(
        f"atomic_load_explicit((device {kind}*)out, {RELAXED});" for kind in ("int", "atomic_int")
    ),
    "an ordered atomic": tuple(
        f"atomic_load_explicit((device atomic_int*)out, {order});" for order in ("memory_order_acquire", RELAXED)
    ),
    "a matrix of integers": ("simdgroup_matrix<int, 8, 8> m;", "simdgroup_matrix<half, 8, 8> m;"),
    "an initialized threadgroup array": ("threadgroup int a[2] = {1, 2};", "threadgroup int a[2];"),
    "too much threadgroup memory": tuple(f"threadgroup uint4 a[1024]; threadgroup half b[{n}];" for n in (8193, 8192)),
    "an array assigned to a scalar": ("float a[8]; float x = a;", "float a[8]; float x = a[0];"),
    "an index past an array": ("float a[8]; a[8] = 0;", "float a[8]; a[7] = 0;"),
    "a comment that is not ASCII": ("// modèle", "// model: long long, goto"),
}
PARAMETERS = {
    "32 buffers": (buffers(32), buffers(31)),
    "a buffer bound twice": tuple(f"{OUT}, device int* b [[buffer({n})]]" for n in (0, 1)),
    "a scalar by value": ("long n [[buffer(0)]]", "constant long& n [[buffer(0)]]"),
    "a parameter named do": ("device float* do [[buffer(0)]]", OUT),
    "a misspelt attribute": ("uint i [[thread_index_in_group]]", INDEX),
    "a signed position": tuple(f"{kind} p [[thread_position_in_grid]]" for kind in ("int", "uint")),
    "positions of two widths": tuple(
        f"uint3 p [[threadgroup_position_in_grid]], {kind} n [[threadgroups_per_grid]]" for kind in ("uint", "uint3")
    ),
}
DECLARATIONS = {
    "inheritance": ("struct A {}; struct B : A {};", "struct A {}; struct B { A a; };"),
    "a mutable global": ("int total = 0;", "constant int total = 0;"),
    "threadgroup memory outside a kernel": ("void f() { threadgroup int a[2]; }", "void f() { int a[2]; }"),
    "a function that returns nothing": ("int f() {}", "int f() { return 0; }"),
    "too many threads": tuple(f"[[max_total_threads_per_threadgroup({n})]]" for n in (2048, 1024)),
}
PAIRS = {
    name: [shader(**{part: text}) for text in pair]
    for part, table in (("body", BODIES), ("parameters", PARAMETERS), ("before", DECLARATIONS))
    for name, pair in table.items()
}


@pytest.fixture(scope="module")
def clang(forge):
    return installed.clang(forge) or pytest.skip("a Mac has Apple's own compiler")


@pytest.mark.parametrize("name", PAIRS)
def test_rejects(name, clang):
    wrong, right = PAIRS[name]
    assert msl_check.findings(wrong, clang)
    assert msl_check.findings(right, clang) == []


def test_accepts_the_shaders_that_tinygrad_writes(forge, clang, tmp_path):
    script = Path(msl_check.__file__).with_name("tinygrad_shaders.py")
    variables = os.environ | {"PYTHONPATH": str(installed.library(forge, "tinygrad")), "XDG_CACHE_HOME": str(tmp_path)}
    shaders = json.loads(subprocess.check_output([sys.executable, script], env=variables, timeout=600))
    assert len(shaders) >= 20
    for construct in ("simdgroup_bfloat8x8", "threadgroup_barrier", "as_type", "float4("):
        assert any(construct in each for each in shaders)
    assert [found for each in shaders for found in msl_check.findings(each, clang)] == []
