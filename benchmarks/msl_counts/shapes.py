"""Reads the shape of each dot from the MSL, and names the rules that it breaks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

MOST_SUMS = 16
MOST_REGISTERS = 48
REGISTERS = {"float": 2, "half": 1, "bfloat": 1}  # that a fragment takes in each lane

START = re.compile(r"^ *simdgroup_float8x8 (?=tt_sums\d+\w*\[)", re.MULTILINE)
FACTOR = re.compile(r"simdgroup_(\w+)8x8 tt_(left|right)\d+\w*\[(\d+)\];")
LOAD = re.compile(r"simdgroup_load\((tt_(left|right)\S+), .*, (\d+)\);")
PRODUCT = re.compile(r"simdgroup_multiply_accumulate\(\S+, \S+, (\S+), ")
FRAGMENT_INDICES = re.compile(r"\[([^][]*)\]\.thread_elements\(\)\[([^][]*)\]")


@dataclass(frozen=True)
class Dot:
    factors: str  # their type
    grid: tuple[int, int]  # one SIMD group's fragments of each factor, in one step of the depth
    sums: int
    live_registers: int  # the sums, and the most fragments of the right factor that are loaded and still needed
    pitches: dict[str, int]  # for each factor that is staged
    has_literal_indices: bool
    widens_bf16: bool

    def broken_rules(self) -> Iterator[str]:
        if self.grid == (4, 4) and self.factors == "float":
            yield "a grid of 4 by 4 with float factors"
        if self.sums > MOST_SUMS:
            yield f"{self.sums} fragments of sums"
        if self.live_registers > MOST_REGISTERS:
            yield f"{self.live_registers} registers of sums and right fragments"
        if self.widens_bf16:
            yield "bf16 factors widened to float"
        if not self.has_literal_indices:
            yield "an index beside thread_elements() that is not a literal"
        yield from (f"a pitch of {pitch}" for pitch in self.pitches.values() if pitch.bit_count() == 1)


def dots(msl: str) -> list[Dot]:
    """Those that use matrices, in the order of the text."""
    return [_dot(text) for text in START.split(re.sub(r"//.*", "", msl))[1:]]


def _dot(text: str) -> Dot:
    sums = int(text.partition("[")[2].partition("]")[0])
    (kind, _, rows), (_, _, columns) = FACTOR.findall(text)[:2]
    multiplying = text[: text.rindex("simdgroup_multiply_accumulate")]
    return Dot(
        factors=kind,
        grid=(int(rows), int(columns)),
        sums=sums,
        live_registers=REGISTERS["float"] * sums + REGISTERS[kind] * _most_live_right_fragments(text),
        pitches={side: int(pitch) for _, side, pitch in LOAD.findall(text)},
        has_literal_indices=all(index.isdigit() for pair in FRAGMENT_INDICES.findall(text) for index in pair),
        widens_bf16=bool(re.search(r"tt_base\d+\[.*\] = tt_from_bf16\(", multiplying)),
    )


def _most_live_right_fragments(text: str) -> int:
    """Read backwards, a fragment is live from its last product to its load."""
    live, most = set(), 0
    for line in reversed(text.splitlines()):
        if product := PRODUCT.search(line):
            live.add(product[1])
            most = max(most, len(live))
        elif load := LOAD.search(line):
            live.discard(load[1])
    return most


def carried_offsets(msl: str) -> int:
    """The 64-bit numbers that the kernel's first loop takes from one step to the next."""
    before, indent, rest = re.split(r"^( *)for \((?:int|long) tt_i.*\n", msl, maxsplit=1, flags=re.MULTILINE)
    body = rest.partition(f"\n{indent}}}")[0]
    declared = re.findall(r"^ *long (\w+)(?:\[(\d+)\])?;", before, re.MULTILINE)
    return sum(
        int(length or 1) for name, length in declared if re.search(rf"^ *{name}(\[.*?\])? = ", body, re.MULTILINE)
    )
