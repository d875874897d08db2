"""Puts into words what a checked launch noted of its loads, stores and atomics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from triton_apple import check_table
from triton_apple.check_table import Site, Slot
from triton_apple.checking.findings import Finding
from triton_apple.checking.tensors import Argument
from triton_apple.stand_in import extents
from triton_apple.stand_in.races import Race, Region

VERBS = {"load": "loads", "store": "stores to", "atomic": "atomically updates"}
FOR_BOUNDS = "check this line's mask, and the offsets and strides that lead to it"
FOR_A_VIEW = "check the mask and the strides. If the kernel means to leave the view, ignore the kind `view`"
FOR_A_RACE = "give each program elements of its own, use an atomic such as tl.atomic_add, or finish in a second kernel"


@dataclass(frozen=True)
class Launch:
    kernel: str
    sites: Sequence[Site]
    arguments: Sequence[Argument]

    def out_of_bounds(self, slots: Sequence[Slot]) -> Iterator[Finding]:
        for number, site in enumerate(self.sites):
            for which in (check_table.OUTSIDE_STORAGE, check_table.OUTSIDE_VIEW):
                if (slot := slots[number * check_table.SLOTS_OF_A_SITE + which]).times:
                    yield self._stray(site, slot, leaves_storage=which == check_table.OUTSIDE_STORAGE)

    def _stray(self, site: Site, slot: Slot, leaves_storage: bool) -> Finding:
        argument, program = self.arguments[slot.tensor], (slot.x, slot.y, slot.z)
        index = slot.offset // argument.element_bytes
        if leaves_storage and len(site.tensors) > 1:
            names = ", ".join(self.arguments[each].name for each in site.tensors)
            target = f"an address that is in none of {names}"
        else:
            target = f"{argument.name}[{index}], but {argument.name} {argument.size}"
        what = f"program {program} {VERBS[site.action]} {target}. {in_the_tile(site, slot)}"
        if leaves_storage:
            what += f"This line had {slot.times} such element{'s' * (slot.times > 1)}, which it skipped."
        else:
            what += "The address is outside that view, though inside its storage."
        kind, fix = ("bounds", FOR_BOUNDS) if leaves_storage else ("view", FOR_A_VIEW)
        return Finding(kind, self.kernel, site.location, what, fix, argument.name, index, program)

    def regions(self, is_written: Sequence[bool]) -> list[Region]:
        """On the stand-in: each storage that the launch may write to."""
        storages = [extents.of_storage(each.tensor) if each.is_bounded else None for each in self.arguments]
        regions = []
        for start, end in {each for each, written in zip(storages, is_written, strict=True) if each and written}:
            sizes = (site.bytes for site in self.sites if any(storages[each] == (start, end) for each in site.tensors))
            regions.append(Region(start, end - start, min(sizes, default=1)))
        return sorted(regions)

    def race(self, race: Race) -> Finding:
        first, second = self.sites[race.first.site], self.sites[race.second.site]
        argument, index = self.element_at(race.address, second.tensors)
        what = (
            f"program {race.second.program} {VERBS[second.action]} {argument}[{index}], and program "
            f"{race.first.program} {VERBS[first.action]} it too, at {first.location}. Nothing puts the two in order."
        )
        place = argument, index, race.second.program, first.location
        return Finding("race", self.kernel, second.location, what, FOR_A_RACE, *place)

    def element_at(self, address: int, among: Sequence[int]) -> tuple[str, int]:
        """On the stand-in: the argument that an address is in, by preference within its view, and its index there."""
        offsets = {}
        for argument in (self.arguments[each] for each in among):
            if (
                argument.is_bounded
                and (extent := extents.of_storage(argument.tensor))
                and extent[0] <= address < extent[1]
            ):
                offsets[argument.name] = (address - extent[0] + argument.limits.low, argument)
        offset, argument = max(offsets.values(), key=lambda each: 0 <= each[0] < each[1].limits.span)
        return argument.name, offset // argument.element_bytes


def in_the_tile(site: Site, slot: Slot) -> str:
    """A sentence, or nothing for a scalar."""
    indices, rest = [], slot.element
    for size in reversed(site.shape):
        rest, index = divmod(rest, size)
        indices.append(str(index))
    return f"That is element [{', '.join(reversed(indices))}] of the tile. " if indices else ""
