"""Pieces of pins.toml as tomlkit writes them, in the layout of the file."""

from collections.abc import Mapping
from typing import Any

import tomlkit

from triton_forge.inputs import pins_format_1, tables
from triton_forge.inputs.pins import Line, Pins


def inline(values: Mapping[str, Any]) -> Any:
    table = tomlkit.inline_table()
    table.update(values)
    return table


def line_of_file(line: Line) -> dict[str, Any]:
    """What stands under triton.lines for it."""
    table: dict[str, Any] = tables.encode(line)
    digests = [(wheels["tags"], tag) for wheels in table["wheels"].values() for tag in wheels["tags"]]
    for holder, key in ((table, "cuda"), (table, "source"), (table["llvm"], "source"), *digests):
        holder[key] = inline(holder[key])
    return table


def upgrade(document: Any, pins: Pins) -> None:
    """From format 1. The flake knows no defaults, so those of `pins` are written out."""
    pins_format_1.upgrade(document, inline)
    document["forge"]["date"] = pins.forge.date
    document["cuda"]["packages"] = tables.encode(pins.cuda.packages)
    document["metal"]["native_macos"] = pins.metal.native_macos
