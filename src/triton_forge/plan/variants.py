"""The variables of the recipes: what they know of the pins and of the flags."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from triton_forge.inputs import tables
from triton_forge.inputs.pins import Download, Pins
from triton_forge.inputs.versions import numbered
from triton_forge.plan.job import Job, Value
from triton_forge.plan.options import Options
from triton_forge.steps import sbom
from triton_forge.steps.finish.parts import CORE, SPLIT, parts_of
from triton_forge.steps.targets import TARGETS, Target

Row = Mapping[str, Value]

NOARCH = ("triton-apple", "triton-msl", "triton-smoke")
HEADER = "# Made from pins.toml by `triton-forge render`. Edit the pins, not this file.\n"
_EXPRESSION = re.compile(r"\$\{\{.*?\}\}|\b(?:if|skip): [^#\n]*")


def packages(pins: Pins, options: Options) -> list[str]:
    """What a build makes when no package is named."""
    native, linux = options.core == "native", options.target.is_linux
    parts = [part.name for part in parts_of(pins.line).values()]
    names = parts if native and linux else [CORE.name, *["triton-dev"] * native]
    names = [*["triton-llvm"] * bool(options.source), *names, "triton-apple", "triton-smoke"]
    if pins.triton.apple:
        has_msl = native and pins.triton.version in pins.triton_msl.triton
        names += [*["triton-msl"] * has_msl, "triton-mps"]
    return names + ["triton-cuda"] * bool(native and linux and pins.cuda_pytorch)


def shared_wheel(pins: Pins, options: Options) -> Download:
    """The one wheel that gives what is the same for every Python or, to the portable core, for every target too."""
    return pins.triton_wheel(TARGETS["linux-64"] if options.core == "portable" else options.target, pins.forge.python)


def wheel(pins: Pins, options: Options, python: str) -> Download | None:
    if options.core == "portable":
        return shared_wheel(pins, options)
    return pins.triton_wheel(options.target, python) if options.target.is_linux else None


def components(pins: Pins, options: Options) -> dict[str, str]:
    """The versions of what is inside Triton's binaries, as far as a pin fixes them."""
    versions = {"llvm": pins.llvm.commit, **(pins.cuda.tools if options.target.is_linux else {})}
    if options.source:
        versions |= {"pybind11": pins.tool("pybind11"), "nlohmann-json": pins.tool("nlohmann_json")}
    return versions if options.core == "native" else {}


def macos(pins: Pins, options: Options) -> str:
    return pins.metal.native_macos if options.source else pins.metal.macos.min


def row(root: Path, pins: Pins, options: Options, python: str, version: str) -> dict[str, Value]:
    """Every variable, for one Python. A pin that this origin does not read is absent, and so is in no key."""
    target, made = options.target, packages(pins, options)
    python = pins.forge.python if options.core == "portable" else python
    values: dict[str, Value] = {
        "version": version,
        "tools_version": pins.triton.version,
        "build_number": pins.forge.build,
        "origin": options.origin,
        "core": options.core,
        "part": "none",
        "system": target.name.partition("-")[0],
        "python": numbered(python),
        "threading": python.removeprefix(numbered(python)),  # t for a free-threaded Python
        "build_python": pins.forge.python,
        "oldest_python": pins.all_pythons[0],
        "wheel_level": 9 if options.release else 1,
        "triton_homepage": pins.triton.repository,
        "hatchling": pins.tool("hatchling"),
        "smoke_version": _own_version(root, "triton_smoke"),
        "apple_version": _own_version(root, "triton_apple"),
        "metal_pytorch": f">={pins.pytorch.accepts.min}",  # a newer one than we know gets a note when it runs
        "cuda_pytorch": f">={pins.cuda_pytorch.min}" if pins.cuda_pytorch else "",
        "msl_version": pins.triton_msl.version,
        "msl_homepage": pins.triton_msl.repository,
        "msl_triton": str(pins.triton_msl.triton),
        **_file("msl_wheel", pins.triton_msl_wheel()),
        **_file("wheel", wheel(pins, options, python)),
        "has_cuda": "triton-cuda" in made,
        "has_metal": "triton-mps" in made,
        "apple_flag": f"--apple-version={_own_version(root, 'triton_apple')}" * pins.triton.apple,
        "has_msl": "triton-msl" in made,
        "components": " ".join(f"--component={name}={v}" for name, v in sorted(components(pins, options).items())),
    }
    if target.is_linux:
        values |= {"glibc": pins.linux.glibc}
    else:
        values |= {"macos": macos(pins, options), "msl_macos": pins.metal.macos.min, "pyobjc": pins.triton_msl.pyobjc}
    values |= _portable(pins, options) if options.core == "portable" else _native(pins, options)
    if options.source:
        values |= _compiled(pins, options)
    for package in {*made, *NOARCH}.difference(part.name for part in SPLIT):
        values |= licenses(package.replace("-", "_"), package, pins, options)
    return values


