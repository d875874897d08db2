"""What the Metal compiler works out about a kernel, and what it writes around the code. The kernels are text."""

import re

import pytest

from tests.apple.kernels import text
from triton_apple.analysis import bits, layout, synchronization
from triton_apple.analysis.axis_info import AxisAnalysis
from triton_apple.analysis.layout import Layout
from triton_apple.analysis.placement import Placement
from triton_apple.analysis.points_to import PointsTo
from triton_apple.emit import comments
from triton_apple.policy import Policy
from triton_apple.shader import Unsupported, variable_name

# The example at the top of placement.py.
TWO_LAYOUTS = """
    tt.func %x: ptr<f32>, %y: ptr<f32>, %n: i32 {
      %i = tt.make_range {start=0, end=32} : 32xi32
      %0 = tt.expand_dims %i {axis=1} : 32x1xi32
      %rows = tt.broadcast %0 : 32x32xi32
      %1 = tt.expand_dims %i {axis=0} : 1x32xi32
      %columns = tt.broadcast %1 : 32x32xi32
      %limit = tt.splat %n : 32x32xi32
      %inside = arith.cmpi %rows, %limit {predicate=2} : 32x32xi1
      %pitch = arith.constant {value=32} : 32x32xi32
      %2 = arith.muli %rows, %pitch : 32x32xi32
      %along_rows = arith.addi %2, %columns : 32x32xi32
      %3 = arith.muli %columns, %pitch : 32x32xi32
      %along_columns = arith.addi %3, %rows : 32x32xi32
      %4 = tt.splat %x : 32x32xptr<f32>
      %p = tt.addptr %4, %along_rows : 32x32xptr<f32>
      %5 = tt.splat %y : 32x32xptr<f32>
      %q = tt.addptr %5, %along_columns : 32x32xptr<f32>
      %a = tt.load %p, %inside : 32x32xf32
      %b = tt.load %q, %inside : 32x32xf32
      %sum = arith.addf %a, %b : 32x32xf32
      tt.store %p, %sum
      tt.return
    }"""


def evaluated(expression, **variables):
    """The expressions for indices mean the same in Python as in MSL."""
    return eval(expression, variables)


def test_the_example_of_a_layout():
    example = layout.blocked((8, 32), threads=64, width=4)
    assert example == Layout(8, (2, 3, 4, 5, 6, 7))
    assert evaluated(example.index("k"), tt_thread=0b101011, k=0b10) == 5 * 32 + 14
    sums = example.without(bits.axis_bits((8, 32), 1))
    assert sums == Layout(3, (None, None, None, 0, 1, 2)) and str(sums) == "<lanes - - - 0 1, groups 2>"


@pytest.mark.parametrize("threads", [32, 128])
@pytest.mark.parametrize("shape", [(8, 8), (16, 64), (2, 8, 16)])
def test_the_first_copies_hold_each_element_once(shape, threads):
    for each in (layout.blocked(shape, threads, -2, 4), layout.matrix(shape, threads, rows_first=False)):
        firsts = [t for t in range(threads) if evaluated(each.is_first_copy, tt_thread=t, true=True)]
        index = compile(each.index("k"), "index", "eval")
        held = [evaluated(index, tt_thread=t, k=k) for t in firsts for k in range(each.register_count)]
        assert sorted(held) == list(range(1 << each.bits))


def test_the_lanes_of_a_fragment_are_as_drawn():
    index = layout.matrix((8, 8), 32, rows_first=False).index("0")
    corners = {lane: divmod(evaluated(index, tt_thread=lane), 8) for lane in (1, 8, 2, 15, 16)}
    assert corners == {1: (0, 2), 8: (0, 4), 2: (1, 0), 15: (3, 6), 16: (4, 0)}


def test_a_load_is_converted_and_a_mask_is_rematerialised():
    kernel = text.kernel(TWO_LAYOUTS)
    placement = Placement(kernel.body, AxisAnalysis(kernel), 32, Policy())
    by_rows, by_columns = Layout(10, (0, 1, 2, 3, 4)), Layout(10, (5, 6, 7, 8, 9))
    b, total, inside = (text.value(kernel, name) for name in ("b", "sum", "inside"))
    assert placement.computed_in(total) == placement.demanded(b) == [by_rows]
    assert placement.computed_in(b) == [by_columns]
    assert set(placement.computed_in(inside)) == {by_rows, by_columns}
    assert placement.note(b.op) == f"{by_columns} -> {by_rows}"


