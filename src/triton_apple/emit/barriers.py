"""Lays out the statements as lines, with a barrier wherever two threads might otherwise race.

A program's memory operations take effect in its order, as in Triton's interpreter, whichever threads carry them out.
Different buffers can only meet if their tensors overlap, which a launch knows, so `tt_overlap` guards those barriers.
"""

from collections.abc import Iterator
from typing import NamedTuple

from triton_apple.emit.source import SCRATCH, Access, Nest, Statement

THREADGROUP_BARRIER = "threadgroup_barrier(mem_flags::mem_threadgroup);"
FULL_BARRIER = "threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device);"
IF_OVERLAPPING = f"if (tt_overlap) {FULL_BARRIER}"
EVERYTHING = "everything"  # the action of an explicit barrier
BREAK = "break"  # marks where a loop may be left


class _Pending(NamedTuple):
    """An access that no barrier has followed."""

    buffer: int
    action: str
    fenced_if_overlapping: bool = False


State = frozenset[_Pending]


def lines(statements: list[Statement], plain: bool) -> list[str]:
    return _Walk(plain).block(statements, frozenset())[0]


class _Walk:
    def __init__(self, plain: bool) -> None:
        self.plain = plain

    def block(self, statements: list[Statement], state: State) -> tuple[list[str], State]:
        text: list[str] = []
        for statement in statements:
            if isinstance(statement, str):
                text.append(f"  {statement}")
            elif isinstance(statement, Nest):
                inner, state = self._nest(statement, state)
                text += [f"  {statement.header} {{", *(f"  {line}" for line in inner), "  }"]
            else:
                barrier, state = self._before(statement, state)
                text += [f"  {barrier}"] if barrier else []
                state |= {_Pending(buffer, statement.action) for buffer in statement.buffers}
        return text, state

    def _nest(self, nest: Nest, entry: State) -> tuple[list[str], State]:
        """Any nest may be skipped, and a loop also follows itself."""
        text, after = self.block(nest.body, entry)
        while nest.kind == "loop" and not after <= entry:
            entry |= after
            text, after = self.block(nest.body, entry)
        return text, entry | after | frozenset(_before_a_break(nest.body))

    def _before(self, access: Access, state: State) -> tuple[str, State]:
        """The barrier that `access` needs, if any, and what is still pending after that."""
        if access.action == EVERYTHING or (self.plain and access.buffers):
            return FULL_BARRIER, frozenset()
        # Two reads may happen in either order, and so may two atomics of one kind whose results are not used.
        hazards = [each for each in state if each.action != access.action or access.action == "write"]
        if any(each.buffer in access.buffers for each in hazards):
            if SCRATCH in access.buffers:
                return THREADGROUP_BARRIER, frozenset(each for each in state if each.buffer != SCRATCH)
            return FULL_BARRIER, frozenset()
        uses_device_memory = bool(access.buffers - {SCRATCH})
        in_other_buffers = [each for each in hazards if each.buffer != SCRATCH and not each.fenced_if_overlapping]
        if uses_device_memory and in_other_buffers:
            return IF_OVERLAPPING, frozenset(each._replace(fenced_if_overlapping=True) for each in state)
        return "", state


def _before_a_break(body: list[Statement]) -> Iterator[_Pending]:
    """A loop that is left in the middle never reaches the barriers after that point."""
    marker = Access(frozenset(), BREAK)
    return _accesses(body[: body.index(marker)] if marker in body else [])


def _accesses(statements: list[Statement]) -> Iterator[_Pending]:
    for statement in statements:
        if isinstance(statement, Nest):
            yield from _accesses(statement.body)
        elif isinstance(statement, Access):
            yield from (_Pending(buffer, statement.action) for buffer in statement.buffers)
