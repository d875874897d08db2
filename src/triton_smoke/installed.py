"""Which Triton is installed, found without importing it."""

import importlib.util
import re
import sys
from pathlib import Path

from triton_smoke.errors import SmokeError

Release = tuple[int, ...]


def release(version: str) -> Release:
    """The leading numbers of a version: (3, 8, 0) for 3.8.0+forge.1, and () for none."""
    numbers = re.match(r"\d+(\.\d+)*", version)
    return tuple(map(int, numbers[0].split("."))) if numbers else ()


def dotted(release: Release) -> str:
    return ".".join(map(str, release))


def triton_folder() -> Path | None:
    spec = importlib.util.find_spec("triton")
    # A folder with no __init__.py, which an uninstall may leave behind, has no origin.
    return Path(spec.origin).absolute().parent if spec and spec.origin else None


def require_triton() -> Path:
    if folder := triton_folder():
        return folder
    raise SmokeError(f"Triton is not installed for {sys.executable}", "conda install triton, or pip install triton")


def triton_version(folder: Path) -> str:
    """Read from the code, since Triton goes by several names in metadata. Empty if it is not there."""
    try:
        found = re.search(r"^__version__ = ['\"](.+?)['\"]", (folder / "__init__.py").read_text("utf-8-sig"), re.M)
    except (OSError, UnicodeError):
        return ""
    return found[1] if found else ""
