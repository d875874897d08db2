"""What a benchmark finds."""

from collections.abc import Mapping
from dataclasses import dataclass

OURS = "triton-forge"


@dataclass(frozen=True)
class Row:
    title: str
    unit: str
    values: Mapping[str, float]  # by contender; less is better
    charted: bool = False
