import argparse

from triton_forge.run import prune


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--all", action="store_true", help="also delete pinned downloads, ccache and our Nix store")
    parser.add_argument("--dry-run", action="store_true", help="only list what would be deleted")


def run(args: argparse.Namespace) -> int:
    sizes = prune.prune(args.project, everything=args.all, dry_run=args.dry_run)
    for path, size in sizes.items():
        print(f"{size / 1e6:>9,.1f} MB  {path}")
    print(f"{sum(sizes.values()) / 1e6:,.0f} MB {'would be' if args.dry_run else 'were'} deleted")
    return 0
