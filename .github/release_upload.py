"""Takes what `triton-forge publish --assets` wrote to GitHub: the packages first, then the site that names them."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from triton_forge.steps import programs
from triton_forge.steps.reporting import exit_status

FIX = "run the job again; the site names a package only once it has been uploaded"
AUTHOR = ("-c", "user.name=release workflow", "-c", "user.email=")


def gh(*words: str | Path) -> str:
    return programs.run(["gh", *words], FIX)


def upload(tag: str, files: Sequence[Path], *creation_flags: str) -> None:
    listing = json.loads(gh("release", "list", "--json=tagName", "--limit=10000"))
    if tag not in {release["tagName"] for release in listing}:
        gh("release", "create", tag, *creation_flags)
    # An asset of this name is left from an earlier run, which may have been cut short. The bytes are the same.
    gh("release", "upload", tag, "--clobber", *files)


def push(site: Path, tag: str) -> None:
    def git(*words: str) -> str:
        return programs.run(["git", *AUTHOR, *words], FIX, cwd=site)

    git("add", "--all", "--", ".", ":!.lock")
    if git("diff", "--cached", "--name-only"):
        git("commit", f"--message=Release {tag}")
    git("push")
    gh("api", "--method=POST", "repos/{owner}/{repo}/pages/builds")  # a push with a workflow's token starts none


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path, help="a checkout of the branch that GitHub Pages serves")
    parser.add_argument("assets", type=Path, help="each directory here goes to the release of its name")
    parser.add_argument("tag")
    args = parser.parse_args()
    for directory in sorted(args.assets.glob("[!.]*")):
        upload(directory.name, sorted(directory.glob("[!.]*")), "--latest=false", "--notes=Packages, for installers.")
    push(args.site, args.tag)
    upload(args.tag, [args.site / "SHA256SUMS"], "--verify-tag", "--generate-notes")
    return 0


if __name__ == "__main__":
    raise SystemExit(exit_status(main))
