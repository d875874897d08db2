"""Launches that only a Mac can make, to be run by the Python of a stand-in Mac. Prints what each one gave."""

import json
import os
import sys
from unittest import mock

import torch
import triton
import triton.language as tl
from simulated_mps import metal

from triton_smoke.metal.cases import CASES


@triton.jit
def fill(out, value):
    tl.store(out + tl.arange(0, 32), tl.full((32,), 0, out.dtype.element_ty) + value)


@triton.jit
def fill_from_half(out, value: tl.float16):
    tl.store(out + tl.arange(0, 32), tl.zeros((32,), tl.float32) + value)


@triton.jit
def fill_as_fp8(out, value):
    """Its source has comments that are not ASCII."""
    tl.store(out + tl.arange(0, 32), (tl.zeros((32,), tl.float32) + value).to(tl.float8e5).to(tl.float32))


@triton.jit
def fill_from_pair(out, pair):
    tl.store(out + tl.arange(0, 32), tl.zeros((32,), tl.int32) + pair[0] * pair[1])


@triton.jit
def count_up(out, unused):
    tl.store(out + tl.arange(0, 32), tl.arange(0, 32))


@triton.jit
def copy(x, out):
    tl.store(out + tl.arange(0, 32), tl.load(x + tl.arange(0, 32)))


@triton.jit(debug=True)
def fill_if_positive(out, value):
    tl.device_assert(value > 0, "not positive")
    tl.store(out + tl.program_id(2) * 32 + tl.arange(0, 32), tl.zeros((32,), tl.int32) + value)


def filled(kernel, value, dtype=torch.int32, grid=(1,), wrap=lambda out: out, device="mps"):
    out = torch.zeros(64, dtype=dtype, device=device)
    kernel[grid](wrap(out), value)
    return out.cpu()[31].item()


def compiles_for_three_launches():
    before = len(metal.compiled)
    results = [filled(fill, 2.5, torch.float32, grid) for grid in ((1,), (1,), (1, 1, 2))]
    return results, len(metal.compiled) - before


def null_pointer():
    source = triton.compiler.ASTSource(count_up, {"out": "*i32", "unused": "*i32"})
    out = torch.zeros(32, dtype=torch.int32, device="mps")
    triton.compile(source)[1, 1, 2](out, None)
    return out.cpu()[31].item()


def aligned_matmul():
    """Whole tiles let the launcher swap in a faster shader of its own."""
    a = torch.arange(64 * 64, device="mps").reshape(64, 64).float() % 7
    out = torch.zeros(64, 64, device="mps")
    CASES["matmul_fp32"].kernel[2, 2](a, a, out, 64, 64, 64, 32, 32, 32)
    return torch.equal(out, a @ a)


def hooks():
    seen = []
    triton.knobs.runtime.launch_enter_hook.add(lambda _: seen.append("enter"))
    triton.knobs.runtime.launch_exit_hook.add(lambda _: seen.append("exit"))
    filled(fill, 2.5, torch.float32, (1, 1, 2))
    return list(seen)


def rejected_source():
    with mock.patch.object(metal.Faults, "source_error", lambda _: "program_source:1:1: error: unknown type name"):
        return filled(fill, 3, torch.int16)


def histogram():
    case = CASES["histogram"]
    arguments = case.placed(lambda array: torch.tensor(array, device="mps"))
    kernel = case.kernel[case.grid](**arguments, **case.constants)
    case.check(arguments["out"].cpu().numpy())
    language = kernel.asm.get("metallib", b"").decode().partition("\n")[0]
    return {"arch": kernel.metadata.target.arch, "metallib": language}


def routes():
    """How many kernels came from source and how many from a library, with tensors apart and then overlapping."""
    counts = []
    x = torch.arange(64, device="mps")
    for out in (torch.empty_like(x), x[8:], x[16:]):
        before = len(metal.compiled), len(metal.loaded)
        copy[(1,)](x, out)
        counts.append([len(metal.compiled) - before[0], len(metal.loaded) - before[1]])
    assert x.cpu().tolist() == [*range(8), *range(8), *range(8), *range(24), *range(48, 64)]
    return counts


def few_threads():
    """An M1 allows a kernel fewer threads the more registers it needs."""
    configs = [triton.Config({}, num_warps=warps) for warps in (32, 2)]
    tuned = triton.autotune(configs, key=[])(CASES["softmax"].kernel)
    x = torch.zeros(4096, device="mps")
    with mock.patch.object(metal.Kernel, "max_threads_per_threadgroup", 448):
        tuned[(1,)](x, torch.empty_like(x), 4096, BLOCK=4096)
    return tuned.best_config.num_warps, str(tuned.configs_timings[configs[0]][0])


def device():
    driver = triton.runtime.driver.active
    properties = driver.utils.get_device_properties(0)
    # As fla finds its device.
    module = getattr(torch, driver.get_current_target().backend).__name__
    return [module, str(driver.get_active_torch_device()), properties["multiprocessor_count"]]


OURS_ONLY = {
    "routes": routes,
    "few threads": few_threads,
    "device": device,
    "huge grid": lambda: filled(fill, 2.5, torch.float32, (2**27,)),
    "negative grid": lambda: filled(fill, 2.5, torch.float32, (1, -1)),
}
LAUNCHES = {
    "once": compiles_for_three_launches,
    "histogram": histogram,
    "half scalar": lambda: filled(fill_from_half, -1.5, torch.float32),
    "tuple": lambda: filled(fill_from_pair, (-3, 5)),
    "huge scalar": lambda: filled(fill, 2**64 - 2, torch.int64),
    "reinterpreted": lambda: filled(fill, 7, wrap=lambda out: triton.reinterpret(out, tl.uint32)),
    "null pointer": null_pointer,
    "aligned matmul": aligned_matmul,
    "fp8": lambda: filled(fill_as_fp8, 2.5, torch.float32),
    "empty grid": lambda: filled(fill, 2.5, torch.float32, (1, 0)),
    "true assertion": lambda: filled(fill_if_positive, 5, grid=(1, 1, 2)),
    "false assertion": lambda: filled(fill_if_positive, -5, grid=(1, 1, 2)),
    "cpu tensor": lambda: filled(fill, 2.5, torch.float32, device="cpu"),
    "rejected source": rejected_source,
    "hooks": hooks,
}
if os.environ.get("TRITON_MPS_BACKEND") != "msl":
    LAUNCHES |= OURS_ONLY


def outcome(launch):
    try:
        return launch()
    except Exception as error:
        return f"{type(error).__name__}: {error}"


json.dump({name: outcome(LAUNCHES[name]) for name in sys.argv[1:] or LAUNCHES}, sys.stdout)
