"""Triton keeps the allocator in a context variable, which a new thread does not inherit."""

import threading

_last_setter: list[str] = []


def note_set() -> None:
    _last_setter[:] = [threading.current_thread().name]


def advice() -> str:
    """For the error of a launch that finds no allocator."""
    if not _last_setter:
        return ""
    return (
        f" One was set in another thread or context ({_last_setter[0]}), and holds only there."
        " Call triton.set_allocator in each thread that launches kernels, as in a thread pool's initializer."
    )
