"""The backend's environment variables. Each is read when it is needed, and an empty one counts as unset."""

import os

from triton_apple.errors import MPSError

_SWITCH = {"1": True, "true": True, "on": True, "yes": True, "0": False, "false": False, "off": False, "no": False}


def _choice(name: str, default: str, *others: str) -> str:
    value = os.environ.get(name, "").strip().lower() or default
    if value != default and value not in others:
        raise MPSError(f"{name} is {os.environ[name]!r}", f"set it to {' or '.join((default, *others))}")
    return value


def _switch(name: str, default: bool) -> bool:
    value = os.environ.get(name, "").strip().lower()
    if value and value not in _SWITCH:
        raise MPSError(f"{name} is {os.environ[name]!r}", "set it to 0 or 1")
    return _SWITCH.get(value, default)


def uses_triton_msl() -> bool:
    # `metal` is the name under which triton-msl registers.
    order = ("msl", "apple") if os.environ.get("TRITON_DEFAULT_BACKEND") == "metal" else ("apple", "msl")
    return _choice("TRITON_MPS_BACKEND", *order) == "msl"


def uses_the_cpu() -> bool:
    return _choice("TRITON_MPS_DEVICE", "mps", "cpu") == "cpu"


def uses_plain_placement() -> bool:
    return _switch("TRITON_MPS_PLAIN", default=False)


def allows_metallib() -> bool:
    return _switch("TRITON_MPS_METALLIB", default=False)


def runs_self_check() -> bool:
    return _switch("TRITON_MPS_SELF_CHECK", default=True)


def programs_in_order() -> bool | None:
    """None leaves the choice to the compiler."""
    return _switch("TRITON_MPS_IN_ORDER", default=False) if os.environ.get("TRITON_MPS_IN_ORDER", "").strip() else None


def check() -> None:
    """Raises for the first variable that has a bad value."""
    uses_triton_msl()
    uses_the_cpu()
    uses_plain_placement()
    allows_metallib()
    runs_self_check()
    programs_in_order()
