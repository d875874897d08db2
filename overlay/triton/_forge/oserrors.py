"""Tells the system's errors from those of a signal handler.

A time limit is often a handler that raises TimeoutError, which is an OSError. It can come at any line, so code that
carries on after an OSError would lose it. Only the system's errors have a number.
"""


def is_from_a_handler(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno is None


class suppressed:
    """`contextlib.suppress(OSError)`, for the system's errors alone.

    A generator would tie the error's frames into a cycle, and so keep the tensors of the launch alive.
    """

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        return isinstance(error, OSError) and not is_from_a_handler(error)
