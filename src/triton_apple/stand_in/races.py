"""Calls races.cpp, which watches one launch on the stand-in for races between its programs."""

import contextlib
import ctypes
import itertools
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from triton_apple.check_table import Site
from triton_apple.stand_in import build

Program = tuple[int, int, int]

_one_at_a_time = threading.Lock()


class Region(NamedTuple):
    """A storage that the launch may write to."""

    start: int
    bytes: int
    cell_bytes: int  # of the narrowest access to it


class Access(NamedTuple):
    site: int
    program: Program


class Race(NamedTuple):
    first: Access
    second: Access
    address: int


class _Race(ctypes.Structure):
    _fields_ = (
        ("was_found", ctypes.c_ulong),
        ("address", ctypes.c_ulong),
        ("first_program", ctypes.c_uint),
        ("second_program", ctypes.c_uint),
    )


class Watcher:
    def __init__(self, sites: Sequence[Site], regions: Sequence[Region], grid: Program) -> None:
        self._library, self._site_count, self._grid = build.race_detector(), len(sites), grid
        self._library.last_write.restype = self._library.ran_out_of_memory.restype = ctypes.c_bool
        self.address = ctypes.cast(self._library.watch, ctypes.c_void_p).value or 0
        rows = [(site.bytes, site.action != "load", site.is_atomic, site.acquires, site.releases) for site in sites]
        self._sites = (ctypes.c_uint * (5 * len(sites)))(*itertools.chain(*rows))
        self._regions = (ctypes.c_ulong * (3 * len(regions)))(*itertools.chain(*regions))
        self._region_count = len(regions)
        self._races = (_Race * len(sites) ** 2)()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """The launch, and the questions below, must come inside this."""
        with _one_at_a_time:
            described = self._sites, self._site_count, self._regions, self._region_count
            self._library.begin_watching(*described, self._races, *self._grid)
            try:
                yield
            finally:
                self._library.end_watching()

    @property
    def ran_out_of_memory(self) -> bool:
        return bool(self._library.ran_out_of_memory())

    def races(self) -> Iterator[Race]:
        """One for each pair of sites."""
        for pair, race in enumerate(self._races if any(bytes(self._races)) else ()):
            if race.was_found:
                first, second = divmod(pair, self._site_count)
                programs = self._program(race.first_program), self._program(race.second_program)
                yield Race(Access(first, programs[0]), Access(second, programs[1]), race.address)

    def last_write(self, address: int) -> Access | None:
        site, program = ctypes.c_uint(), ctypes.c_uint()
        was_written = self._library.last_write(ctypes.c_void_p(address), ctypes.byref(site), ctypes.byref(program))
        return Access(site.value, self._program(program.value)) if was_written else None

    def _program(self, number: int) -> Program:
        rest, x = divmod(number, self._grid[0])
        z, y = divmod(rest, self._grid[1])
        return x, y, z
