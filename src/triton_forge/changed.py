"""Takes calls as release 0.1.0 spelled them. `moved` runs `restore` when a module is imported by its old path."""

import argparse
import functools
import json
import re
import runpy
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from triton_forge.inputs import pins as pin_files
from triton_forge.inputs.pins import Pins
from triton_forge.inputs.project import Project
from triton_forge.moved import old_keywords
from triton_forge.plan import wheel
from triton_forge.plan.job import Job
from triton_forge.plan.job_builder import JobBuilder
from triton_forge.plan.options import Source
from triton_forge.steps.compile.apple import Mac
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.files import files_under
from triton_forge.steps.finish.parts import SPLIT
from triton_forge.steps.finish.patches import Patch
from triton_forge.steps.reporting import exit_status
from triton_forge.steps.targets import Target

Function = Callable[..., Any]

# By old module: what has a renamed parameter.
RENAMED = {
    "cli.choices": ("as_on_its_own_host", "buildable"),
    "finish.patches": ("series",),
    "nix.flake": ("copy_sources",),
    "package.build": ("run",),
    "package.builder": ("run", "stage_recipe"),
    "package.ccache": ("settings",),
    "package.checkouts": ("plugin", "staged"),
    "package.drafts": ("JobBuilder.__init__",),
    "package.plan": ("downloads", "jobs"),
    "package.seal": ("Sandbox.__init__", "establish"),
    "package.source_plan": ("llvm_job",),
    "verify": ("rebuild",),
}


def _names_sources(inputs: Mapping[str, str] | None) -> bool:
    return inputs is not None and not any(name.startswith("triton-") and name.endswith(".whl") for name in inputs)


def _components(pins: Pins, from_source: bool) -> dict[str, str]:
    """Upstream does not record which pybind11 built its wheels."""
    versions = {"llvm": pins.llvm.commit, **pins.cuda.tools}
    if from_source:
        versions |= {"pybind11": pins.tool("pybind11"), "nlohmann-json": pins.tool("nlohmann_json")}
    return versions


def _taking_pins(old: Function) -> Callable[[Function], Function]:
    """A call that passes `Pins` goes to `old`, which gets today's function first."""

    def wrap(new: Function) -> Function:
        @functools.wraps(new)
        def either(*arguments: Any, **named: Any) -> Any:
            has_pins = any(isinstance(each, Pins) for each in (*arguments, *named.values()))
            return old(new, *arguments, **named) if has_pins else new(*arguments, **named)

        return either

    return wrap


@_taking_pins
def _describe(new: Function, package: str, version: str, target: Target | None, pins: Pins, inputs: Any) -> Any:
    return new(package, version, target, _components(pins, _names_sources(inputs)), inputs)


@_taking_pins
def _request(
    new: Function,
    self: object,
    package: str,
    raw: Path,
    pins: Pins,
    target: Target,
    project: Path,
    toolchain: object,
    skip_patches: tuple[str, ...] = (),
    inputs: Mapping[str, str] | None = None,
) -> None:
    pinned = (pins.forge.build, toolchain, _components(pins, _names_sources(inputs)))
    new(self, package, raw, target, project, *pinned, skip_patches, inputs, macos=_macos(pins))


@_taking_pins
def _settings(new: Function, self: object, target: Target, pins: Pins, *more: Any, **named: Any) -> None:
    mac = Mac(_macos(pins), (pins.metal.sdk.min, pins.metal.sdk.below))
    new(self, target, None if target.is_linux else mac, *more, **named)


def _macos(pins: Pins) -> str:
    """The steps of 0.1.0 met a Mac only in a source build."""
    return pins.metal.native_macos


def _manifest(new: Function) -> Function:
    def write(
        tree: Path, version: str, sizes: Any, tool_versions: Any, directories: Any = None, portable: bool = False
    ) -> None:
        if directories is None:
            directories = {part.name: part.directory(version) for part in SPLIT}
        new(tree, version, sizes, tool_versions, directories, portable)

    return write


