import argparse
import os
from pathlib import Path
from urllib.parse import urlsplit

from triton_forge import progress
from triton_forge.channel import site
from triton_forge.check import gate
from triton_forge.steps.errors import ForgeError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "builds", nargs="*", type=Path, metavar="BUILD", help="a directory that holds a build's dist/ (default: dist)"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the directory to write, or to add to")
    parser.add_argument(
        "--private", action="store_true", help="allow NVIDIA's restricted files, for a server inside your organisation"
    )
    hosted = parser.add_argument_group("packages on another host", "The site then holds the indexes alone.")
    hosted.add_argument("--assets", type=Path, metavar="DIR", help="put the packages here, to be uploaded")
    hosted.add_argument("--assets-url", metavar="URL", help="where that directory will be served")


def run(args: argparse.Namespace) -> int:
    project, assets = args.project, _assets(args)
    if args.out.resolve().is_relative_to(project.channel) or args.out.resolve() == project.dist:
        raise ForgeError(f"{args.out} belongs to the build, which replaces what is there", "name another directory")
    os.umask(0o022)  # the web server runs as another user
    added = site.publish(
        args.builds or [project.dist],
        args.out,
        project.pins,
        lambda packages: gate.require_sound(packages, project.pins, public=not args.private),
        assets,
        args.private,
    )
    for name in added:
        print(name)
    upload = f"; upload {assets.directory} before it" if assets and added else ""
    progress.say(f"added {len(added)} files. Serve {args.out}: the channel is at URL, the index at URL/simple{upload}")
    return 0


def _assets(args: argparse.Namespace) -> site.Assets | None:
    if args.assets is None and args.assets_url is None:
        return None
    if args.assets is None or args.assets_url is None:
        raise ForgeError("--assets and --assets-url go together", "give both, or neither")
    if args.assets.resolve() == args.out.resolve():
        raise ForgeError(
            "--assets and --out name one directory", "leave out --assets to serve the packages from the site"
        )
    try:
        url = urlsplit(args.assets_url)
        plain = url.scheme in ("http", "https") and url.hostname and not (url.query or url.fragment or url.username)
    except ValueError:
        plain = False
    if not plain:
        raise ForgeError("--assets-url is not a plain web address", "give one such as https://HOST/PATH, with no login")
    return site.Assets(args.assets, url.geturl().rstrip("/"))
