"""Takes the place of `triton.profiler.language`: scopes inside a kernel, which here add nothing to it."""

from typing import Any

from triton.language.core import builtin


def enable_semantic(semantic_name: str) -> None:
    pass


disable_semantic = enable_semantic


@builtin
def enter_scope(name: Any, _semantic: Any = None) -> None:
    pass


exit_scope = enter_scope


class scope:
    def __init__(self, name: Any, _semantic: Any = None) -> None:
        pass

    def __enter__(self) -> "scope":
        return self

    def __exit__(self, *exception: object) -> None:
        pass
