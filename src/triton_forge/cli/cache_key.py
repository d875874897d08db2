import argparse
import hashlib
from collections.abc import Iterable

from triton_forge import moved
from triton_forge.cli import flags
from triton_forge.inputs.project import Project
from triton_forge.plan import wheel as plan
from triton_forge.plan.options import Options

NAMES = ("store", "llvm", "ccache", "packages")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", choices=NAMES, help="print this key alone (default: NAME=KEY for each)")
    flags.add_build_flags(parser)


def run(args: argparse.Namespace) -> int:
    found = keys(args.project, flags.as_on_its_own_host(flags.read(args)))
    print(found[args.name] if args.name else "\n".join(f"{name}={key}" for name, key in found.items()))
    return 0


@moved.old_keywords
def keys(project: Project, options: Options) -> dict[str, str]:
    """A cache that this build does not use has the key `none`."""
    jobs = plan.jobs(project, options, solve=False)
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
