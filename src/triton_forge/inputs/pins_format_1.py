"""Upgrades pins of format 1, which had one release of Triton, to format 2, which has a table for each line."""

from collections.abc import Callable, Mapping
from typing import Any

from triton_forge.inputs import tables
from triton_forge.inputs.versions import line_of, own_tag
from triton_forge.steps.errors import ForgeError


def upgraded(table: Mapping[str, Any], origin: str) -> Any:
    copy = tables.in_lower_case(table, origin)
    try:
        upgrade(copy)
    except KeyError as error:
        problem = f"a key {error.args[0]} is missing"
    except (AttributeError, TypeError, ValueError):
        problem = "a value is of the wrong kind"
    else:
        return copy
    raise ForgeError(f"{origin} has format 1, and {problem}", "restore the file from version control")


def upgrade(file: Any, inline: Callable[[Any], Any] = dict) -> None:
    """In place, so that a document of tomlkit's keeps its comments. `inline` makes a table that stands on one line."""
    triton, llvm, pytorch = file["triton"], file["llvm"], file["pytorch"]
    source, llvm_source = dict(triton.pop("source")), dict(llvm.pop("source"))
    triton["archive"], llvm["archive"] = source.pop("url"), llvm_source.pop("url")
    line = {
        "version": triton.pop("version"),
        "pythons": file["forge"].pop("pythons"),
        "bindings": triton.pop("bindings", "pybind11"),
        "apple": triton.pop("apple", True),
        "cuda": inline(file["cuda"].pop("tools")),
        "source": inline(source),
        "llvm": {"commit": llvm.pop("commit"), "source": inline(llvm_source)},
        "wheels": {target: _by_tag(wheels, inline) for target, wheels in triton.pop("wheels").items()},
    }
    triton.update(default=line_of(line["version"]), lines={line_of(line["version"]): line})
    asked = inline(pytorch.pop("triton"))
    pytorch["pairs"] = pytorch.get("pairs") or {line_of(pytorch["version"]): asked}
    file["format"] = 2


def _by_tag(wheels: Any, inline: Callable[[Any], Any]) -> dict[str, Any]:
    stable = wheels.get("stable_abi", {})
    tags = {stable.get(python, own_tag(python)): inline(digest) for python, digest in wheels["python"].items()}
    return {"platform": wheels["tag"], "from": wheels["from"], "tags": tags}
