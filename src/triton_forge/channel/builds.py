"""Finds what may be released in the dist/ of one or more builds."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from triton_forge import progress
from triton_forge.channel import receipts, repodata
from triton_forge.channel.receipts import Receipt
from triton_forge.inputs.pins import Pins
from triton_forge.steps import archives, files
from triton_forge.steps.errors import ForgeError

WHEELS = "wheels"
_KEY = re.compile(r"_h[0-9a-f]{8}_")
_REBUILD = "run `triton-forge build` again with the flags that made it, or delete the file"


def gather(builds: Sequence[Path], pins: Pins) -> list[Path]:
    """Conda packages and wheels, each as its build left it. Versions that the pins have left behind stay out."""
    if missing := [build for build in builds if not build.is_dir()]:
        raise ForgeError(f"{missing[0]} is not a directory", "run `triton-forge build` first, or correct the path")
    dists = {
        index.parents[2]
        for build in builds
        for index in build.resolve().glob("**/channel/*/*")
        if not any(part.startswith(".") for part in index.relative_to(build.resolve()).parts)
    }
    found = [path for dist in sorted(dists) for path in _releasable(dist, pins)]
    if not found:
        places = ", ".join(map(str, builds))
        raise ForgeError(f"there is no conda channel in {places}", "name directories that hold a build's dist")
    return found


def place(package: Path) -> str:
    """Its path in a release: below its subdir, or below wheels/."""
    return f"{package.parent.name}/{package.name}"


def identity(place: str) -> str:
    """What an installer goes by when it decides that it has a package already: all but the key in the build string."""
    return _KEY.sub("_", place)


def distinct(packages: Sequence[Path], pins: Pins) -> dict[str, Path]:
    """One for each identity. Every host builds its own copy of what serves all platforms, and those must agree."""
    chosen: dict[str, Path] = {}
    twins = [(path, chosen.setdefault(identity(place(path)), path)) for path in packages]
    require_unchanged(pins, [(path, one) for path, one in twins if path != one and _installs(path) != _installs(one)])
    return chosen


def require_unchanged(pins: Pins, changed: Sequence[tuple[Path, object]]) -> None:
    """An installer that has a version and build number never looks again, so their bytes must not change."""
    if listing := "".join(f"\n    {path} differs from {other}" for path, other in changed):
        raise ForgeError(
            f"two different packages have the same version and build number:{listing}",
            f"raise forge.build in pins.toml to {pins.forge.build + 1}, and build again",
        )


def _installs(package: Path) -> object:
    """What a user gets from a package. Its bytes also depend on its compression and, for conda, on the host's tools."""
    is_wheel = package.suffix == ".whl"
    listing = ".dist-info/RECORD" if is_wheel else "info/paths.json"
    with archives.reading(package):
        hashes = [member.content.read() for member in archives.members(package, lambda name: name.endswith(listing))]
    return hashes if is_wheel else (hashes, repodata.record(package).get("depends"))


def _releasable(dist: Path, pins: Pins) -> Iterator[Path]:
    claims: dict[Path, list[Receipt]] = {}
    for receipt in receipts.read_all(dist).values():
        for name in receipt.files:
            claims.setdefault(dist / name, []).append(receipt)
    for path in [*sorted(dist.glob("channel/[!.]*/*.conda")), *sorted(dist.glob(f"{WHEELS}/*.whl"))]:
        if path.name.startswith("triton-llvm-"):  # for builders alone
            continue
        if _is_abandoned(path, claims.get(path, []), pins):
            progress.say(f"leaving out {path}: pins.toml does not name its version")
        else:
            _check(dist, path, claims.get(path, []))
            yield path


def _is_abandoned(path: Path, claims: Sequence[Receipt], pins: Pins) -> bool:
    if claims:
        return all(receipt.is_abandoned(pins) for receipt in claims)
    name, version, *_ = [*(path.name.split("-") if path.suffix == ".whl" else path.name.rsplit("-", 2)), ""]
    versions = receipts.pinned_versions(name.replace("_", "-"), pins)
    return bool(versions) and version.partition("+")[0] not in versions


def _check(dist: Path, path: Path, claims: Sequence[Receipt]) -> None:
    name = path.relative_to(dist).as_posix()
    if claims and not any(receipt.matches(dist, name) for receipt in claims):
        raise ForgeError(f"{path} has changed since it was built", _REBUILD)
    if any(receipt.verdict.findings for receipt in claims):
        raise ForgeError(
            f"{path} failed its audit, and was kept by --allow-findings", "fix it, and build without that flag"
        )
    if path.suffix == ".conda" and not any(name in receipt.sha256 for receipt in claims):
        index = path.with_name(repodata.NAME)
        recorded = repodata.read(index).get(path.name, {}) if index.is_file() else {}
        if recorded.get("sha256") != files.sha256_of(path):
            raise ForgeError(f"{path} is not the file that {index} names", _REBUILD)
