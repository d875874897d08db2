"""A directory that any web server can host: a conda channel at its top, and a Python index in simple/.

A release only ever adds to it. Its manifest names every file released so far, and the indexes are written from that.
"""

import fnmatch
import json
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from triton_forge import progress
from triton_forge.channel import builds, coherence, release, repodata, simple
from triton_forge.channel.builds import WHEELS, identity, place
from triton_forge.channel.repodata import Record
from triton_forge.check.audit import audit
from triton_forge.inputs.pins import Pins
from triton_forge.steps import files
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.finish.parts import SPLIT
from triton_forge.steps.targets import TARGETS

MANIFEST = "released.json"
FORMAT = 1
# An installer fails on a channel that lacks noarch, and some warn when it lacks their own platform.
SUBDIRS = ("noarch", *TARGETS)

_PLACE = re.compile(r"[\w-]+/\w[\w.+!-]*")
_BUILD_NUMBER = re.compile(r".*_(\d+)\.conda|.*forge\.(\d+)-.*\.whl")
# It is there to test the Mac's files. An index would offer it to those for whom no native wheel was built.
_PORTABLE_ON_LINUX = re.compile(r"triton-[^-]+-(cp\d+|py3)-none-.*linux.*\.whl")
_RESTORE = "restore it from the server or from a backup: installers and lock files hold its hash"


@dataclass(frozen=True)
class Assets:
    """Another host for the packages, such as GitHub's releases. The site then holds the indexes alone."""

    directory: Path  # gets the builds' packages, for you to upload
    url: str  # where that directory's subdirectories will be served


def publish(
    sources: Sequence[Path],
    out: Path,
    pins: Pins,
    check: release.Check,
    assets: Assets | None,
    private: bool | None = None,
) -> list[str]:
    """Returns what it wrote, which is nothing until every package has been accepted.

    A `private` site may hold NVIDIA's restricted files. With None, the site stays what it was.
    """
    offered = _current(builds.gather(sources, pins), pins)
    with (
        files.naming_a_full_disk(out, "--out"),
        files.locked(out / ".lock", lambda: progress.say(f"waiting for another release into {out}")),
    ):
        listed, was_private = _read_manifest(out / MANIFEST, assets)
        private = _privacy(out, was_private, private)
        released = listed | _unlisted(out, listed, pins, assets)
        if private is False:
            _require_public(out, [name for name in released if name not in listed or was_private is None], pins)
        new = _new(offered, released, pins)
        check(list(new.values()))
        records = released | {name: _record(path, pins) for name, path in new.items()}
        coherence.check(records, new)
        new |= _to_hand_over(assets.directory, released, offered) if assets else _to_restore(out, released, offered)
        with files.naming_a_full_disk(*((assets.directory, "--assets") if assets else (out, "--out"))):
            for name, path in new.items():
                _copy(path, (assets.directory if assets else out) / name, records[name]["sha256"])
        # In this order, a run that is killed leaves no index that names a file which is not there.
        manifest = {"format": FORMAT, "assets": assets and assets.url, "private": private, "files": records}
        files.write_text(out / MANIFEST, json.dumps(manifest, indent=1, sort_keys=True) + "\n")
        for name, text in _indexes(records, assets).items():
            files.write_text(out / name, text)
    return sorted(new)


def _privacy(out: Path, recorded: bool | None, asked: bool | None) -> bool | None:
    if None not in (recorded, asked) and recorded != asked:
        kind, fix = ("private", "add --private") if recorded else ("public", "leave out --private")
        raise ForgeError(f"{out} is a {kind} site", f"{fix}, or start another site")
    return recorded if asked is None else asked


def _require_public(out: Path, unchecked: Sequence[str], pins: Pins) -> None:
    """Looks for restricted files among those that no public `publish` has audited."""
    here = [out / name for name in unchecked if (out / name).is_file()]
    found = [str(finding) for finding in audit(here, pins, public=True) if finding.rule in ("restricted", "archive")]
    # A package on another host cannot be opened, but its build string says whether it is the public variant.
    elsewhere = [name for name in unchecked if out / name not in here and "_public_" not in name]
    for part in SPLIT:
        found += fnmatch.filter(elsewhere, f"*/{part.name}-*_forge_*.conda") if part.restricted else []
    if listing := "".join(f"\n    {line}" for line in found):
        fix = "take them out of the site; or, if it is inside your organisation, publish with --private"
        raise ForgeError(f"{out} has files that may not be made public:{listing}", fix)


def _current(found: Sequence[Path], pins: Pins) -> list[Path]:
    current = []
    for path in found:
        number = _BUILD_NUMBER.fullmatch(path.name)
        if not number or int(number[1] or number[2]) != pins.forge.build:
            progress.say(f"leaving out {path}: it is not of build {pins.forge.build}, which pins.toml names")
        elif _PORTABLE_ON_LINUX.fullmatch(path.name):
            progress.say(f"leaving out {path}: on Linux, pip is to get the native core")
        else:
            current.append(path)
    if not current:
        raise ForgeError(
            f"there is no package of build {pins.forge.build} to publish", "run `triton-forge build` first"
        )
    return current


