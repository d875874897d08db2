"""triton-cache: shows, prunes, exports and imports Triton's kernel cache."""

import argparse
import collections
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import triton
from triton._forge.cache import archive, entries, groups, places, usage
from triton._forge.cache.archive import ArchiveError

SIZE_UNITS = {"": 1, "b": 1} | {
    prefix + ending: base**power
    for power, prefix in enumerate("kmgt", start=1)
    for ending, base in (("", 1000), ("b", 1000), ("i", 1024), ("ib", 1024))
}
AGE_UNITS = {
    name: hours * 3600
    for word, hours in (("hour", 1), ("day", 24), ("week", 7 * 24), ("year", 365 * 24))
    for name in (word[0], word, f"{word}s")
}
# A number with no unit is of bytes. One below this was surely meant as something else, and would empty the cache.
LEAST_BARE_SIZE = 10_000
LARGEST_SHOWN = 10


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parse(list(sys.argv[1:] if arguments is None else arguments))
    try:
        with _tidying_up_on(signal.SIGTERM):
            options.act(options)
    except (ArchiveError, OSError, MemoryError) as error:
        print(
            f"triton-cache: error: {str(error) or 'out of memory. Raise the limit, or export less.'}", file=sys.stderr
        )
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


@contextlib.contextmanager
def _tidying_up_on(number: signal.Signals) -> Iterator[None]:
    """Python's own answer to the signal ends the process at once, and would leave drafts behind."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ValueError):  # only the main thread may set a handler
            previous = signal.signal(number, lambda *_: sys.exit(128 + number))
            stack.callback(signal.signal, number, previous)
        yield


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("triton-cache", description="Show, prune, export or import Triton's kernel cache.")
    default = triton.knobs.cache.dir or triton.knobs.cache.get_triton_dir("cache")
    parser.add_argument("--cache", type=Path, metavar="DIR", help=f"default: {default}".replace("%", "%%"))
    parser.set_defaults(act=_info)
    commands = parser.add_subparsers(metavar="ACTION")

    def add(name: str, act: Callable[[argparse.Namespace], None], text: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=text, description=text)
        command.add_argument("--cache", type=Path, default=argparse.SUPPRESS, metavar="DIR", help="the cache to use")
        command.set_defaults(act=act)
        return command

    add("info", _info, "show what the cache holds (the default)")
    prune = add("prune", _prune, "remove the entries that were used longest ago")
    prune.add_argument(
        "--max-size",
        type=_quantity(SIZE_UNITS, "500M or 2GiB"),
        metavar="SIZE",
        help="the size to shrink the cache to, such as 2G",
    )
    prune.add_argument(
        "--older-than",
        type=_quantity(AGE_UNITS, "12h, 30d or 4w"),
        metavar="AGE",
        help="remove entries not used for this long, such as 30d",
    )
    prune.add_argument("--dry-run", action="store_true", help="only count what would be removed")
    export = add("export", _export, "write the cache into one file, or run COMMAND and write what it used")
    export.add_argument("file", type=Path, metavar="FILE")
    export.usage = "%(prog)s [-h] [--cache DIR] FILE [-- COMMAND ...]"
    add("import", _import, "add the entries of an exported file to the cache").add_argument("file", type=Path)

    # argparse's treatment of `--` differs between Python releases.
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:end])
    options.cache = options.cache or Path(entries.located(default))
    options.command = arguments[end + 1 :]
    if end < len(arguments) and not (options.act is _export and options.command):
        parser.error("`--` belongs to export, and a command must follow it")
    if options.act is _prune and options.max_size is None and options.older_than is None:
        prune.error("give --max-size, --older-than or both")
    return options


def _quantity(units: Mapping[str, int], examples: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *([a-z]*)", text.strip().lower())
        if not match or match[2] not in units:
            raise argparse.ArgumentTypeError(f"{text!r} is not of a form such as {examples}")
        if not match[2] and 0 < float(match[1]) < LEAST_BARE_SIZE:
            raise argparse.ArgumentTypeError(f"{text!r} needs a unit, as in {match[1]}M or {match[1]}G")
        return float(match[1]) * units[match[2]]

    return parse


def _info(options: argparse.Namespace) -> None:
    found = usage.survey(str(options.cache)) + usage.unfinished_imports(str(options.cache))
    print(f"{options.cache}: {_summary(found)}")
    by_kernel = collections.defaultdict(list)
    for entry in found:
        by_kernel[entry.name or "(no kernel)"].append(entry)
    for name in sorted(by_kernel, key=lambda name: -_size(by_kernel[name]))[:LARGEST_SHOWN]:
        print(f"{_size(by_kernel[name]) / 1e6:10,.1f} MB {len(by_kernel[name]):6,}  {name}")
    others = {"fallback": places.fallback_caches(str(options.cache)), "read-only": places.read_only_caches()}
    for role, caches in others.items():
        for cache in filter(os.path.isdir, caches):
            print(f"{cache} ({role}): {_summary(usage.survey(cache))}")


def _prune(options: argparse.Namespace) -> None:
    caches = [str(options.cache), *places.fallback_caches(str(options.cache))]
    found = sorted((entry for cache in caches for entry in usage.survey(cache)), key=lambda entry: -entry.used)
    doomed = set(usage.unfinished_imports(str(options.cache)))
    if options.older_than is not None:
        doomed |= {entry for entry in found if entry.used < time.time() - options.older_than}
    if options.max_size is not None:
        doomed |= set(usage.beyond(found, options.max_size))
    removed = list(doomed) if options.dry_run else usage.remove(doomed)
    print(f"{'Would remove' if options.dry_run else 'Removed'} {_summary(removed)}")
    left = [entry.path for entry in doomed.difference(removed) if os.path.exists(entry.path)]
    if stuck := [path for path in left if not (os.access(path, os.W_OK) and os.access(Path(path).parent, os.W_OK))]:
        raise OSError(f"{len(stuck)} entries cannot be removed, such as {stuck.pop()}. Check their owner.")
    if left:
        print(f"Left, as a running program is writing them: {len(left):,}")


def _export(options: argparse.Namespace) -> None:
    file, is_stream = options.file, archive.is_stream(options.file)
    if file.is_dir() or not os.access(file if is_stream else os.path.dirname(os.path.realpath(file)), os.W_OK):
        raise ArchiveError(f"{file} cannot be written. Name a file in a writable directory.")
    wanted = _used_by(options.command, options.cache) if options.command else _held_in(options.cache)
    with usage.not_counting_as_use(os.path.dirname(group) for each in wanted for group in entries.copies(*each)):
        if not (found := list(_intact(wanted))):
            source = "the command used no" if options.command else f"{options.cache} holds no"
            raise ArchiveError(f"{source} intact entry of this Triton's making. Run your program with this Triton.")
        exported = archive.write(file, found, triton.__version__)
    # A stream may be standard output itself.
    report, size = (sys.stderr, "") if is_stream else (sys.stdout, f" ({file.stat().st_size / 1e6:,.1f} MB)")
    print(f"Exported {_counts(exported)} to {file}{size}", file=report)
    if left_out := len(wanted) - len(found):
        print(f"Left out, as damaged or of an unknown format: {left_out:,}", file=report)


def _import(options: argparse.Namespace) -> None:
    imported, version = archive.read(options.file, options.cache)
    print(f"Imported {_counts(imported)} into {options.cache}")
    if version != triton.__version__:
        print(f"They are from Triton {version}, so this Triton, {triton.__version__}, will not use them.")


def _held_in(cache: Path) -> set[tuple[str, str]]:
    caches = [str(cache), *places.fallback_caches(str(cache))]
    return {
        (str(cache / group.parent.name), group.name)
        for directory in caches
        for entry in usage.survey(directory)
        for group in Path(entry.path).glob(f"{groups.PREFIX}*")
    }


def _used_by(command: Sequence[str], cache: Path) -> set[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as directory:
        journal = Path(directory, "journal")
        journal.touch()
        settings = {
            groups.JOURNAL_VARIABLE: str(journal),
            "TRITON_CACHE_AUTOTUNING": "1",
            "TRITON_CACHE_DIR": os.path.abspath(cache),
        }
        if status := subprocess.call(command, env={**os.environ, **settings}):
            raise ArchiveError(f"{command[0]} failed with status {status}, so nothing was exported.")
        return {tuple(json.loads(line)) for line in journal.read_text().splitlines()}


def _intact(wanted: Iterable[tuple[str, str]]) -> Iterator[tuple[str, dict[str, str]]]:
    for entry, name in wanted:
        for group in entries.copies(entry, name):
            with contextlib.suppress(groups.DamagedError):
                yield group, groups.verified(group, entry)
                break


def _counts(members: Iterable[str]) -> str:
    return _tally(usage.classify(os.path.basename(member))[0] for member in members)


def _summary(found: Sequence[usage.Entry]) -> str:
    return f"{_tally(entry.kind for entry in found)}, {_size(found) / 1e6:,.1f} MB"


def _tally(kinds: Iterable[str]) -> str:
    counts = sorted(collections.Counter(kinds).items())
    return ", ".join(f"{count:,} {kind}{'s' * (count > 1)}" for kind, count in counts) or "no entries"


def _size(found: Iterable[usage.Entry]) -> int:
    return sum(entry.size for entry in found)


if __name__ == "__main__":
    sys.exit(main())
