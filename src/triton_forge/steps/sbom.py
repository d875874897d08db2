"""What is inside each package, as a CycloneDX document and as the licence texts that must ship with it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from triton_forge.steps.errors import ForgeError
from triton_forge.steps.targets import Target


@dataclass(frozen=True)
class Notice:
    file: str  # in licenses/
    phrase: str  # tells this text from the others, under whatever name a package ships it


@dataclass(frozen=True)
class Part:
    name: str
    supplier: str
    license: str
    notices: tuple[Notice, ...]
    found_in: tuple[str, ...]  # fnmatch patterns of installed files, relative to site-packages
    kind: str = "library"
    notice_in_files: bool = False  # each file starts with its licence


@dataclass(frozen=True)
class Build:
    """What decides a package's contents, besides its target."""

    line: str = "3.8"
    portable: bool = False
    public: bool = False


DEFAULT_BUILD = Build()
NANOBIND_SINCE = (3, 9)
# A split package has a directory of its own in the place of triton/.
_NVIDIA = "triton*/backends/nvidia"
_AMD = "triton*/backends/amd"
_LIBTRITON = "triton/_C/libtriton.so"
_LIBPROTON = "triton*/_C/libproton.so"
_AMD_CODEGEN = f"{_AMD}/lib/libtriton_amd_codegen.so"
_PLUGINS = ("triton*/plugins/*.so*", "triton*/instrumentation/*.so")
_WITH_LLVM = (_LIBTRITON, _AMD_CODEGEN, *_PLUGINS)
_OURS = ("triton_smoke/__init__.py", "triton_apple/__init__.py", "triton/_forge/__init__.py")
_REPOSITORIES = {
    "triton": "https://github.com/triton-lang/triton",
    "llvm": "https://github.com/triton-lang/llvm-project",
    "triton-msl": "https://github.com/bledden/triton-msl",
}

# The wheels mix files of CUDA 12 and 13. The two agreements differ in their date and their list of files.
_EULA = tuple(Notice(f"nvidia-cuda-{major}.txt", "CUDA Toolkit End User License Agreement") for major in (12, 13))


def _nvidia(name: str, *found_in: str, kind: str = "library") -> Part:
    paths = tuple(f"{_NVIDIA}/{path}" for path in found_in)
    return Part(name, "NVIDIA", "LicenseRef-NVIDIA-CUDA-EULA", _EULA, paths, kind)


def _open(name: str, supplier: str, license: str, phrase: str, *found_in: str, headers: bool = False) -> Part:
    return Part(name, supplier, license, (Notice(f"{name}.txt", phrase),), found_in, notice_in_files=headers)


PARTS = {
    part.name: part
    for part in (
        _open("triton", "The Triton project", "MIT", "Philippe Tillet", _LIBPROTON, *_WITH_LLVM),
        _open("llvm", "The LLVM project", "Apache-2.0 WITH LLVM-exception", "LLVM Exceptions", *_WITH_LLVM),
        _open("pybind11", "The pybind11 project", "BSD-3-Clause", "Wenzel Jakob", _LIBTRITON, _LIBPROTON),
        # A line has one of the two. Their licences are of one author, and either answers the audit's search.
        _open("nanobind", "The nanobind project", "BSD-3-Clause", "Wenzel Jakob", _LIBTRITON, _LIBPROTON),
        _open("f2reduce", "Hatsya Limited", "MIT", "Adam P. Goucher", _LIBTRITON),
        _open("nlohmann-json", "Niels Lohmann", "MIT", "Niels Lohmann", _LIBPROTON),
        _open("rocm-device-libs", "AMD", "NCSA", "ROCm-Device-Libs", f"{_AMD}/lib/*.bc"),
        _open("rocm-hip", "AMD", "MIT", "Advanced Micro Devices", f"{_AMD}/include/hip*/*.h", headers=True),
        _open("rocm-hsa", "AMD", "NCSA", "AMD HSA Software Development", f"{_AMD}/include/hsa/*.h", headers=True),
        _open("triton-msl", "The triton-msl project", "MIT", "Blake Ledden", "triton_msl/__init__.py"),
        _open("trifast", "Liam Atkinson", "MIT", "Liam Atkinson", "triton_msl/codegen/_msl_templates.py"),
        _open("triton-forge", "The triton-forge project", "MIT", "triton-forge", *_OURS),
        _nvidia("libdevice", "lib/libdevice.10.bc"),
        _nvidia("cuda-headers", "include/*.h"),
        _nvidia("cupti", "lib/cupti*/*.so*"),
        _nvidia("cupti-static", "lib/cupti*/*.a"),
        *(
            _nvidia(tool, f"bin/{tool}", kind="application")
            for tool in ("ptxas", "ptxas-blackwell", "cuobjdump", "nvdisasm")
        ),
    )
}

