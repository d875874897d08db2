"""Takes the place of `triton.profiler.viewer`, for programs that print their own profile as they end."""

from typing import Any


def parse(metrics: list[str], filename: str, *filters: Any, **named_filters: Any) -> tuple[None, list[str]]:
    return None, metrics


def print_tree(*arguments: Any, **options: Any) -> None:
    print("There is no profile to show: Proton records nothing on an Apple GPU.")
