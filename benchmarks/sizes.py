"""How much a user downloads and stores for a Triton, Python aside."""

import importlib.metadata
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def conda_packages(prefix: Path, python_alone: Path) -> dict[str, Any]:
    """The records of the packages in `prefix` that Python would not have brought by itself."""
    records, pythons = (
        {record["name"]: record for record in map(json.loads, map(Path.read_bytes, folder.glob("conda-meta/*.json")))}
        for folder in (prefix, python_alone)
    )
    return {name: record for name, record in records.items() if name not in pythons}


def download(records: Mapping[str, Any], instead: Mapping[str, Path]) -> float:
    """Megabytes. `instead` has files that stand for some of the packages."""
    sizes = (instead[name].stat().st_size if name in instead else record["size"] for name, record in records.items())
    return float(sum(sizes)) / 1e6


def installed(prefix: Path, records: Mapping[str, Any]) -> float:
    return sum((prefix / name).lstat().st_size for record in records.values() for name in record["files"]) / 1e6


def installed_by_pip(site: Path) -> float:
    (triton,) = importlib.metadata.distributions(name="triton", path=[str(site)])
    return sum((site / file).stat().st_size for file in triton.files or ()) / 1e6
