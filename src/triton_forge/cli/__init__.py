"""The triton-forge command. Each module named in COMMANDS has `configure(parser)` and `run(args) -> int`."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

from triton_forge import __version__
from triton_forge.inputs.project import Project
from triton_forge.steps.reporting import exit_status

COMMANDS = {
    "fetch": "download all that a build needs, so that it can run offline",
    "build": "build packages into dist/channel and dist/wheels",
    "test": "install the built packages and run their smoke tests",
    "audit": "check packages and wheels without running them",
    "verify": "build a second time, and check that the packages are identical",
    "render": "show the resolved recipes of any target, or export them as a feedstock",
    "clean": "delete the downloads and work files that no build needs",
    "lock": "update the lists of conda packages in locks/",
    "bump": "update a version in pins.toml, and record its hashes",
    "cache-key": "print the keys for a CI cache",
    "matrix": "print the Pythons for a CI matrix",
    "publish": "add built packages to a static conda channel and Python index",
    "collect": "gather the packages of several builds into one directory of release files",
    "rehearse-llvm": "test the LLVM recipe by building only two of its programs",
    "nix-build": "build an output of the Nix flake from pinned downloads, without nixpkgs",
}


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="triton-forge", description="Builds conda packages and wheels of Triton.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:  # the others stay unimported, so that a build with nothing to do is quick
            module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
            module.configure(command)
            command.add_argument("--project", type=Path, metavar="DIR", help="the checkout of triton-forge to use")
            command.add_argument("--dist", type=Path, metavar="DIR", help="where packages go (default: dist)")
            command.set_defaults(run=module.run, words=words[1:])
    return parser.parse_args(words)


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(list(sys.argv[1:] if argv is None else argv))

    def work() -> int:
        args.project = Project.find(args.project, args.dist)
        return int(args.run(args))

    return exit_status(work)
