"""What a move would break. Each function gives lines for the report, in which BREAKS means a failing build."""

import email
import mmap
import re
from dataclasses import dataclass
from email.message import Message
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from triton_forge.inputs.pins import Pins
from triton_forge.inputs.versions import Range, next_line, release
from triton_forge.steps import archives
from triton_forge.steps.files import files_under
from triton_forge.steps.finish import patches
from triton_forge.steps.finish.parts import NVIDIA
from triton_forge.steps.finish.steps import tool_version

LIBRARY = "triton/_C/libtriton.so"


@dataclass(frozen=True)
class Compiler:
    """What a Triton wheel shows of how it was built."""

    pythons: SpecifierSet
    tools: dict[str, str]
    llvm_commit: str | None
    bindings: str


def unpack_for_study(raw: Path, tree: Path) -> None:
    archives.unpack(raw, tree, lambda name: not name.startswith(f"{NVIDIA}/lib/cupti"))


def _metadata(package: Path) -> Message:
    with archives.reading(package):
        found = archives.members(package, lambda name: name.endswith(".dist-info/METADATA"))
        return email.message_from_bytes(b"".join(member.content.read() for member in found))


def pythons_of(raw: Path) -> SpecifierSet:
    return SpecifierSet(_metadata(raw).get("Requires-Python", ""))


def read_compiler(raw: Path, tree: Path) -> Compiler:
    with (tree / LIBRARY).open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as library:
        commit = re.search(rb"LLVM version [\w.]+ \(([0-9a-f]{40})\)", library)
        llvm_commit = commit[1].decode() if commit else None
        bindings = "pybind11" if library.find(b"__pybind11_internals") >= 0 else "unknown"
        if bindings != "pybind11" and library.find(b"nanobind") >= 0:
            bindings = "nanobind"
    tools = {tool.name: version for tool in files_under(tree / NVIDIA / "bin") if (version := tool_version(tool))}
    return Compiler(pythons_of(raw), tools, llvm_commit, bindings)


def patch_report(folder: Path, tree: Path, line: str | None = None) -> list[str]:
    series = patches.series(folder, (), line)
    problems = {reject.patch.name: reject.problem for reject in patches.rejects(series, tree)}
    return [f"BREAKS {problems[p.name]}" if p.name in problems else f"ok     patch {p.name} applies" for p in series]


def pairing_report(pins: Pins, before: Pins | None = None) -> list[str]:
    paired = {each.line for each in (before or pins).every_line() if each.cuda_pytorch}
    report = []
    for each in pins.every_line():
        if each.cuda_pytorch:
            report.append(f"ok     PyTorch {each.cuda_pytorch} takes Triton {each.triton.version}")
        else:
            level = "BREAKS" if each.line in paired else "note  "
            report.append(f"{level} PyTorch: no row of pytorch.pairs takes Triton {each.triton.version}")
    msl = pins.triton_msl
    level = "ok    " if any(each.triton.version in msl.triton for each in pins.every_line()) else "BREAKS"
    return [*report, f"{level} triton-msl {msl.version} takes Triton {msl.triton}"]


def ptxas_report(pins: Pins) -> list[str]:
    majors = {version.partition(".")[0] for tool, version in pins.cuda.tools.items() if tool.startswith("ptxas")}
    lacking = sorted(majors.difference(pins.cuda.packages))
    return [f"note   `--public` needs NVIDIA's package of ptxas {major} under cuda.packages" for major in lacking]


def bindings_report(compiler: Compiler) -> str:
    if compiler.bindings == "pybind11":
        return "ok     it builds with pybind11"
    return f"note   its bindings are {compiler.bindings}, and `--origin source` has pybind11 alone"


def triton_asked_by(torch: Path) -> Range | None:
    """PyTorch pins one release of Triton, or one line from some release on."""
    for requirement in map(Requirement, _metadata(torch).get_all("Requires-Dist", [])):
        for specifier in requirement.specifier if requirement.name == "triton" else ():
            if specifier.operator in ("==", "~="):
                major, minor, patch, *_ = release(specifier.version)
                below = f"{major}.{minor}.{patch + 1}" if specifier.operator == "==" else next_line(specifier.version)
                return Range(f"{major}.{minor}.{patch}", below)
    return None
