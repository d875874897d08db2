"""The Metal compiler's IR: its table of operations, its reader and its printer."""

import pytest

from tests.apple.kernels import text
from triton_apple.analysis import placement
from triton_apple.emit.emitter import Emitter
from triton_apple.ir import reader
from triton_apple.ir.operations import OPERATIONS, LayoutRule
from triton_apple.shader import Unsupported
from triton_core.ir import operations

MODULE = r"""
#loc1 = loc("my kernels/k.py":4:9)
#loc2 = loc("first"(#loc1))
"builtin.module"() ({
  "tt.func"() <{function_type = (!tt.ptr<f32, 4>, i32) -> (), sym_name = "k", sym_visibility = "public"}> ({
  ^bb0(%arg0: !tt.ptr<f32, 4> loc("x"("k.py":1:0)), %arg1: i32 loc("n"("k.py":1:0))):
    %0 = "arith.constant"() <{value = dense<-1.5e+00> : tensor<2x4xf32>}> : () -> tensor<2x4xf32> loc("alias"(#loc2))
    %1 = "arith.addi"(%arg1, %arg1) : (i32, i32) -> i32 loc(unknown)
    "tt.print"(%1) <{hex = false, isSigned = array<i32: 1>, prefix = "!tt.ptr<f32, 1> \22: (\\\0A"}> : (i32) -> ()
    "tt.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
"""


def test_each_row_names_a_layout_rule_and_an_emitter_that_exist():
    lowered = [row for row in OPERATIONS.values() if row.layout not in (None, LayoutRule.TERMINATOR)]
    assert {f"emit_{row.emitter}" for row in lowered} == {name for name in vars(Emitter) if name.startswith("emit_")}
    assert set(placement.RULES) == set(LayoutRule)


def test_each_operation_that_the_portable_core_builds_has_a_row():
    assert {row.name for row in operations.ROWS.values()} <= set(OPERATIONS)


def test_the_reader_keeps_names_places_and_the_users_text():
    (function,) = reader.read_functions(MODULE)
    text.assert_prints(
        function,
        r"""
        tt.func @k %x: ptr<f32>, %n: i32 {
          %first = arith.constant {value=-1.5} : 2x4xf32
          %0 = arith.addi %n, %n : i32
          tt.print %0 {hex=False, isSigned=(1,), prefix='!tt.ptr<f32, 1> ": (\\\n'}
          tt.return
        }
        """,
    )
    assert [op.location for op in function.body.ops[:2]] == ["my kernels/k.py:4", ""]


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("(%arg1, %arg1)", "(%arg1, %7)", "line 8 .* %7 is not defined"),
        ("(%arg1, %arg1)", "(%arg1, %0)", "line 8 .* do not have the types"),
        ("(%arg1, %arg1) : (i32, i32)", "(%arg1) : (i32)", "operands of arith.addi are: left right"),
        ('"arith.addi"(%arg1, %arg1)', "arith.addi %arg1, %arg1", "line 8 .* generic form"),
        ("\n}) : () -> ()", "", "not one whole module"),
    ],
)
def test_a_mistake_in_edited_text_is_named(right, wrong, message):
    with pytest.raises(Unsupported, match=message):
        reader.read_functions(MODULE.replace(right, wrong))


def test_the_printer_shows_regions_and_jumps_and_tells_equal_names_apart():
    written = """
        tt.func %n: i32, %flag: i1 {
          cf.cond_br %flag, %n, ^1, ^2
        ^1(%n.1: i32)
          %total = scf.for %n, %n, %n, %n.1 : i32 {
          ^(%i: i32, %total.1: i32)
            scf.yield %i
          }
          cf.br ^2
        ^2()
          scf.if %flag {
            scf.yield
          } {
            scf.yield
          }
          tt.return
        }
        """
    text.assert_prints(text.kernel(written), written)
