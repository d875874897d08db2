"""One function for each kind of pin. Each edits the document in memory, and returns lines for the report."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomlkit
from packaging.specifiers import SpecifierSet

from triton_forge import progress
from triton_forge.inputs import pins as pins_file
from triton_forge.inputs import pytorch, store, tables, versions
from triton_forge.inputs.bump import findings
from triton_forge.inputs.bump.document import inline, line_of_file, upgrade
from triton_forge.inputs.pins import Download, Pins, Wheel
from triton_forge.inputs.project import BUNDLED, Project
from triton_forge.steps import archives, files, portable
from triton_forge.steps.compile import tree as trees
from triton_forge.steps.errors import ForgeError
from triton_forge.steps.finish.wheel import Identity
from triton_forge.steps.targets import TARGETS

FROM_BYTES = "the bytes"


@dataclass(frozen=True)
class Request:
    name: str
    version: str
    wheels_only: bool = False
    dry_run: bool = False
    default: bool = False  # make this Triton's line the default
    line: str | None = None  # whose LLVM to move


@dataclass(frozen=True)
class Move:
    project: Project
    request: Request
    document: Any  # pins.toml, with its comments
    scratch: Path
    inherited: dict[Path, Path] = field(default_factory=dict)  # directories to make, each with the one to copy

    @property
    def pins(self) -> Pins:
        """As the document stands now, checked as any pins.toml is."""
        return pins_file.parse(self.document.unwrap(), f"bump {self.request.name}")

    @property
    def version(self) -> str:
        """Refuses a malformed one, before anything is downloaded."""
        return tables.decode(versions.Version, self.request.version, f"bump {self.request.name}")

    def keep(self, file: Path) -> tuple[Download, Path]:
        """Into the store, so that the next build need not download it again."""
        kept = store.Store(self.project.store)
        download = kept.add(file)
        return download, kept.path(download)

    def wheel(self, name: str, tag: str, version: str | None = None) -> tuple[Download, Path]:
        version = version or self.request.version
        with progress.step(f"fetching {name} {version} for {tag}"):
            return self.keep(store.retrieve_wheel(name, version, tag, self.scratch))


def bump(project: Project, request: Request) -> list[str]:
    if project.root == BUNDLED and not request.dry_run:
        raise ForgeError("an installed triton-forge cannot change its own pins", "give --project a checkout")
    path = project.root / "pins.toml"
    movers = MOVERS | dict.fromkeys(project.pins.tools, _tool) | dict.fromkeys(project.pins.libraries, _library)
    if request.name not in movers:
        raise ForgeError(f"there is no pin {request.name!r}", f"choose one of {', '.join(movers)}")
    with files.scratch(project.store) as scratch:
        move = Move(project, request, tomlkit.parse(files.read_text(path, tables.MAX_BYTES)), scratch)
        if not _is_lower_case(move.document.unwrap()):
            raise ForgeError(f"{path} has keys in upper case", "write them in lower case, so that they can be edited")
        report = []
        if move.document["format"] == pins_file.ONE_LINE:
            upgrade(move.document, project.pins)
            move = replace(move, request=replace(request, default=True))  # such a file has always built what it names
            report.append(f"moved  pins.toml to format {pins_file.FORMAT}")
        report += movers[request.name](move)
        if request.name in ("triton", "triton-msl", "pytorch"):
            report += findings.pairing_report(move.pins, project.pins)
    if not request.dry_run:
        for directory, original in move.inherited.items():
            with files.replacing(directory) as draft:
                shutil.copytree(original, draft)
        files.write_text(path, tomlkit.dumps(move.document))
    return report


def _is_lower_case(table: Any) -> bool:
    return not isinstance(table, dict) or all(key == key.lower() and _is_lower_case(v) for key, v in table.items())


def _format(move: Move) -> list[str]:
    if move.request.version != str(pins_file.FORMAT):
        raise ForgeError(f"this triton-forge writes format {pins_file.FORMAT} alone", "ask for that one")
    return []


def _triton(move: Move) -> list[str]:
    before, version = move.pins, move.version
    name, lines = versions.line_of(version), move.document["triton"]["lines"]
    patches = move.project.root / "patches/triton"
    report, series = [], name
    if name not in lines:
        older = [each for each in before.lines if versions.release(each) < versions.release(name)]
        previous = older[-1] if older else before.lines[0]
        lines[name] = line_of_file(before.triton.lines[previous]) | {"apple": name in portable.LINES}
        report.append(f"added  the line {name}; `--triton {name}` builds it, and `bump --default` makes it the default")
        if (patches / previous).is_dir() and not (patches / name).exists():
            series, move.inherited[patches / name] = previous, patches / previous
            report.append(f"added  patches/triton/{name}, as a copy of {previous}'s")
    if move.request.default:
        move.document["triton"]["default"] = name
    line = lines[name]
    line["version"] = version
    pins = move.pins.for_line(name)
    # First, since it is small and the likeliest to be out of reach.
    source = _archive(move, line["source"], pins.triton.source.address(version))
    for wheels in line["wheels"].values():
        wheels["tags"].clear()
    sample, tree = (
        _triton_wheel(move, line, next(iter(line["wheels"].values())), pins.forge.python),
        move.scratch / "tree",
    )
    findings.unpack_for_study(sample, tree)
    compiler = findings.read_compiler(sample, tree)
    report += _triton_wheels(move, line, compiler)
    report += [f"moved  {tool} to {new}" for tool, new in compiler.tools.items() if pins.cuda.tools.get(tool) != new]
    line.update(cuda=inline(compiler.tools), bindings=compiler.bindings)
    commit = compiler.llvm_commit or (trees.read(source).llvm_commit if source else None)
    if commit is None:
        raise ForgeError("the wheel does not say which LLVM it holds", "run it without --wheels-only")
    if commit != pins.llvm.commit or (source and pins.llvm.source.sha256 == pins_file.UNPINNED):
        report += _llvm(move, name, commit)
    if source is None:
        report.append("note   `--origin source` refuses this line until a bump without --wheels-only")
    return [
        *report,
        *findings.patch_report(patches, tree, series),
        findings.bindings_report(compiler),
        *findings.ptxas_report(move.pins.for_line(name)),
    ]


def _triton_wheels(move: Move, line: Any, compiler: findings.Compiler) -> list[str]:
    wanted, had = move.pins.all_pythons, list(line["pythons"])
    lacking = {python: reason for python in wanted if (reason := _pin_wheels(move, line, python, compiler.pythons))}
    line["pythons"] = [python for python in wanted if python not in lacking]
    return [f"note   Python {python} is dropped: {lacking[python]}" for python in had if python in lacking]


def _pin_wheels(move: Move, line: Any, python: str, allowed: SpecifierSet) -> str | None:
    """Gives the line a wheel that this Python loads, for every target. Returns why not, if upstream has none."""
    if versions.numbered(python) not in allowed:
        return f"Triton {line['version']} asks for {allowed}"
    for at, wheels in enumerate(line["wheels"].values()):
        if not versions.best_tag(python, list(wheels["tags"])):
            try:
                _triton_wheel(move, line, wheels, python)
            except ForgeError as error:
                # Upstream builds each Python for all targets or for none, so a later gap is a fault of the download.
                if at or "No matching distribution" not in error.problem:
                    raise
                return f"the package index has no wheel of Triton {line['version']} for it"
    return None


def _python(move: Move) -> list[str]:
    python = tables.decode(versions.Python, move.request.version, "bump python")
    report, kept = [], store.Store(move.project.store)
    for pins in move.pins.every_line():
        line = move.document["triton"]["lines"][pins.line]
        sample = pins.triton_wheel(TARGETS[next(iter(pins.triton.wheels))], pins.forge.python)
        if reason := _pin_wheels(move, line, python, findings.pythons_of(kept.get(sample))):
            report.append(f"note   Python {python} is left out of {pins.line}: {reason}")
        else:
            line["pythons"] = list(versions.in_order([*line["pythons"], python]))
            report.append(f"added  Python {python} to the line {pins.line}")
    if python not in move.pins.all_pythons:
        raise ForgeError("\n  ".join([f"no line has a wheel for Python {python}", *report]), "check the version")
    return [*report, "next   `triton-forge lock` solves its environments, and pixi.toml needs one for it"]


def _triton_wheel(move: Move, line: Any, wheels: Any, python: str) -> Path:
    download, path = move.wheel("triton", f"{versions.own_tag(python)}-{wheels['platform']}", line["version"])
    tag, _, platform = Identity.of(path).tag.rpartition("-")
    if wheels["tags"] and platform != wheels["platform"]:
        raise ForgeError(f"{path.name} is not for {wheels['platform']}, as the others are", f"drop Python {python}")
    if not wheels["tags"]:  # or else it would speak for hashes that came from elsewhere
        wheels.update({"platform": platform, "from": FROM_BYTES})
    wheels["tags"][tag] = inline({"sha256": download.sha256, "size": download.size})
    return path


def _archive(move: Move, table: Any, url: str) -> Path | None:
    if move.request.wheels_only:
        table.update({"sha256": pins_file.UNPINNED, "from": "not yet downloaded"})
        return None
    try:
        download, path = move.keep(store.retrieve(Download(url.rpartition("/")[2], "", url=url), move.scratch))
    except ForgeError as error:
        raise ForgeError(error.problem, "check the version and the network, or pass --wheels-only") from None
    table.update({"sha256": download.sha256, "from": FROM_BYTES})
    return path


def _llvm(move: Move, line: str | None = None, commit: str | None = None) -> list[str]:
    line = move.pins.for_line(line or move.request.line or move.pins.line).line
    table = move.document["triton"]["lines"][line]["llvm"]
    table["commit"] = (commit or move.request.version).lower()
    llvm = move.pins.for_line(line).llvm
    _archive(move, table["source"], llvm.source.address(llvm.commit))
    return [f"moved  LLVM to {llvm.commit}"]


def _single_wheel(move: Move, section: str, name: str, pinned: Wheel) -> Path:
    move.document[section]["version"] = move.version
    download, path = move.wheel(name, pinned.tag)
    values = {"tag": Identity.of(path).tag, "sha256": download.sha256, "size": download.size, "from": FROM_BYTES}
    move.document[section]["wheel"].update(values)
    return path


def _triton_msl(move: Move) -> list[str]:
    archives.unpack(_single_wheel(move, "triton-msl", "triton_msl", move.pins.triton_msl.wheel), move.scratch / "tree")
    return findings.patch_report(move.project.root / "patches/triton-msl", move.scratch / "tree")


def _pytorch(move: Move) -> list[str]:
    before = move.pins.pytorch
    torch = _single_wheel(move, "pytorch", "torch", before.wheel)
    pytorch.require_metal_loader(torch)
    table, version = move.document["pytorch"], move.request.version
    known = pins_file.asked_by(version, before.pairs)
    asked = findings.triton_asked_by(torch) or known
    if asked is None:
        raise ForgeError(f"{torch.name} does not say which Triton it asks for", "add its row to pytorch.pairs first")
    if asked != known:
        table["pairs"][version if known else versions.line_of(version)] = inline(tables.encode(asked))
    report = ["ok     its macOS build loads Metal libraries"]
    if version not in before.accepts:  # only ever wider, since the older lines' users have the older releases
        table["accepts"]["min"] = min(version, before.accepts.min, key=versions.release)
        table["accepts"]["below"] = max(versions.next_line(version), before.accepts.below, key=versions.release)
        report.append(f"moved  pytorch.accepts to {move.pins.pytorch.accepts}")
    return report


def _library(move: Move) -> list[str]:
    table = move.document["libraries"][move.request.name]
    table["version"] = move.request.version
    download, _ = move.wheel(move.request.name, move.pins.libraries[move.request.name].tag)
    table.update({"sha256": download.sha256, "size": download.size, "from": FROM_BYTES})
    return []


def _tool(move: Move) -> list[str]:
    move.document["tools"][move.request.name] = move.version
    return ["next   `triton-forge lock` solves the environments that use it"]


MOVERS: dict[str, Callable[[Move], list[str]]] = {
    "triton": _triton,
    "python": _python,
    "llvm": _llvm,
    "triton-msl": _triton_msl,
    "pytorch": _pytorch,
    "format": _format,
}
