"""Ends a loop that waits in vain. While programs run in order, no other one can change what it is waiting for.

Each trip mixes the scalars that decide the loop into a checksum. A loop whose checksum stays the same is stuck.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from triton_apple.emit.elements import ELEMENTS, bits_of
from triton_apple.emit.reports import Reports
from triton_apple.emit.source import Source
from triton_apple.ir.nodes import Op, Value

# More than one, because a loop may also get on by changing a tile, which the checksum does not see.
MOST_IDLE_TRIPS = 1 << 16


class Watchdog:
    def __init__(self, source: Source, reports: Reports, loops: Mapping[Op, Sequence[Value]]) -> None:
        self._source, self._reports, self._loops = source, reports, loops
        self._checksums: dict[Op, str] = {}  # of the loops that are being written

    @contextmanager
    def loop(self, op: Op) -> Iterator[None]:
        """Opens an endless loop, with the check at the end of its body if `op` is one that may wait."""
        source = self._source
        if op not in self._loops:
            with source.nest("while (true)", "loop"):
                yield
            return
        previous, idle_trips = source.let("ulong", "0"), source.let("uint", "0")
        with source.nest("while (true)", "loop"):
            checksum = self._checksums[op] = source.let("ulong", "0")
            yield
            del self._checksums[op]
            source.line(f"{idle_trips} = {checksum} == {previous} ? {idle_trips} + 1 : 0;")
            source.line(f"{previous} = {checksum};")
            with source.when(f"{idle_trips} == {MOST_IDLE_TRIPS}"):
                self._reports.give_up_waiting(op)

    def see(self, value: Value, text: str) -> None:
        """Is told of each scalar as it is defined."""
        for loop, checksum in self._checksums.items():
            if value in self._loops[loop] and value.type.element in ELEMENTS:
                self._source.line(f"{checksum} = {checksum} * 1000003 + {bits_of(text, value.type.element)};")
