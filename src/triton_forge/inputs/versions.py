"""Versions of Triton, PyTorch and Python as the pins write them, and the wheel tags that go with a Python."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Annotated

from triton_forge.inputs.tables import Form

Version = Annotated[str, Form(r"\d{1,9}(\.\d{1,9}){0,4}", "a version such as 3.8.0")]
LineName = Annotated[str, Form(r"\d{1,9}\.\d{1,9}", "a release line such as 3.8")]
Python = Annotated[str, Form(r"3\.\d{1,2}t?", "a Python version such as 3.12 or 3.14t")]
AbiTag = Annotated[str, Form(r"cp3\d{1,2}-(cp3\d{1,2}t?|abi3)", "a wheel's tag such as cp312-cp312 or cp312-abi3")]


def release(version: str) -> tuple[int, ...]:
    """The leading numbers of a version, padded so that 3.9 and 3.9.0 compare equal."""
    numbers = re.match(r"\d+(\.\d+)*", version)
    parts = tuple(map(int, numbers.group().split("."))) if numbers else ()
    return parts + (0,) * (5 - len(parts))


def line_of(version: str) -> str:
    return "{}.{}".format(*release(version))


def next_line(version: str) -> str:
    major, minor, *_ = release(version)
    return f"{major}.{minor + 1}"


def numbered(python: str) -> str:
    """Without the t that marks a free-threaded Python."""
    return python.removesuffix("t")


def in_order(pythons: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(pythons), key=lambda python: (python != numbered(python), release(python))))


def python_tag(python: str) -> str:
    return "cp" + python.replace(".", "")


def own_tag(python: str) -> str:
    """The tag of a wheel for this Python alone, with no platform."""
    return f"{python_tag(numbered(python))}-{python_tag(python)}"


def best_tag(python: str, tags: Collection[str]) -> str | None:
    """As pip chooses: the wheel of this very Python, or else the newest that it loads through the stable ABI.

    A free-threaded Python cannot load that ABI.
    """
    stable = [f"cp3{minor}-abi3" for minor in range(release(python)[1], 1, -1) if python == numbered(python)]
    return next((tag for tag in (own_tag(python), *stable) if tag in tags), None)


@dataclass(frozen=True)
class Range:
    min: Version
    below: Version

    def __contains__(self, version: str) -> bool:
        return release(self.min) <= release(version) < release(self.below)

    def __str__(self) -> str:
        return f">={self.min},<{self.below}"
