"""Each pass of the Metal compiler, from text to text."""

import pytest

from tests.apple.kernels import text
from triton_apple.passes import cse, dce, decompose, descriptors, inline, structurize
from triton_apple.shader import Unsupported


def assert_rewrites(run, before, after):
    run(kernel := text.kernel(before))
    text.assert_prints(kernel, after)


def names_after(run, before):
    run(kernel := text.kernel(before))
    return [op.name for op in kernel.body.walk()]


def test_an_early_return_becomes_an_if_around_the_rest():
    (kernel,) = functions = text.functions("""
        tt.func %x: ptr<i32>, %n: i32, %done: i1 {
          cf.cond_br %done, ^1, ^2
        ^1()
          tt.return
        ^2()
          tt.store %x, %n
          tt.return
        }""")
    structurize.structurize(kernel)
    dce.remove_dead_code(kernel := inline.inlined_kernel(functions))
    text.assert_prints(
        kernel,
        """
        tt.func %x: ptr<i32>, %n: i32, %done: i1 {
          scf.if %done {
            scf.yield
          } {
            tt.store %x, %n
            scf.yield
          }
          tt.return
        }
        """,
    )


def test_a_jump_backwards_is_refused():
    with pytest.raises(Unsupported, match="backwards"):
        structurize.structurize(text.kernel("tt.func {\n cf.br ^1\n ^1()\n cf.br ^1\n }"))


def test_each_call_gets_its_own_copy_named_after_its_variable():
    kernel = inline.inlined_kernel(
        text.functions("""
        tt.func %n: i32 {
          %twice = tt.call %n {callee='double'} : i32
          %four_times = tt.call %twice {callee='double'} : i32
          tt.return
        }
        tt.func @double %x: i32 {
          %0 = arith.addi %x, %x : i32
          tt.return %0
        }""")
    )
    text.assert_prints(
        kernel,
        """
        tt.func %n: i32 {
          %twice = arith.addi %n, %n : i32
          %four_times = arith.addi %twice, %twice : i32
          tt.return
        }
        """,
    )


def test_recursion_is_refused():
    recursive = "tt.func @f {\n tt.call {callee='f'}\n tt.return\n }"
    with pytest.raises(Unsupported, match="calls itself"):
        inline.inlined_kernel(text.functions(recursive))


def test_a_descriptor_becomes_its_fields_and_a_masked_store():
    kernel = text.kernel("""
        tt.func %d: descriptor<8xsi32>!, %at: i32, %tile: 8xi32 {
          tt.descriptor_store %d, %tile, %at
          tt.return
        }""")
    descriptors.replace_with_pointers(kernel)
    assert [str(each.type) for each in kernel.body.arguments] == ["ptr<i32>", "i64", "i64", "i1", "i32", "8xi32"]
    assert kernel.attributes["divisibility"] == [16, 1, 1, 1, 1, 1]
    store = kernel.body.ops[-2]
    assert store.name == "tt.store" and str(store.operand("mask").type) == "8xi1"


def test_a_split_becomes_one_view_for_each_half():
    assert_rewrites(
        decompose.decompose,
        """
        tt.func %pairs: 4x2xf32 {
          %low, %high = tt.split %pairs : 4xf32, 4xf32
          %sum = arith.addf %low, %high : 4xf32
          tt.return
        }""",
        """
        tt.func %pairs: 4x2xf32 {
          %low = tt.split %pairs {half=0} : 4xf32
          %low.1 = tt.split %pairs {half=1} : 4xf32
          %sum = arith.addf %low, %low.1 : 4xf32
          tt.return
        }
        """,
    )


@pytest.mark.parametrize(
    ("assembly", "operation"),
    [("tanh.approx.f32 $0, $1;", "math.tanh"), ("tanh.sat.f32 $0, $1;", "tt.elementwise_inline_asm")],
)
def test_one_known_ptx_instruction_is_translated_and_another_is_left(assembly, operation):
    before = f"""
        tt.func %x: f32 {{
          %y = tt.elementwise_inline_asm %x {{asm_string={assembly!r}, packed_element=1}} : f32
          tt.return
        }}"""
    assert names_after(decompose.decompose, before) == [operation, "tt.return"]


def test_equal_operations_are_shared_but_loads_and_zeros_of_two_signs_are_not():
    assert_rewrites(
        cse.fold_and_share,
        """
        tt.func %x: ptr<f32>, %n: i32 {
          %one = arith.constant {value=1} : i32
          %step = arith.muli %one, %n : i32
          %p = tt.addptr %x, %step : ptr<f32>
          %q = tt.addptr %x, %n : ptr<f32>
          %a = tt.load %p : f32
          %b = tt.load %q : f32
          %plus = arith.constant {value=0.0} : f32
          %minus = arith.constant {value=-0.0} : f32
          tt.return
        }""",
        """
        tt.func %x: ptr<f32>, %n: i32 {
          %one = arith.constant {value=1} : i32
          %p = tt.addptr %x, %n : ptr<f32>
          %a = tt.load %p : f32
          %b = tt.load %p : f32
          %plus = arith.constant {value=0.0} : f32
          %minus = arith.constant {value=-0.0} : f32
          tt.return
        }
        """,
    )


def test_an_operation_in_one_branch_is_not_shared_with_the_other():
    before = """
        tt.func %n: i32, %flag: i1 {
          scf.if %flag {
            %a = arith.subi %n, %n : i32
            scf.yield
          } {
            %b = arith.subi %n, %n : i32
            scf.yield
          }
          tt.return
        }"""
    assert names_after(cse.fold_and_share, before).count("arith.subi") == 2


def test_a_variable_that_a_loop_never_changes_is_its_first_value():
    kernel = text.kernel("""
        tt.func %x: ptr<i32>, %n: i32 {
          %after = scf.for %n, %n, %n, %n : i32 {
          ^(%i: i32, %same: i32)
            scf.yield %same
          }
          tt.store %x, %after
          tt.return
        }""")
    cse.fold_and_share(kernel)
    assert "tt.store %x, %n" in text.printed(kernel)


def test_a_variable_that_only_feeds_itself_is_dead():
    assert_rewrites(
        dce.remove_dead_code,
        """
        tt.func %x: ptr<i32>, %n: i32 {
          %unused = tt.load %x : i32
          %dead, %live = scf.for %n, %n, %n, %n, %n : i32, i32 {
          ^(%i: i32, %count: i32, %total: i32)
            %more = arith.addi %count, %n : i32
            %sum = arith.addi %total, %i : i32
            scf.yield %more, %sum
          }
          tt.store %x, %live
          tt.return
        }""",
        """
        tt.func %x: ptr<i32>, %n: i32 {
          %live = scf.for %n, %n, %n, %n : i32 {
          ^(%i: i32, %total: i32)
            %sum = arith.addi %total, %i : i32
            scf.yield %sum
          }
          tt.store %x, %live
          tt.return
        }
        """,
    )


@pytest.mark.parametrize(
    "line",
    ["tt.load %x {isVolatile=True}", "tt.atomic_cas %x, %n, %n", "tt.extern_elementwise %n {pure=False}", "tt.new %n"],
)
def test_what_may_have_an_effect_outlives_its_unused_result(line):
    before = f"tt.func %x: ptr<i32>, %n: i32 {{\n %unused = {line} : i32\n tt.return\n }}"
    assert names_after(dce.remove_dead_code, before) == [line.split()[0], "tt.return"]