def _record(package: Path, pins: Pins) -> Record:
    return simple.record(package, pins.forge.date) if package.suffix == ".whl" else repodata.record(package)


def _unlisted(out: Path, listed: Mapping[str, Record], pins: Pins, assets: Assets | None) -> dict[str, Record]:
    """What is served besides the manifest's files: a channel made by other means, or a killed run's files."""
    conda = [path for subdir in out.glob("[!.]*/") for path in repodata.packages_in(subdir)]
    unlisted = [path for path in [*conda, *out.glob(f"{WHEELS}/*.whl")] if place(path) not in listed]
    if unlisted and assets:
        raise ForgeError(f"{unlisted[0]} is served from {out} itself", "leave out --assets, or start another site")
    records = {place(path): _record(path, pins) for path in unlisted}
    if not (out / MANIFEST).exists():
        for index in out.glob(f"*/{repodata.NAME}"):
            for name, entry in repodata.read(index).items():
                if records.get(f"{index.parent.name}/{name}", {}).get("sha256") != entry.get("sha256", ""):
                    raise ForgeError(f"{index} names a {name} that is not there", f"restore that file, or {MANIFEST}")
    return records


def _read_manifest(path: Path, assets: Assets | None) -> tuple[dict[str, Record], bool | None]:
    """Its files, and whether the site is private. Release 0.1.0 did not record that."""
    if not path.exists():
        return {}, None
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format"] != FORMAT:
            raise ForgeError(f"{path} is in format {manifest['format']}", "publish with a newer triton-forge")
        records, url = manifest["files"], manifest["assets"]
        if not all(_PLACE.fullmatch(name) and entry["sha256"] and entry["name"] for name, entry in records.items()):
            raise ValueError(path)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ForgeError(f"{path} is damaged", "restore it from the server or from a backup") from None
    if bool(url) != bool(assets):
        fix = f"add --assets DIR --assets-url {url}" if url else "leave out --assets, or start another site"
        raise ForgeError(f"the packages of {path.parent} are served from {url or 'the site itself'}", fix)
    return dict(records), manifest.get("private")


def _new(offered: Sequence[Path], released: Mapping[str, Record], pins: Pins) -> dict[str, Path]:
    names = {identity(name): name for name in released}
    # Of two builds that agree, the one that has been released already goes first.
    chosen = builds.distinct(sorted(offered, key=lambda path: place(path) not in released), pins)
    again = {path: names[key] for key, path in chosen.items() if key in names}
    changed = [path for path, name in again.items() if files.sha256_of(path) != released[name]["sha256"]]
    builds.require_unchanged(pins, [(path, f"the released {again[path]}") for path in changed])
    return {place(path): path for path in chosen.values() if path not in again}


def _to_hand_over(assets: Path, released: Mapping[str, Record], offered: Sequence[Path]) -> dict[str, Path]:
    """Nothing says that the last run's packages were uploaded, so those at hand are given again."""
    return {place(path): path for path in offered if place(path) in released and not (assets / place(path)).exists()}


def _to_restore(out: Path, released: Mapping[str, Record], offered: Sequence[Path]) -> dict[str, Path]:
    at_hand, restored = {place(path): path for path in offered}, {}
    for name, entry in released.items():
        if not (out / name).is_file() or files.sha256_of(out / name) != entry["sha256"]:
            if name not in at_hand:
                raise ForgeError(f"{out / name} is missing, or has changed since it was released", _RESTORE)
            progress.say(f"{out / name} is missing, or has changed since it was released; putting it back")
            restored[name] = at_hand[name]
    return restored


def _copy(source: Path, destination: Path, sha256: str) -> None:
    """Never a link, through which a change to dist/ would reach the release."""
    with files.replacing(destination) as draft:
        shutil.copyfile(source, draft)
        if files.sha256_of(draft) != sha256:
            raise ForgeError(f"{source} changed while it was being published", "wait for the build, and publish again")


def _indexes(records: Mapping[str, Record], assets: Assets | None) -> dict[str, str]:
    by_directory: dict[str, dict[str, Record]] = {directory: {} for directory in (*SUBDIRS, WHEELS)}
    for name, entry in records.items():
        directory, _, file = name.partition("/")
        by_directory.setdefault(directory, {})[file] = entry
    pages = simple.pages(by_directory.pop(WHEELS), f"{assets.url if assets else '../..'}/{WHEELS}/")
    return {
        **{
            f"{subdir}/{repodata.NAME}": repodata.text(subdir, entries, f"{assets.url}/{subdir}/" if assets else None)
            for subdir, entries in by_directory.items()
        },
        **{f"simple/{name}": text for name, text in pages.items()},
        release.SUMS: release.sums({name: entry["sha256"] for name, entry in records.items()}),
        ".nojekyll": "",  # GitHub Pages then serves the files as they are
    }
