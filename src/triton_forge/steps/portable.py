"""The portable origin: upstream's Python files and our Python core in, one raw wheel with no binary out."""

import argparse
import hashlib
import shutil
import tempfile
from pathlib import Path

from triton_forge.steps import archives
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.files import files_under, sha256_of
from triton_forge.steps.finish import wheel as wheels
from triton_forge.steps.finish.wheel import Identity
from triton_forge.steps.reporting import exit_status

# The core mirrors a private interface, so it serves only the lines on which it was compared with the native one.
LINES = ("3.8", "3.9")
CORE = "triton/_C/libtriton"
# Upstream's cache key hashes the file of this name. Python imports the package beside it, and never opens it.
DIGEST_FILE = f"{CORE}.so"
NATIVE_BACKENDS = ("triton/backends/nvidia/", "triton/backends/amd/")
LIBPROTON = """from .libtriton import NeedsNativeCore

raise NeedsNativeCore("Proton")
"""


def build(wheel: Path, core: Path, tag: str, out: Path) -> Path:
    """Writes the raw wheel with this python-abi-platform tag into the directory `out`."""
    with tempfile.TemporaryDirectory() as directory:
        tree = Path(directory)
        return wheels.pack(tree, lay_out(wheel, core, tree, tag), out, level=1)


def lay_out(wheel: Path, core: Path, tree: Path, tag: str = "py3-none-any") -> Identity:
    """Fills `tree` with a portable Triton as it stands in site-packages."""
    upstream = Identity.of(wheel)
    if upstream.name != "triton" or ".".join(upstream.version.split(".")[:2]) not in LINES:
        raise ForgeError(
            f"the portable core supports Triton {' and '.join(LINES)}, and {wheel.name} is neither",
            "choose one of those with --triton, or build with --origin source",
        )
    if not (core / "__init__.py").is_file():
        raise ForgeError(f"{core} does not hold the portable core", "give the project's src/triton_core")
    identity = Identity(upstream.name, upstream.version, tag)
    archives.unpack(wheel, tree, lambda name: _is_front_end(name) or name.startswith(f"{upstream.dist_info}/"))
    _install_core(core, tree)
    info = tree / identity.dist_info
    for name in ("entry_points.txt", "RECORD"):  # the entry points are Proton's and the native backends'
        (info / name).unlink(missing_ok=True)
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: triton-forge\nRoot-Is-Purelib: false\nTag: {tag}\n")
    return identity


def _is_front_end(name: str) -> bool:
    return name.endswith(".py") and not name.startswith(NATIVE_BACKENDS)


def _install_core(core: Path, tree: Path) -> None:
    digest = hashlib.sha256()
    for source in files_under(core):
        if source.suffix == ".py":
            name = source.relative_to(core)
            (tree / CORE / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, tree / CORE / name)
            digest.update(f"{sha256_of(source)} {name.as_posix()}\n".encode())
    (tree / DIGEST_FILE).write_text(f"Not a library: the portable core is in libtriton/. sha256 {digest.hexdigest()}\n")
    (tree / "triton/_C/libproton.py").write_text(LIBPROTON)


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m triton_forge.steps.portable", description=__doc__, fromfile_prefix_chars="@"
    )
    parser.add_argument("wheel", type=Path, help="upstream's wheel, for any platform and Python")
    parser.add_argument("--core", type=Path, required=True, help="the project's src/triton_core")
    parser.add_argument("--python", help="tie the wheel to this Python, such as 3.12, so that it can hold bytecode")
    parser.add_argument("--platform", required=True, help="its platform tag, such as macosx_14_0_arm64")
    parser.add_argument("--out", type=Path, required=True, help="the directory for the raw wheel")
    args = parser.parse_args()
    python = f"cp{args.python.replace('.', '').removesuffix('t')}" if args.python else "py3"
    build(args.wheel, args.core, f"{python}-none-{args.platform}", args.out)
    return 0


if __name__ == "__main__":
    raise SystemExit(exit_status(main))
