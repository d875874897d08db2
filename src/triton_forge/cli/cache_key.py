import argparse

from triton_forge.cli import flags
from triton_forge.plan import cache_keys

NAMES = ("store", "llvm", "ccache", "packages")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", choices=NAMES, help="print this key alone (default: NAME=KEY for each)")
    flags.add_build_flags(parser)


def run(args: argparse.Namespace) -> int:
    found = cache_keys.keys(args.project, flags.as_on_its_own_host(flags.read(args)))
    print(found[args.name] if args.name else "\n".join(f"{name}={key}" for name, key in found.items()))
    return 0
