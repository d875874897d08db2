"""What is refused names its line, and its lawful neighbours are not refused."""

import inspect
import pickle

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice

from tests.apple.kernels.launching import launch
from triton_apple.shader import Unsupported

TABLE = "made from a number.*\n.*Tables of pointers.*examples/08_grouped_gemm.py"


@triton.jit
def follows_a_stored_address(x):
    tl.store(tl.load(x).to(tl.int64).to(tl.pointer_type(tl.int32)), 1)  # here


@triton.jit
def hides_a_table_behind_a_default(x):
    address = tl.load(x).to(tl.int64)
    tl.store(tl.where(address == 0, x, address.to(tl.pointer_type(tl.int32))), 1)  # here


@triton.jit
def hides_a_table_among_integers(x):
    address = tl.load(x).to(tl.int64)
    tl.store(tl.where(address == 0, x.to(tl.int64), address).to(tl.pointer_type(tl.int32)), 1)  # here


@triton.jit
def hides_a_table_in_a_loop(x):
    at = x
    for _ in range(tl.load(x)):
        at = tl.load(at).to(tl.int64).to(tl.pointer_type(tl.int32))  # here
    tl.store(at, 1)


@triton.jit
def hides_a_table_as_an_offset(x):
    tl.store(x + (tl.load(x).to(tl.int64) - x.to(tl.int64)) // 4, 1)  # here


@triton.jit
def hides_a_table_by_cancelling(x):
    address = x.to(tl.int64) + tl.load(x).to(tl.int64) - x.to(tl.int64)
    tl.store(address.to(tl.pointer_type(tl.int32)), 1)  # here


@triton.jit
def hides_a_table_behind_null(x):
    null = tl.zeros((), tl.int64).to(tl.pointer_type(tl.int32))
    tl.store(tl.where(tl.load(x) == 0, x, null) + tl.load(x).to(tl.int64) // 4, 1)  # here


@triton.jit
def loads_pointers(x):
    tl.store(tl.load(x.to(tl.pointer_type(tl.pointer_type(tl.int32)))), 1)  # here


@triton.jit
def fills_the_stack(x):  # here
    row = tl.load(x + tl.arange(0, 2**20))
    tl.store(x + tl.arange(0, 2**20), row - tl.max(row))


@triton.jit
def takes_a_logarithm_in_fp64(x):
    tl.store(x, tl.log(tl.load(x).to(tl.float64)).to(tl.int32))  # here


@triton.jit
def multiplies_too_many_batches(x):
    column = tl.load(x + tl.arange(0, 8192)).to(tl.float32)
    product = tl.dot(column.reshape(1024, 8, 1), column.reshape(1024, 1, 8))  # here
    tl.store(x, tl.sum(product).to(tl.int32))


@triton.jit
def calls_bessel(x):
    tl.store(x, libdevice.j0(tl.load(x).to(tl.float32)).to(tl.int32))  # here


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (follows_a_stored_address, TABLE),
        (hides_a_table_behind_a_default, TABLE),
        (hides_a_table_among_integers, TABLE),
        (hides_a_table_in_a_loop, TABLE),
        (hides_a_table_as_an_offset, TABLE),
        (hides_a_table_by_cancelling, TABLE),
        (hides_a_table_behind_null, TABLE),
        (loads_pointers, TABLE),
        (fills_the_stack, "bytes of each thread's stack"),
        (takes_a_logarithm_in_fp64, "no fp64"),
        (multiplies_too_many_batches, "does not fit in threadgroup memory"),
        (calls_bessel, r"j0\(f32\)"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_it_is_refused_at_its_line(kernel, cause):
    if kernel is loads_pointers and not triton.__version__.startswith("3.8"):
        pytest.skip("from Triton 3.9, the front end itself refuses a pointer to a pointer")
    lines, first = inspect.getsourcelines(kernel.fn)
    line = first + next(i for i, text in enumerate(lines) if "# here" in text)
    with pytest.raises(Unsupported, match=cause) as refusal:
        launch(kernel, np.zeros(8, np.int32))
    assert refusal.value.location == f"{__file__}:{line}"


@triton.jit
def aligns_its_pointer(x):
    address = x.to(tl.int64) + 4
    up, down = (address + 15) // 16 * 16, (address + 31) & -16
    skipped = (up - x.to(tl.int64)) // 4
    tl.store(up.to(tl.pointer_type(tl.int32)), skipped)
    tl.store(down.to(tl.pointer_type(tl.int32)), address % 16)


def test_arithmetic_on_the_address_of_an_argument_is_no_table():
    launch(aligns_its_pointer, x := np.zeros(12, np.int32))
    assert x.tolist() == [0, 0, 0, 0, 4, 0, 0, 0, 4, 0, 0, 0]


@triton.jit
def tall_product(x, ROWS: tl.constexpr):
    i = tl.arange(0, 16)
    left = tl.load(x + tl.arange(0, ROWS)[:, None] % 16 * 16 + i[None, :])
    tl.store(x + 256, tl.max(tl.dot(left, tl.load(x + i[:, None] * 16 + i[None, :]))))


def test_the_autotuner_passes_over_a_candidate_that_is_refused():
    refused, fitting = triton.Config({"ROWS": 8192}), triton.Config({"ROWS": 16})
    cooperative = triton.Config({"ROWS": 16, "launch_cooperative_grid": True})
    tuned = triton.autotune([refused, cooperative, fitting], key=[])(tall_product)
    launch(tuned, x := np.ones(257, np.float32))
    assert tuned.best_config is fitting and x[256] == 16
    with pytest.raises(Unsupported, match="does not fit in threadgroup memory") as refusal:
        launch(triton.autotune([refused, triton.Config({"ROWS": 16384})], key=[])(tall_product), x)
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)
