"""The build steps as they were called when each took the whole pins, and not only the values that it reads."""

import argparse
import json
import runpy
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from triton_forge.inputs import pins as pin_files
from triton_forge.inputs.pins import Pins
from triton_forge.steps import sbom
from triton_forge.steps.compile import compilers
from triton_forge.steps.compile.apple import Mac
from triton_forge.steps.compile.resources import Jobs
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.finish import manifest, request
from triton_forge.steps.finish.native import Toolchain
from triton_forge.steps.finish.parts import SPLIT
from triton_forge.steps.reporting import exit_status
from triton_forge.steps.targets import Target

Function = Callable[..., Any]

PROFILER = "triton/profiler"
SCRIPTS_OWNER = "triton"  # the package that installs Proton's commands


def _names_sources(inputs: Mapping[str, str] | None) -> bool:
    return inputs is not None and not any(name.startswith("triton-") and name.endswith(".whl") for name in inputs)


def _components(pins: Pins, from_source: bool) -> dict[str, str]:
    """Upstream does not record which pybind11 built its wheels."""
    versions = {"llvm": pins.llvm.commit, **pins.cuda.tools}
    if from_source:
        versions |= {"pybind11": pins.tool("pybind11"), "nlohmann-json": pins.tool("nlohmann_json")}
    return versions


def _macos(pins: Pins) -> str:
    """These steps met a Mac only in a source build."""
    return pins.metal.native_macos


def describe(package: str, version: str, target: Target | None, pins: Pins, inputs: Mapping[str, str]) -> Any:
    return sbom.describe(package, version, target, _components(pins, _names_sources(inputs)), inputs)


class Request(request.Request):
    pins: Pins

    def __init__(
        self,
        package: str,
        raw: Path,
        pins: Pins,
        target: Target,
        project: Path,
        toolchain: Toolchain,
        skip_patches: tuple[str, ...] = (),
        inputs: Mapping[str, str] | None = None,
    ) -> None:
        components, build = _components(pins, _names_sources(inputs)), pins.forge.build
        super().__init__(
            package, raw, target, project, build, toolchain, components, skip_patches, inputs, macos=_macos(pins)
        )
        object.__setattr__(self, "pins", pins)


class Settings(compilers.Settings):
    pins: Pins

    def __init__(
        self, target: Target, pins: Pins, jobs: Jobs, work: Path, prefix: Path | None = None, quick: bool = False
    ) -> None:
        mac = Mac(_macos(pins), (pins.metal.sdk.min, pins.metal.sdk.below))
        super().__init__(target, None if target.is_linux else mac, jobs, work, prefix, quick)
        object.__setattr__(self, "pins", pins)


def write_manifest(tree: Path, version: str, sizes: Mapping[str, int], tool_versions: Mapping[str, str]) -> None:
    directories = {part.name: part.directory(version) for part in SPLIT}
    manifest.write(tree, version, sizes, tool_versions, directories, False)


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
