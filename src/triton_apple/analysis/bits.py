"""Indices as strings of bits: renaming those bits while compiling, and MSL that moves them as the kernel runs."""

from collections.abc import Iterable, Sequence

# For each bit of one index, the bit of another index that it becomes, or None if it has no place there.
BitMap = Sequence[int | None]


def log2(power: int) -> int:
    return power.bit_length() - 1


def axis_bits(shape: Sequence[int], axis: int) -> range:
    """The bits of a row-major index that count along an axis. In a tile of 4 by 8, axis 0 has bits 3 and 4."""
    later_axes = shape[axis:][1:]  # which is right for a negative axis too
    lowest = sum(map(log2, later_axes))
    return range(lowest, lowest + log2(shape[axis]))


def surviving(bits: int, dropped: Sequence[int]) -> list[int | None]:
    """What each bit is called once some are gone. Dropping bit 1 of 3 gives [0, None, 1]."""
    return [None if bit in dropped else bit - sum(each < bit for each in dropped) for bit in range(bits)]


def inverse(names: BitMap, bits: int) -> list[int | None]:
    return [names.index(bit) if bit in names else None for bit in range(bits)]


def moved_bits(expression: str, moves: Iterable[tuple[int, int | None]]) -> str:
    """MSL for the number that has, for each (from, to), bit `from` of `expression` as its bit `to`."""
    # Bits that move equally far share one mask and one shift.
    masks: dict[int, int] = {}
    for source, target in moves:
        if target is not None:
            masks[target - source] = masks.get(target - source, 0) | 1 << source
    if expression.isdigit():
        return str(sum(_shifted(int(expression) & mask, shift) for shift, mask in masks.items()))
    terms = []
    for shift, mask in masks.items():
        kept = f"({expression} & {mask})"
        terms.append(f"({kept} {'<<' if shift > 0 else '>>'} {abs(shift)})" if shift else kept)
    return joined(*terms)


def _shifted(number: int, left: int) -> int:
    return number << left if left >= 0 else number >> -left


def joined(*fields: str) -> str:
    """MSL for the union of bit fields that do not overlap."""
    terms = [field for field in fields if field != "0"] or ["0"]
    return terms[0] if len(terms) == 1 else f"({' | '.join(terms)})"
