"""Reads what `tl.device_print` and `tl.device_assert` wrote to a launch's log, whose format shader.py describes."""

import collections
import math
import re
import struct
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from triton_apple.errors import DeadlockError, DeviceAssertionError
from triton_apple.runtime.devices import Device
from triton_apple.shader import HEADER_WORDS, LOG_START, Report, Shader

PRINT_WORDS = 1 << 20
ASSERT_WORDS = 1 << 10
# The bits of the fraction, the exponent's bias, and the bit patterns that are NaN.
FLOAT8 = {
    "f8E4M3FN": (3, 7, (0x7F, 0xFF)),
    "f8E4M3FNUZ": (3, 8, (0x80,)),
    "f8E5M2FNUZ": (2, 16, (0x80,)),
}
# The others are the high bits of a type that `struct` knows: its code, and how many low bits are missing.
WIDENED = {"f64": ("<d", 0), "f32": ("<f", 0), "bf16": ("<f", 16), "f16": ("<e", 0), "f8E5M2": ("<e", 8)}


class Record(NamedTuple):
    program: tuple[int, ...]
    report: int
    element: int
    values: Sequence[int]


def new(device: Device, shader: Shader) -> Any:
    length = PRINT_WORDS if any(report.kind == "print" for report in shader.reports) else ASSERT_WORDS
    return device.new_words(length, (0, length))


def report(device: Device, shader: Shader, log: Any) -> None:
    """Prints the launch's output, and raises if an assertion failed. This waits for the kernel."""
    asked, length, failed = device.read_words(log, LOG_START)
    words = device.read_words(log, min(LOG_START + asked, length)) if asked else ()
    records = _in_order(list(_records(words, shader.reports)))
    for record in records:
        if (source := shader.reports[record.report]).kind == "print":
            print(_printed_line(source, record))
    if LOG_START + asked > length and length == PRINT_WORDS:
        message = (
            f"{shader.name} printed more than the {length * 4 >> 20} MiB that one launch can, and the rest is lost"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=1)
    if failed:
        first = next((record for record in records if shader.reports[record.report].kind != "print"), None)
        source = shader.reports[first.report if first else failed - 1]
        if source.kind == "wait":
            who = f"program {first.program}" if first else "a program"
            what = f"{source.location}: {who} of {shader.name} waits for another, which cannot run until it has ended"
            raise DeadlockError(what, "split the kernel in two at the wait, or wait only for programs with lower ids")
        place = f", in {_place(source, first)}" if first else ""
        raise DeviceAssertionError(f"{source.location}: {shader.name}: Assertion `{source.text}` failed{place}")


def _records(words: Sequence[int], reports: Sequence[Report]) -> Iterator[Record]:
    """A record that did not fit leaves zeros, so in a full log the last one that could be such a gap is dropped."""
    is_full = bool(words) and LOG_START + words[0] > words[1]
    at = LOG_START
    while at + HEADER_WORDS <= len(words):
        number, x, y, z, element = words[at : at + HEADER_WORDS]
        end = at + HEADER_WORDS + 2 * len(reports[number].elements)
        if end > len(words) or (is_full and not any(words[at : at + HEADER_WORDS]) and not any(words[at:])):
            return
        values = [words[low] | words[low + 1] << 32 for low in range(at + HEADER_WORDS, end, 2)]
        yield Record((x, y, z), number, element, values)
        at = end


def _in_order(records: Sequence[Record]) -> list[Record]:
    """Threads write in any order. This sorts by program, by the start of each call, and by element."""
    times_seen: collections.Counter[tuple[Any, ...]] = collections.Counter()
    starts: dict[tuple[Any, ...], int] = {}
    keys = []
    for position, record in enumerate(records):
        # A call in a loop writes each element once on each trip. So the nth record of an element is of the nth call.
        element = record.program, record.report, record.element
        times_seen[element] += 1
        call = record.program, record.report, times_seen[element]
        x, y, z = record.program
        keys.append((z, y, x, starts.setdefault(call, position), record.element))
    return [record for _, record in sorted(zip(keys, records, strict=True))]


def _place(source: Report, record: Record) -> str:
    indices, rest = [], record.element
    for size in reversed(source.shape):
        rest, index = divmod(rest, size)
        indices.append(f"{index:{len(str(size - 1))}}")
    return f"pid ({', '.join(map(str, record.program))}) idx ({', '.join(reversed(indices))})"


def _printed_line(source: Report, record: Record) -> str:
    """As Triton prints it on other GPUs. Each operand of a call has a report of its own."""
    if not source.elements:
        return f"pid ({', '.join(map(str, record.program))}){source.text}"
    (element,), (bits,) = source.elements, record.values
    return f"{_place(source, record)}{source.text}{_format(element, bits, source.is_hex)}"


def _format(element: str, bits: int, is_hex: bool) -> str:
    width = int(re.findall(r"\d+", element)[0])
    bits &= (1 << width) - 1
    if is_hex:
        return f"0x{bits:0{width // 4}x}"
    if element[0] in "iu":
        is_negative = element[0] == "i" and width > 1 and bits >> (width - 1)
        return str(bits - (1 << width) if is_negative else bits)
    return f"{_float(element, bits):f}"


def _float(element: str, bits: int) -> float:
    if element in WIDENED:
        code, missing = WIDENED[element]
        return float(struct.unpack(code, (bits << missing).to_bytes(struct.calcsize(code), "little"))[0])
    fraction_bits, bias, not_numbers = FLOAT8[element]
    if bits in not_numbers:
        return math.nan
    exponent, fraction = divmod(bits & 0x7F, 1 << fraction_bits)
    size = math.ldexp(fraction + (1 << fraction_bits if exponent else 0), max(exponent, 1) - bias - fraction_bits)
    return -size if bits & 0x80 else size
