"""Measures what docs/metal-reference.md says that triton-msl cannot do, so that the page cannot go stale."""

import json
import subprocess

import pytest

MEASURE = """
import json, sys
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton_smoke.kernels.programs import matmul
from triton_smoke.metal.programs import attention

@triton.jit
def apply(x, out, OP: tl.constexpr, N: tl.constexpr):
    i = tl.arange(0, N)
    value = tl.load(x + i)
    if OP == "argmax":
        tl.store(out, tl.argmax(value, 0))
    elif OP == "atomic":
        tl.atomic_add(out + i, value)
    else:
        if OP == "sort":
            value = tl.sort(value)
        if OP == "cumsum":
            value = tl.cumsum(value, 0)
        if OP == "asm":
            value = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [value], tl.float32, True, 1)
        if OP == "print":
            tl.device_print("needle", value)
        tl.store(out + i, value)

@triton.jit
def tile(x, out, OP: tl.constexpr, N: tl.constexpr):
    i = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    value = tl.load(x + i)
    if OP == "sum":
        tl.store(out + tl.arange(0, N), tl.sum(value, 1))
    else:
        tl.store(out + i, tl.dot(value, value, input_precision=OP))

def lower(name, element, constants):
    kernel = globals()[name]
    types = dict.fromkeys(["x", "out", "a", "b", "q", "k", "v"], "*" + element) | {"scale": "fp32"}
    signature = {name: "constexpr" if name in constants else types.get(name, "i32") for name in kernel.arg_names}
    source = triton.compiler.ASTSource(kernel, signature, constants)
    try:
        return triton.compile(source, GPUTarget("metal", "apple-m4", 32)).asm["msl"]
    except Exception as error:
        return str(error)

json.dump([lower(*row) for row in json.load(sys.stdin)], sys.stdout)
"""
LOWERS = "kernel void"
ROWS = [
    ("apply", "fp32", {"OP": "argmax", "N": 1024}, LOWERS),
    ("apply", "fp32", {"OP": "argmax", "N": 2048}, "supports only canonical sum"),
    ("apply", "fp32", {"OP": "sort", "N": 1024}, LOWERS),
    ("apply", "fp32", {"OP": "sort", "N": 2048}, "generic lowerer could not lower"),
    ("apply", "fp32", {"OP": "cumsum", "N": 4096}, LOWERS),
    ("apply", "fp32", {"OP": "cumsum", "N": 8192}, "32 KiB budget"),
    ("apply", "fp16", {"OP": "atomic", "N": 128}, LOWERS),
    ("apply", "i64", {"OP": "atomic", "N": 128}, "64-bit atomic is not supported"),
    ("apply", "fp32", {"OP": "asm", "N": 128}, "unresolved SSA value"),
    ("apply", "fp64", {"OP": "copy", "N": 128}, "device float* x"),
    ("apply", "fp32", {"OP": "print", "N": 128}, LOWERS),
    ("tile", "fp32", {"OP": "sum", "N": 32}, LOWERS),
    ("tile", "fp32", {"OP": "sum", "N": 64}, "generic lowerer could not lower"),
    ("tile", "fp32", {"OP": "ieee", "N": 32}, LOWERS),
    ("tile", "fp32", {"OP": "tf32", "N": 32}, "input_precision must be one of"),
    ("matmul", "fp32", {"BLOCK_M": 32, "BLOCK_N": 32, "BLOCK_K": 32}, "K-loop matmul"),
    ("attention", "fp32", {"BLOCK": 32, "HEAD": 64}, LOWERS),
    ("attention", "fp32", {"BLOCK": 16, "HEAD": 16}, "tile dimension < 32"),
    ("attention", "fp32", {"BLOCK": 64, "HEAD": 64}, "1024-thread threadgroup cap"),
    ("attention", "fp32", {"BLOCK": 32, "HEAD": 128}, "roles could not be resolved"),
]


@pytest.fixture(scope="module")
def outcomes(mps_python, tmp_path_factory):
    home = tmp_path_factory.mktemp("limits")
    (home / "measure.py").write_text(MEASURE)
    rows = json.dumps([row[:3] for row in ROWS])
    command = [mps_python, "-B", "-Wignore", home / "measure.py"]
    environment = {"HOME": str(home), "TRITON_MPS_BACKEND": "msl"}
    return json.loads(subprocess.check_output(command, input=rows, env=environment, text=True))


@pytest.mark.parametrize("index", range(len(ROWS)), ids=lambda index: "-".join(map(str, ROWS[index][2].values())))
def test_limit_is_as_documented(outcomes, index, project):
    expected = ROWS[index][3]
    assert expected in outcomes[index]
    assert expected == LOWERS or f"`{expected}`" in (project / "docs/metal-reference.md").read_text()


def test_device_print_is_dropped(outcomes):
    assert not any("needle" in outcome for outcome in outcomes)
