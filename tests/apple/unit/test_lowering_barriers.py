import pytest

from triton_apple.emit import barriers
from triton_apple.emit.source import SCRATCH, Access, Nest

NAMES = {
    barriers.FULL_BARRIER: "full",
    barriers.THREADGROUP_BARRIER: "threadgroup",
    f"if (tt_overlap) {barriers.FULL_BARRIER}": "overlap",
}


def touch(buffer, action):
    return Access(frozenset([buffer]), action)


READ, WRITE, ADD, READ_OTHER = touch(0, "read"), touch(0, "write"), touch(0, "add"), touch(1, "read")
SHARE, TAKE = touch(SCRATCH, "write"), touch(SCRATCH, "read")
EXPLICIT, BREAK = Access(frozenset(), barriers.EVERYTHING), Access(frozenset(), barriers.BREAK)


def loop(*body):
    return Nest("loop", "loop", list(body))


def branch(*body):
    return Nest("branch", "branch", list(body))


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ([READ, READ, READ_OTHER], []),
        ([ADD, ADD], []),
        ([READ, WRITE, READ], ["full", "full"]),
        ([WRITE, WRITE], ["full"]),
        ([ADD, READ], ["full"]),
        ([WRITE, READ_OTHER, READ_OTHER], ["overlap"]),
        ([WRITE, READ_OTHER, READ], ["overlap", "full"]),
        ([WRITE, SHARE, TAKE, READ], ["threadgroup", "full"]),
        ([WRITE, EXPLICIT, READ], ["full"]),
        ([loop(SHARE, TAKE)], ["threadgroup", "threadgroup"]),
        ([loop(WRITE)], ["full"]),
        ([WRITE, branch(EXPLICIT), READ], ["full", "full"]),
        ([WRITE, loop(EXPLICIT), READ], ["full", "full"]),
        ([loop(WRITE, BREAK, EXPLICIT), READ], ["full", "full"]),
    ],
)
def test_a_barrier_stands_exactly_where_some_path_has_a_hazard(statements, expected):
    lines = [line.strip() for line in barriers.lines(statements, plain=False)]
    assert [NAMES[line] for line in lines if line in NAMES] == expected
