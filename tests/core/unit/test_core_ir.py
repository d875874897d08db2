"""The portable core by itself, on what Triton's front end does not build and so the oracle cannot compare."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from triton_core import ir
from triton_core.ir import attributes
from triton_core.ir.types import SCALARS
from triton_core.ir.verifier import VerificationError


@pytest.fixture
def builder():
    """At the start of a function that takes a boolean. The module is its `module`."""
    builder = ir.builder(ir.context())
    builder.module = builder.create_module()
    signature = builder.get_function_ty([builder.get_int1_ty()], [])
    builder.set_loc("kernel.py", 1, 1)
    builder.module.push_back(
        function := builder.get_or_insert_function(builder.module, "k", signature, "public", False)
    )
    builder.set_insertion_point_to_start(function.add_entry_block())
    return builder


@pytest.mark.parametrize("other_branch_returns", [False, True])
def test_a_value_from_one_branch_is_usable_only_if_the_other_returns(builder, other_branch_returns):
    entry = builder.get_insertion_block()
    then, otherwise, after = (builder.create_block() for _ in range(3))
    builder.set_insertion_point_to_end(entry)
    builder.create_cond_branch(entry.arg(0), then, otherwise)
    builder.set_insertion_point_to_end(then)
    one = builder.get_int32(1)
    builder.create_branch(after, [])
    builder.set_insertion_point_to_end(otherwise)
    builder.ret([]) if other_branch_returns else builder.create_branch(after, [])
    builder.set_insertion_point_to_end(after)
    builder.set_loc("kernel.py", 7, 5)
    builder.create_add(one, one)
    builder.ret([])
    if other_branch_returns:
        assert builder.module.verify()
    else:
        with pytest.raises(VerificationError, match=r"kernel\.py:7:5: .*not computed on every path"):
            builder.module.verify()


def test_a_value_from_inside_a_region_is_not_usable_after_it(builder):
    entry = builder.get_insertion_block()
    builder.set_insertion_point_to_start(builder.create_if_op([], entry.arg(0), True).get_then_block())
    one = builder.get_int32(1)
    builder.set_insertion_point_to_end(entry)
    builder.create_add(one, one)
    builder.ret([])
    with pytest.raises(VerificationError, match="not computed on every path"):
        builder.module.verify()


@pytest.mark.parametrize(("returns", "problem"), [(0, r"must end with tt\.return"), (2, "must be the last")])
def test_a_block_ends_exactly_once(builder, returns, problem):
    for _ in range(returns):
        builder.ret([])
    with pytest.raises(VerificationError, match=problem):
        builder.module.verify()


def test_a_path_that_is_not_ascii_stays_on_one_line(builder):
    builder.set_loc('modèle "1"\n.py', 2, 3)
    builder.ret([])
    assert r'"tt.return"() : () -> () loc("mod\C3\A8le \221\22\0A.py":2:3)' in str(builder.module)


@pytest.mark.filterwarnings("ignore:overflow encountered")
@given(st.floats(allow_nan=False) | st.floats(-70000, 70000))
def test_a_printed_float_reads_back_as_the_nearest_number_of_its_type(number):
    for name, expected in (
        ("f64", np.float64(number)),
        ("f32", np.float32(number)),
        ("f16", np.float16(np.float32(number))),
    ):
        text = attributes.text(attributes.constant(number, SCALARS[name])).split()[0]
        if text.startswith("0x"):
            assert int(text, 16) == int.from_bytes(expected.tobytes(), "little")
        else:
            assert type(expected)(float(text)).tobytes() == expected.tobytes()