def licenses(prefix: str, package: str, pins: Pins, options: Options) -> Row:
    build = sbom.Build(pins.line, portable=options.core == "portable", public=options.public)
    about = (package, None, sbom.Build()) if package in NOARCH else (package, options.target, build)
    return {
        f"{prefix}_license": sbom.license_expression(*about),
        f"{prefix}_notices": ",".join(sbom.license_files(*about)),
    }


def _own_version(root: Path, package: str) -> str:
    return str(tables.read(root / "src" / package / "pyproject.toml")["project"]["version"])


def _file(name: str, download: Download | None) -> Row:
    return {name: download.name, f"{name}_sha256": download.sha256} if download else {}


def _since(pins: Pins, compiler: str) -> str:
    return f">={pins.tool(compiler).partition('.')[0]}"


def _portable(pins: Pins, options: Options) -> Row:
    oldest = f"manylinux.{pins.linux.glibc}" if options.target.is_linux else f"macosx.{pins.metal.macos.min}"
    platform = f"{oldest}.{options.target.machine}".replace(".", "_")
    return {"platform_tag": platform, "triton_oldest_python": pins.forge.pythons[0], "native_flags": ""}


def _native(pins: Pins, options: Options) -> Row:
    flags = f"--tool-prefix={options.target.triple}-"
    if options.source:
        flags += f" --inputs=inputs.json --tools-version={pins.triton.version}"
    if not options.target.is_linux:
        flags += f" --macos={macos(pins, options)}"
        return {"native_flags": flags, "cctools": pins.tool("cctools"), "libcxx": _since(pins, "clang")}
    return {
        "native_flags": flags,
        "libstdcxx": _since(pins, "gcc") if options.source else "*",
        "cuda_major": pins.cuda.tools.get("ptxas", "0").partition(".")[0],
        **{tool: pins.tool(tool) for tool in ("gcc", "binutils", "patchelf")},
        **_file("shared_wheel", shared_wheel(pins, options)),
    }


def _compiled(pins: Pins, options: Options) -> Row:
    source, linux = options.source, options.target.is_linux
    assert source
    shared = [] if linux else [f"--macos={macos(pins, options)}", f"--sdk {pins.metal.sdk.min} {pins.metal.sdk.below}"]
    llvm = ["--quick"] * source.quick if source.compile_llvm else ["--prebuilt"]
    plugins = [f"--plugin=triton/plugins/{at}" for at in range(len(source.plugins))]
    return {
        "llvm": "source" if source.compile_llvm else "prebuilt",
        "llvm_version": f"0.{pins.llvm.commit[:8]}",  # a commit is no version, and conda wants a digit first
        "llvm_homepage": pins.llvm.repository,
        "llvm_cxx": "*" if linux and not source.compile_llvm else _since(pins, "gcc" if linux else "clang"),
        "llvm_flags": " ".join([*shared, f"--commit={pins.llvm.commit}", *llvm]),
        "compile_flags": " ".join([*shared, *["--quick"] * source.quick, *["--check"] * source.check, *plugins]),
        **{tool: pins.tool(tool) for tool in ("clang", "pybind11", "nlohmann_json")},
    }


def named_by(recipe: str, values: Row) -> Row:
    words = set(re.findall(r"\w+", " ".join(_EXPRESSION.findall(recipe))))
    return {name: value for name, value in values.items() if name in words}


def of_job(job: Job) -> str:
    return document([(job.target, {**job.variables, "input_key": job.key[:8]})])


def document(targets_rows: Iterable[tuple[Target, Row]]) -> str:
    """variants.yaml. The values that differ between the rows of a target are zipped."""
    rows: dict[str, list[Row]] = {}
    for target, values in targets_rows:
        if values not in rows.setdefault(target.name, []):  # the portable core has one row for all Pythons
            rows[target.name].append(values)
    every = [row for table in rows.values() for row in table]
    lines, zipped = [], []
    for name in sorted({name for row in every for name in row}):
        # No recipe that is built reads a value which its row lacks, but the builder wants whole columns.
        filler = next(row[name] for row in every if name in row)
        columns = {target: [row.get(name, filler) for row in table] for target, table in rows.items()}
        if any(len(set(column)) > 1 for column in columns.values()):
            zipped.append(name)
        else:
            columns = {target: column[:1] for target, column in columns.items()}
        # JSON is YAML, and in it no value can be read as anything but what it is.
        written = {f'target_platform == "{target}"': json.dumps(column) for target, column in columns.items()}
        linux = [condition for condition in written if '"linux-' in condition]
        if len(linux) > 1 and len({written[condition] for condition in linux}) == 1:
            written = {"linux" if condition in linux else condition: text for condition, text in written.items()}
        if len(set(written.values())) == 1:
            lines.append(f"{name}: {written.popitem()[1]}")
        else:
            lines += [f"{name}:", *(f"  - if: {condition}\n    then: {text}" for condition, text in written.items())]
    return HEADER + "\n".join([*lines, *([f"zip_keys: [{json.dumps(zipped)}]"] if len(zipped) > 1 else [])]) + "\n"