_ROCM = ("rocm-device-libs", "rocm-hip", "rocm-hsa")
CONTENTS = {
    "triton": ("triton", "llvm", "pybind11", "f2reduce", *_ROCM, "libdevice", "cuda-headers", "triton-forge"),
    "triton-cuda-tools": ("ptxas", "ptxas-blackwell", "cuda-headers"),
    "triton-proton": ("triton", "pybind11", "nlohmann-json"),
    "triton-cupti": ("cupti",),
    "triton-disasm": ("cuobjdump", "nvdisasm"),
    "triton-dev": ("triton", "llvm", "cupti-static"),
    "triton-amd-codegen": ("triton", "llvm"),
    "triton-llvm": ("llvm",),
    "triton-msl": ("triton-msl", "trifast"),
    "triton-mps": ("triton-forge",),
    "triton-cuda": ("triton-forge",),
    "triton-apple": ("triton-forge",),
    "triton-smoke": ("triton-forge",),
}
_PORTABLE = {"triton": ("triton", "triton-forge")}
# Of the first two, only our own metadata is left.
_PUBLIC = {"triton-cuda-tools": ("triton-forge",), "triton-disasm": ("triton-forge",), "triton-dev": ("triton", "llvm")}


def license_files(package: str, target: Target | None, build: Build = DEFAULT_BUILD) -> list[str]:
    """The names in licenses/ that must ship with a package. `target` is None for one that fits every platform."""
    return sorted({notice.file for part in _parts(package, target, build) for notice in part.notices})


def license_expression(package: str, target: Target | None, build: Build = DEFAULT_BUILD) -> str:
    """The SPDX expression for all that is inside a package."""
    return " AND ".join(dict.fromkeys(part.license for part in _parts(package, target, build)))


def describe(
    package: str,
    version: str,
    target: Target | None,
    components: Mapping[str, str],
    inputs: Mapping[str, str],
    build: Build = DEFAULT_BUILD,
) -> dict[str, Any]:
    """A CycloneDX 1.6 document, with no clock and no serial number, so that equal builds give equal bytes.

    `components` has the versions that are known, by name: upstream does not record which pybind11 built its wheels.
    `inputs` maps file names to sha256. Names that end in .patch become the pedigree of the patched project.
    """
    purl = f"pkg:generic/{package}@{quote(version)}" + (f"?platform={target.name}" if target else "")
    own_version = version.partition("+")[0]
    versions = {**components, "triton": own_version, "triton-msl": own_version}
    parts = [_component(part, versions.get(part.name)) for part in _parts(package, target, build)]
    patches = [{"type": "unofficial", "diff": {"url": quote(name)}} for name in sorted(inputs) if _is_patch(name)]
    if patches:
        parts[0]["pedigree"] = {"patches": patches}
    document: dict[str, Any] = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "component": {
                "type": "library",
                "bom-ref": purl,
                "name": package,
                "version": version,
                "purl": purl,
                "licenses": [{"expression": license_expression(package, target, build)}],
            },
            "tools": {"components": [{"type": "application", "name": "triton-forge"}]},
        },
        "components": parts,
        "dependencies": [{"ref": purl, "dependsOn": [part["bom-ref"] for part in parts]}],
    }
    if inputs:
        files = [
            {"type": "file", "name": name, "hashes": [{"alg": "SHA-256", "content": sha256}]}
            for name, sha256 in sorted(inputs.items())
        ]
        document["formulation"] = [{"components": files}]
    return document


def _is_patch(name: str) -> bool:
    return name.endswith(".patch")


def _parts(package: str, target: Target | None, build: Build) -> list[Part]:
    if package not in CONTENTS:
        raise ForgeError(f"there is no list of what is inside {package!r}", f"choose one of {', '.join(CONTENTS)}")
    contents = {**CONTENTS, **(_PORTABLE if build.portable else {}), **(_PUBLIC if build.public else {})}
    bindings = "nanobind" if tuple(map(int, build.line.split("."))) >= NANOBIND_SINCE else "pybind11"
    names = (bindings if name == "pybind11" else name for name in contents[package])
    has_cuda = target is None or target.is_linux
    parts = [PARTS[name] for name in names if has_cuda or PARTS[name].supplier != "NVIDIA"]
    if not parts:
        raise ForgeError(f"{package} holds NVIDIA's files alone", "build it for a Linux target")
    return parts


def _component(part: Part, version: str | None) -> dict[str, Any]:
    component: dict[str, Any] = {
        "type": part.kind,
        "bom-ref": part.name,
        "name": part.name,
        "supplier": {"name": part.supplier},
        "licenses": [{"expression": part.license}],
    }
    if version:
        component["version"] = version
    if repository := _REPOSITORIES.get(part.name):
        component["externalReferences"] = [{"type": "vcs", "url": repository}]
    return component