@pytest.mark.parametrize(
    ("pointer", "bound", "start", "axis"),
    [("!", "!", 0, 0), ("", "!", 0, None), ("!", "", 0, None), ("!", "!", 2, None)],
)
def test_a_vector_needs_an_aligned_pointer_offset_and_bound(pointer, bound, start, axis):
    kernel = text.kernel(f"""
        tt.func %x: ptr<f32>{pointer}, %n: i32{bound} {{
          %i = tt.make_range {{start={start}, end={start + 64}}} : 64xi32
          %0 = tt.splat %x : 64xptr<f32>
          %p = tt.addptr %0, %i : 64xptr<f32>
          %1 = tt.splat %n : 64xi32
          %mask = arith.cmpi %i, %1 {{predicate=2}} : 64xi1
          tt.return
        }}""")
    assert AxisAnalysis(kernel).vector_axis(text.value(kernel, "p"), text.value(kernel, "mask")) == axis


@pytest.mark.parametrize(("step", "divisibility"), [(8, 4), (6, 2), (1, 1)])
def test_a_loop_keeps_only_the_alignment_that_each_trip_has(step, divisibility):
    kernel = text.kernel(f"""
        tt.func %x: ptr<f32>!, %n: i32 {{
          %step = arith.constant {{value={step}}} : i32
          %last = scf.for %n, %n, %n, %x : ptr<f32> {{
          ^(%i: i32, %p: ptr<f32>)
            %next = tt.addptr %p, %step : ptr<f32>
            scf.yield %next
          }}
          tt.return
        }}""")
    assert AxisAnalysis(kernel).of(text.value(kernel, "p")).divisibility == divisibility


def test_a_pointer_points_into_the_buffers_that_it_came_from():
    kernel = text.kernel("""
        tt.func %x: ptr<i64>, %y: ptr<i64>, %z: ptr<i64>, %flag: i1 {
          %either = arith.select %flag, %x, %y : ptr<i64>
          %number = tt.load %z : i64
          %made_up = tt.int_to_ptr %number : ptr<i64>
          tt.store %either, %number
          tt.return
        }""")
    points_to, either, made_up = PointsTo(kernel), text.value(kernel, "either"), text.value(kernel, "made_up")
    assert points_to.of(either) == points_to.written == {0, 1}
    assert points_to.may_stray(made_up) and not points_to.may_stray(either)


@pytest.mark.parametrize(
    ("read", "reason"),
    [
        ("tt.atomic_cas %p, %n, %n", "kernel.py:4: a program waits for another"),
        ("tt.atomic_rmw %p, %n {atomic_rmw_op=4}", ""),
    ],
)
def test_a_lock_needs_order_and_a_counter_does_not(read, reason):
    kernel = text.kernel(f"""
        tt.func %p: ptr<i32>, %n: i32 {{
          scf.while {{
          ^()
            %seen = {read} : i32
            %again = arith.cmpi %seen, %n {{predicate=2}} : i1
            scf.condition %again
          }} {{
            scf.yield
          }}
          tt.return
        }}""")
    found = synchronization.analyse(kernel, PointsTo(kernel))
    assert (found.in_order, found.reason) == (bool(reason), reason)


def test_an_unknown_operation_is_refused_even_if_its_result_is_unused():
    with pytest.raises(Unsupported, match=r"kernel\.py:2: tt\.new: this operation has no translation"):
        text.shader("tt.func %n: i32 {\n %unused = tt.new %n : i32\n tt.return\n }")


def test_the_header_counts_what_is_in_the_body():
    shader = text.shader(TWO_LAYOUTS)
    always = len(re.findall(r"^ *threadgroup_barrier", shader.body, re.MULTILINE))
    assert always == 2 and shader.body.count("if (tt_overlap)") == 0
    assert f"Threads in a group: 128. Threadgroup bytes: {shader.threadgroup_bytes}." in shader.preamble
    assert "Barriers in the text: 2, and 0 more" in shader.preamble
    assert re.search(
        r"// \[kernel\.py:20\]\n *tt_v\d+_sum\[tt_k\] = tt_v\d+_a\[tt_k\] \+ tt_v\d+_b\[tt_k\];", shader.body
    )


def test_each_step_is_dumped_in_order():
    dumps = {}
    text.shader(TWO_LAYOUTS, dump=dumps.__setitem__)
    passes = ["descriptors", "decompose", "cse", "dce", "optimise"]
    assert list(dumps) == ["read", "structurize", "inline", *passes, "placement"]
    assert re.search(r"%b = tt.load .* // kernel.py:19 <registers .*> -> <registers .*>", dumps["placement"])


def test_no_text_of_the_users_gets_out_of_a_comment(tmp_path):
    (file := tmp_path / "odd\nname.py").write_text("x = 1 */ \u00e9 \x0b \\\n", encoding="utf-8")
    assert comments.source_line(f"{file}:1") == r"// x = 1 */ \xe9 \x0b \  [odd\nname.py:1]"


@pytest.mark.parametrize(
    ("name", "identifier"),
    [("row_max", "tt_v3_row_max"), ("__x__", "tt_v3_x"), ("\u03b1", "tt_v3"), ("a.b[0]", "tt_v3_a_b_0")],
)
def test_any_name_gives_an_identifier_that_is_not_reserved(name, identifier):
    assert variable_name("v3", name) == identifier
