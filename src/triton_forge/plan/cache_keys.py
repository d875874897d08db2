"""Keys for the caches of a CI service, each of which changes with what that cache holds."""

import hashlib
from collections.abc import Iterable

from triton_forge.inputs.project import Project
from triton_forge.plan import wheel as plan
from triton_forge.plan.options import Options


def keys(project: Project, options: Options) -> dict[str, str]:
    """A cache that this build does not use has the key `none`."""
    jobs = plan.jobs(project, options)
    llvm = [job.key for job in jobs if job.package == "triton-llvm"]

    def key(name: str, inputs: Iterable[str]) -> str:
        text = " ".join(sorted(set(inputs)))
        return f"{name}-{options.target.name}-{hashlib.sha256(text.encode()).hexdigest()[:16]}" if text else "none"

    return {
        "store": key("store", [*llvm, *(download.sha256 for download in plan.downloads(project, options, jobs))]),
        "llvm": key("llvm", llvm),
        "ccache": key("ccache", (job.ccache for job in jobs if job.ccache)),
        "packages": key("packages", (job.key for job in jobs)),
    }
