"""Finds a masked load with no `other` whose undefined elements reach memory. It works on the CPU stand-in.

Those elements are usually zero, here and on NVIDIA's GPUs, but Triton promises nothing. So the launch is run again from
the same memory with poison in them. If the memory then comes out differently, they mattered.
"""

import contextlib
import ctypes
import io
import math
import struct
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence

from triton_apple import check_table
from triton_apple.check_table import EVERY_SITE, NO_SITE, Slot
from triton_apple.checking.accesses import Launch, in_the_tile
from triton_apple.checking.findings import Finding
from triton_apple.errors import DeadlockError, DeviceAssertionError
from triton_apple.stand_in.races import Region, Watcher

Run = Callable[[Sequence[int]], list[Slot]]  # launches with this header of the table

# For floats and for integers. `max` and `min` drop a NaN, so a large number of each sign follows it. The integers are
# small, since one may be a loop's bound.
POISONS = ((math.nan, 1), (30_000.0, 113), (-30_000.0, -113))
FIX = "give the load an `other` that does no harm, such as 0.0 for a sum or a dot and -float('inf') for a maximum"


def header(watcher: int = 0, site: int = NO_SITE, poison: tuple[float, int] = (0.0, 0)) -> list[int]:
    return [watcher, site, int.from_bytes(struct.pack("<f", poison[0]), "little"), poison[1]]


class Trial:
    """Is made before the launch, to keep the memory that it starts from."""

    def __init__(self, launch: Launch, regions: Sequence[Region]) -> None:
        self._launch, self._regions = launch, regions
        self._before = self._contents()

    def suspects(self, slots: Sequence[Slot]) -> dict[int, Slot]:
        """The sites that did leave an element undefined."""
        theirs = slots[check_table.UNDEFINED :: check_table.SLOTS_OF_A_SITE]
        return {number: slot for number, slot in enumerate(theirs) if slot.times}

    def findings(self, suspects: Mapping[int, Slot], run: Run, watcher: Watcher) -> list[Finding]:
        """Leaves the memory as the real launch left it."""
        after = self._contents()
        try:
            harmful = self._harmful(list(suspects), run, after)
            return [self._finding(site, suspects[site], address, watcher) for site, address in harmful]
        finally:
            self._restore(after)

    def _harmful(self, sites: list[int], run: Run, after: Sequence[bytes]) -> Iterator[tuple[int, int]]:
        """Each site that changes memory, and the first address that it changes."""
        for poison in POISONS:
            if len(sites) > 1 and self._first_change(run, header(0, EVERY_SITE, poison), after) is None:
                continue
            for site in list(sites):
                if (address := self._first_change(run, header(0, site, poison), after)) is not None:
                    sites.remove(site)
                    yield site, address

    def _first_change(self, run: Run, start: Sequence[int], after: Sequence[bytes]) -> int | None:
        self._restore(self._before)
        # The program has had the real launch's prints and failures already.
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                run(start)
            except (DeviceAssertionError, DeadlockError):
                return None
        for region, expected, got in zip(self._regions, after, self._contents(), strict=True):
            if got != expected:
                return region.start + next(at for at, byte in enumerate(got) if byte != expected[at])
        return None

    def _finding(self, number: int, slot: Slot, address: int, watcher: Watcher) -> Finding:
        launch, site = self._launch, self._launch.sites[number]
        write = watcher.last_write(address)
        store = launch.sites[write.site] if write else None
        target, index = launch.element_at(address, store.tensors if store else range(len(launch.arguments)))
        source, program = launch.arguments[site.tensors[0]].name, (slot.x, slot.y, slot.z)
        what = (
            f"this load of {source} has a mask and no `other`, so in program {program} it leaves an element undefined. "
            f"{in_the_tile(site, slot)}Such elements change {target}[{index}]"
        )
        what += f", which program {write.program} writes at {store.location}." if write and store else "."
        return Finding(
            "undefined",
            launch.kernel,
            site.location,
            what,
            FIX,
            source,
            index,
            program,
            store.location if store else "",
        )

    def _contents(self) -> list[bytes]:
        return [bytes((ctypes.c_char * region.bytes).from_address(region.start)) for region in self._regions]

    def _restore(self, contents: Sequence[bytes]) -> None:
        for region, content in zip(self._regions, contents, strict=True):
            ctypes.memmove(region.start, content, region.bytes)
