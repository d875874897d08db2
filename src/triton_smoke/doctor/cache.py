"""Whether Triton can keep compiled kernels, and whether those that it kept are whole."""

import itertools
import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from triton_smoke.doctor.findings import Finding, Patience, some
from triton_smoke.doctor.installation import Installation

KEY = re.compile(r"[\w-]{32,64}")  # a hash, in one of the spellings that Triton has used
LOW_BYTES = 50 << 20
QUICK_ENTRIES = 200  # a cache may hold a million, on a network disk
ELSEWHERE = 'export TRITON_CACHE_DIR="$(mktemp -d)"  # or a lasting folder of your own'


def location(environment: Mapping[str, str]) -> Path:
    home = environment.get("TRITON_HOME") or os.path.expanduser("~")
    return Path(environment.get("TRITON_CACHE_DIR") or Path(home, ".triton/cache")).absolute()


def check(triton: Installation, patience: Patience) -> Iterator[Finding]:
    folder = location(os.environ)
    if obstacle := _obstacle(folder, loads_modules=not triton.forge):
        summary = f"{folder} cannot be used: {obstacle}"
        if triton.forge:
            yield Finding("warning", "cache-unusable", f"{summary}. Kernels go to a temporary folder", ELSEWHERE)
        else:
            yield Finding("error", "cache-unusable", summary, ELSEWHERE)
        return
    entries = _entries(folder, None if patience.thorough else QUICK_ENTRIES)
    if damaged := [entry for entry in entries if _is_damaged(entry)]:
        summary = f"files are empty or cut short in {folder}: {some([entry.name for entry in damaged])}"
        # Only the entries are named: TRITON_CACHE_DIR may be a folder that holds other things too.
        fix = shlex.join(["rm", "-r", *map(str, damaged)])
        yield Finding("note" if triton.forge else "warning", "cache-damaged", summary, fix)
    else:
        yield Finding("ok", "cache", f"{folder} can be written ({len(entries)} entries looked at)")


def _obstacle(folder: Path, loads_modules: bool) -> str:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        return f"{nearest} is not a folder"
    if not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):
        return f"{nearest} cannot be written"
    if (free := shutil.disk_usage(nearest).free) < LOW_BYTES:
        return f"its disk has only {free >> 20} MB free"
    if loads_modules and os.statvfs(nearest).f_flag & getattr(os, "ST_NOEXEC", 0):
        return "its disk is mounted noexec, and this Triton loads modules from its cache"
    return ""


def _entries(folder: Path, limit: int | None) -> list[Path]:
    if not folder.is_dir():
        return []
    with os.scandir(folder) as found:
        return sorted(Path(entry) for entry in itertools.islice(found, limit) if KEY.fullmatch(entry.name))


def _is_damaged(entry: Path) -> bool:
    try:
        for path in entry.iterdir():
            if path.suffix == ".json":
                json.loads(path.read_bytes())
            elif path.suffix in (".cubin", ".so", ".ptx") and not path.stat().st_size:
                return True
    except ValueError:
        return True
    except OSError:
        pass  # another process is changing it, or it is another user's
    return False
