"""ccache's settings for one job, and its hit rate afterwards."""

from pathlib import Path

from triton_forge.package.seal import Seal
from triton_forge.project import Project

STATISTICS = "ccache.log"


def settings(key: str, project: Project, seal: Seal, work: Path) -> str:
    values = {
        "cache_dir": seal.inner(project.workshop / "ccache"),
        "stats_log": seal.inner(work / STATISTICS),
        "namespace": key,
        # Each build installs the compiler anew, so its time and place mean nothing. The key holds its hash.
        "compiler_check": "none",
        # Sources and headers are as new as the build too.
        "sloppiness": "include_file_ctime, include_file_mtime",
    }
    return "".join(f"{name} = {value}\n" for name, value in values.items())


def summary(work: Path) -> str:
    events = (work / STATISTICS).read_text(errors="replace").splitlines() if (work / STATISTICS).exists() else []
    hits = events.count("direct_cache_hit") + events.count("preprocessed_cache_hit")
    total = sum(event.startswith("# ") for event in events)  # each call names its file, even one that cannot be cached
    return f"  ccache served {hits} of {total} compilations" + (f" ({hits / total:.0%})" if total else "")
