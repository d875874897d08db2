"""Which files of a checkout a build reads. hatch_build.py runs this module alone, so it imports nothing of ours."""

from pathlib import Path

PARTS = (
    *("LICENSE", "pins.toml", "licenses", "locks", "overlay", "patches", "recipe"),
    *("src/triton_apple", "src/triton_core", "src/triton_smoke"),
)
# The kinds of file that packages are made of. Backups, rejects and an editor's swap files are of other kinds.
SUFFIXES = {
    *("", ".c", ".cfg", ".cpp", ".h", ".json", ".metal", ".patch"),
    *(".py", ".test", ".toml", ".txt", ".typed", ".yaml"),
}


def belongs(name: Path) -> bool:
    hidden = any(part.startswith((".", "#")) or part == "__pycache__" for part in name.parts)
    return name.suffix.lower() in SUFFIXES and not hidden and not name.name.endswith("~")


def under(root: Path, part: str) -> dict[str, Path]:
    """The files that belong to a part, by their names below `root`."""
    paths = sorted((root / part).rglob("*")) if (root / part).is_dir() else [root / part]
    names = (path.relative_to(root) for path in paths if path.is_file())
    return {name.as_posix(): root / name for name in names if belongs(name)}