def _locked_channel(new: Function) -> Function:
    def locked_channel(job: Job, project: Project, channel: Path | None = None) -> Any:
        if channel:
            return new(job, project, channel)
        new(job, project, own := project.work / "channels" / job.key[:16])
        return own

    return locked_channel


def _outside(patch: Patch, folder: str) -> Patch:
    sections = (replace(patch, diff=each) for each in re.split(r"^(?=diff )", patch.diff, flags=re.MULTILINE))
    kept = (each.diff for each in sections if not all(name.startswith(f"{folder}/") for name in each.files))
    return replace(patch, diff="".join(kept))


def _folder(name: str, source: Path) -> dict[str, Path]:
    return {
        f"{name}/{path.relative_to(source)}": path for path in files_under(source) if "__pycache__" not in path.parts
    }


def _source_jobs(drafts: JobBuilder, source: Source) -> list[Job]:
    compiled = ("triton-llvm", "triton", "triton-dev", "triton-proton")
    return [
        job for job in wheel.jobs(drafts.project, replace(drafts.options, source=source)) if job.package in compiled
    ]


@dataclass(frozen=True)
class Places:
    recipe: Path
    output: Path
    channel: Path


# By old module: what takes other arguments now, and what is gone from today's module.
WRAPPED: dict[str, dict[str, Callable[[Function], Function]]] = {
    "finish.manifest": {"write": _manifest},
    "finish.steps": {"Request.__init__": _request},
    "origin.compilers": {"Settings.__init__": _settings},
    "package.locked_channel": {"locked_channel": _locked_channel},
    "sbom": {"describe": _describe},
}
ADDED: dict[str, dict[str, object]] = {
    "finish.patches": {"Patch.outside": _outside},
    "package.builder": {"Places": Places},
    "package.drafts": {"folder": _folder},
    "package.jobs": {"Job.late": lambda job, step: step(job), "Job.resolved": lambda job: job},
    "package.source_plan": {"jobs": _source_jobs},
}


def restore(old: str, module: ModuleType) -> None:
    """Today's calls go on working in `module`, which is shared with its new path."""

    def holder(dotted: str) -> tuple[object, str]:
        outer, _, name = dotted.rpartition(".")
        return getattr(module, outer) if outer else module, name

    for dotted, wrap in (dict.fromkeys(RENAMED.get(old, ()), old_keywords) | WRAPPED.get(old, {})).items():
        setattr(*holder(dotted), wrap(getattr(*holder(dotted))))
    for dotted, value in ADDED.get(old, {}).items():
        setattr(*holder(dotted), value)


def _table(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ForgeError(f"{path} is not JSON: {error}", "give --pins the content of pins.toml, as JSON") from None


def _step_arguments(step: str, arguments: Sequence[str]) -> list[str]:
    """Spells out `--pins FILE` as the flags that the step `finish` or `origin` takes in its place."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, fromfile_prefix_chars="@")
    parser.add_argument("--pins", type=Path)
    found, rest = parser.parse_known_args(arguments)
    if found.pins is None:
        return rest
    pins = pin_files.parse(_table(found.pins), str(found.pins))
    if step == "origin":
        commit = [f"--commit={pins.llvm.commit}"] if rest[:1] == ["llvm"] else []
        return [*rest, *commit, f"--macos={_macos(pins)}", "--sdk", pins.metal.sdk.min, pins.metal.sdk.below]
    from_source = any(word.startswith("--inputs") for word in rest)
    components = (f"--component={name}={version}" for name, version in _components(pins, from_source).items())
    return [*rest, f"--build-number={pins.forge.build}", f"--macos={_macos(pins)}", *components]


def run_step(step: str, module: str) -> None:
    def run() -> int:
        sys.argv[1:] = _step_arguments(step, sys.argv[1:])
        runpy.run_module(module, run_name="__main__")
        return 0

    raise SystemExit(exit_status(run))
