"""python -m triton_forge.steps.finish: what recipes and the Nix derivation call."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

from triton_forge.steps.files import files_under
from triton_forge.steps.finish import metadata, native, steps, wheel
from triton_forge.steps.finish.request import Request
from triton_forge.steps.reporting import exit_status
from triton_forge.steps.targets import target_named

# It names no prefix, so that the package is the same wherever it was built. The shell runs the second line, which
# starts the Python beside this file on this file. To Python that line is a string.
LAUNCHER = """#!/bin/sh
''':'; here=$0; [ -L "$here" ] && here=$(readlink -f "$here"); exec "${{here%/*}}/python" "$here" "$@" #'''
import sys

import {module}

if __name__ == "__main__":
    sys.exit({module}.{function}())
"""


def component(text: str) -> tuple[str, str]:
    name, version = text.split("=", 1)
    return name, version


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m triton_forge.steps.finish", description=steps.__doc__, fromfile_prefix_chars="@"
    )
    parser.add_argument("package", help="triton, a package split from it, or one of pure Python")
    parser.add_argument("raw", type=Path, help="the raw wheel")
    parser.add_argument("--target", required=True)
    parser.add_argument("--project", type=Path, required=True, help="the directory of overlay/, patches/ and licenses/")
    parser.add_argument("--build-number", type=int, required=True, help="the N of +forge.N")
    parser.add_argument("--component", type=component, action="append", default=[], metavar="NAME=VERSION")
    parser.add_argument("--public", action="store_true", help="leave out what NVIDIA does not let us pass on")
    parser.add_argument("--macos", help="the oldest macOS that binaries must run on")
    parser.add_argument("--requires-triton", metavar="SPECIFIER", help="replaces what a pure wheel asks of Triton")
    parser.add_argument("--tools-version", help="the Triton that NVIDIA's files come from, if not the raw wheel")
    parser.add_argument("--apple-version", help="of triton-apple, which Triton then requires on a Mac")
    parser.add_argument("--wheels", type=Path, required=True, help="where the finished wheel goes")
    parser.add_argument("--level", type=int, default=1, help="its deflate level, 0 to 9")
    parser.add_argument("--install", type=Path, metavar="SITE_PACKAGES", help="also put its files here")
    parser.add_argument("--scripts", type=Path, metavar="BIN", help="and its commands here, beside python")
    parser.add_argument("--skip-patch", action="append", default=[])
    parser.add_argument("--inputs", type=Path, help="JSON: the sha256 of each source that the raw wheel came from")
    parser.add_argument("--tool-prefix", default="", help="stands before cc, strip, otool and install_name_tool")
    parser.add_argument("--python-include", type=Path)
    parser.add_argument("--interpreter", help="the ELF loader for programs")
    parser.add_argument("--library-dir", action="append", default=[], help="a search path for every binary")
    return parser.parse_args()


def _install(tree: Path, site: Path) -> None:
    for path in files_under(tree):
        destination = site / path.relative_to(tree)
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, destination)
        destination.chmod(0o755 if destination.stat().st_mode & 0o100 else 0o644)


def _write_launchers(info: Path, folder: Path) -> None:
    groups = wheel.entry_points(info / "entry_points.txt")
    for name, entry in groups.items("console_scripts") if groups.has_section("console_scripts") else ():
        module, _, function = entry.partition(":")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(LAUNCHER.format(module=module, function=function))
        (folder / name).chmod(0o755)


def main() -> int:
    args = _arguments()
    request = Request(
        package=args.package,
        raw=args.raw,
        target=target_named(args.target),
        project=args.project,
        build_number=args.build_number,
        components=dict(args.component),
        toolchain=native.Toolchain(args.tool_prefix, args.python_include, args.interpreter, tuple(args.library_dir)),
        skip_patches=tuple(args.skip_patch),
        inputs=json.loads(args.inputs.read_bytes()) if args.inputs else None,
        public=args.public,
        macos=args.macos,
        requires_triton=args.requires_triton,
        tools_version=args.tools_version,
        apple_version=args.apple_version,
    )
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder)
        identity = steps.finish(request, tree)
        wheel.pack(tree, identity, args.wheels, args.level)
        if args.scripts:
            _write_launchers(tree / identity.dist_info, args.scripts)
        if args.install and args.public:
            metadata.forget_nvidias_wheels(identity, tree / identity.dist_info)
            wheel.write_record(tree, identity)
        if args.install:
            _install(tree, args.install)
    return 0


if __name__ == "__main__":
    raise SystemExit(exit_status(main))
