import argparse
import re
import shlex
from pathlib import Path

from triton_forge import progress
from triton_forge.cli import flags
from triton_forge.inputs.project import BUNDLED, Project
from triton_forge.inputs.store import Store
from triton_forge.run.nix import client
from triton_forge.run.nix.flake import UNKNOWN_ATTRIBUTE, Flake
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import host_target

ATTRIBUTE = re.compile(r"(?:\.?#)?([\w-]{1,64}(?:\.[\w-]{1,64}){0,7})", re.ASCII)
OF_A_LINE = re.compile(r"((?:python\d+\.)?triton(?:-smoke|-portable)?)((?:-aarch64)?(?:\..*)?)")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "attribute", nargs="?", default="triton-aarch64", help="the output of the flake (default: %(default)s)"
    )
    parser.add_argument("--python", help="a version (default: forge.python in pins.toml)")
    flags.add_line_flags(parser)
    parser.add_argument(
        "--out-link", type=Path, default=Path("result"), metavar="PATH", help="the link to make (default: result)"
    )
    parser.add_argument("--rebuild", action="store_true", help="then build it again, and fail if the bytes differ")


def run(args: argparse.Namespace) -> int:
    project: Project = args.project
    if project.root == BUNDLED or not (project.root / "flake.nix").is_file():
        raise ForgeError(
            "the flake comes with a checkout of triton-forge, and this is not one",
            "run `./pixiw run nix-build` in a checkout, or give one with --project",
        )
    host = host_target()
    if not host.is_linux:
        raise ForgeError("the pinned toolchain is for Linux hosts", "run `nix build .#triton-mps`, which uses nixpkgs")
    if not (named := ATTRIBUTE.fullmatch(args.attribute.strip())):
        raise ForgeError(f"{args.attribute[:100]!r} is not the name of an attribute", UNKNOWN_ATTRIBUTE)
    lines = flags.lines(args)
    python = project.pins.forge.python if args.python is None else args.python
    link: Path = args.out_link.absolute()
    links = {}
    for pins in lines:
        attribute = named[1] if args.triton is None and args.torch is None else _of_line(named[1], pins.line)
        if args.python is not None:
            python = pins.python_named(args.python)
            attribute = f"python{python.replace('.', '')}.{attribute}"
        links[attribute] = _free(link.with_name(f"{link.name}-{pins.line}") if len(lines) > 1 else link)

    nix = client.connect(project)
    flake = Flake.pinned(project, nix, host, python, cross="-aarch64" in named[1])
    for attribute, link in links.items():
        path = flake.build(Store(project.store), attribute, link, args.rebuild)
        progress.say(f"{link} -> {nix.on_disk(path)}" + (", the same bytes twice" if args.rebuild else ""))
        if nix.is_private:
            progress.say(f"its programs start only under `nix shell --store {shlex.quote(str(nix.root))} {path}`")
    return 0


def _of_line(attribute: str, line: str) -> str:
    """triton-aarch64.full of 3.9 is triton_3_9-aarch64.full."""
    if not (found := OF_A_LINE.fullmatch(attribute)):
        raise ForgeError(f"{attribute} has no choice of Triton versions", "leave out --triton and --torch")
    return f"{found[1]}_{line.replace('.', '_')}{found[2]}"


def _free(link: Path) -> Path:
    if link.exists() and not link.is_symlink():
        raise ForgeError(f"{link} exists and is not a link", "move it away, or choose another name with --out-link")
    if not link.parent.is_dir():
        raise ForgeError(f"{link.parent} is not a directory", "make it, or choose another place with --out-link")
    return link
