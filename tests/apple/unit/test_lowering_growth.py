"""The Metal compiler's work grows in step with the kernel. Work is counted in lines of Python, as time would vary."""

import sys

import pytest

from tests.apple.kernels import text

# One step of each kernel, which is repeated with its number.
STEPS = {
    "atomics": """
        %at.{n} = arith.constant {{value={n}}} : i32
        %p.{n} = tt.addptr %x, %at.{n} : ptr<i32>
        %value.{n} = tt.load %p.{n} : i32
        %q.{n} = tt.addptr %y, %at.{n} : ptr<i32>
        %old.{n} = tt.atomic_rmw %q.{n}, %value.{n} {{atomic_rmw_op=4}} : i32
        tt.store %p.{n}, %old.{n}""",
    "early returns": """
        %at.{n} = arith.constant {{value={n}}} : i32
        %done.{n} = arith.cmpi %n, %at.{n} {{predicate=0}} : i1
        cf.cond_br %done.{n}, ^1{n}, ^2{n}
        ^1{n}()
        tt.return
        ^2{n}()
        tt.store %x, %at.{n}""",
}


def lines_run(step, count):
    body = "".join(step.format(n=n) for n in range(count))
    lines = 0

    def trace(frame, event, argument):
        nonlocal lines
        lines += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        text.shader(f"tt.func %x: ptr<i32>, %y: ptr<i32>, %n: i32 {{{body}\n tt.return\n }}")
    finally:
        sys.settrace(before)
    return lines


@pytest.mark.parametrize("name", STEPS)
def test_four_times_the_kernel_is_four_times_the_work(name):
    assert lines_run(STEPS[name], 160) < 4.1 * lines_run(STEPS[name], 40)
