"""Where a needed library can come from, and how new a system a package may ask for."""

import posixpath
import re
from collections.abc import Sequence

from triton_forge.check.audit.build_paths import PLACEHOLDER
from triton_forge.check.audit.packages import Package
from triton_forge.inputs.pins import Pins
from triton_forge.inputs.versions import release

# glibc, and libgcc_s, which glibc itself loads to unwind a thread.
_SYSTEM = re.compile(
    r"(libc|libm)\.so\.6|(libdl|libresolv)\.so\.2|libpthread\.so\.0|(librt|libutil|libanl|libmvec|libgcc_s)\.so\.1"
    r"|ld-linux-x86-64\.so\.2|ld-linux-aarch64\.so\.1|/usr/lib/.+|/System/Library/.+"
)
_DRIVER = {"libcuda.so.1", "libnvidia-ml.so.1"}
# The manylinux policy lets a wheel take these from the host. A conda package must declare them.
_MANYLINUX = {"libstdc++.so.6", "libz.so.1", "libatomic.so.1"}
# Libraries that are not named for their package.
_PROVIDERS = {"stdc++": "stdcxx", "c++": "cxx", "z": "zlib", "atomic": "gcc", "cupti": "cuda-cupti"}
# The newest GLIBCXX of each GCC, from the ABI chapter of the libstdc++ manual and conda-forge's own libraries.
_GLIBCXX = {
    "7": "3.4.23",
    "8": "3.4.25",
    "9": "3.4.26",
    "9.3": "3.4.28",
    "11": "3.4.29",
    "12": "3.4.30",
    "13": "3.4.31",
    "13.2": "3.4.32",
    "14": "3.4.33",
    "15": "3.4.34",
    "16": "3.4.35",
}


def file_names(package: Package, companions: Sequence[Package]) -> set[str]:
    """The names of the files in a package, and in those of its dependencies that are at hand."""
    dependencies = [other for other in companions if other.metadata.name in package.metadata.depends]
    return {posixpath.basename(file.name) for owner in (package, *dependencies) for file in owner.files}


def is_provided(library: str, package: Package, names: set[str]) -> bool:
    if _SYSTEM.fullmatch(library) or library in _DRIVER or (package.is_wheel and library in _MANYLINUX):
        return True
    if "/" in library and not library.startswith("@") and PLACEHOLDER not in library:  # no installer fills it
        return False
    name = posixpath.basename(library)
    stem = re.sub(r"^lib|[\d.]*\.(so|dylib).*", "", name)
    stems = {stem, _PROVIDERS.get(stem), re.sub(r"^lib|\.(so|dylib).*", "", name)}
    return name in names or any(re.sub("^lib|-ng$", "", other) in stems for other in package.metadata.depends)


def system_ceiling(package: Package, pinned: str) -> str:
    """The newest glibc or macOS that a file may need: the pin, or the package's own claim where that is older."""
    return min((pinned, *package.metadata.oldest_systems), key=release)


def glibcxx_ceiling(package: Package, pins: Pins) -> str:
    """A conda package that depends on libstdcxx brings that library along, and is not held to the host's."""
    if package.is_wheel and not package.metadata.oldest_systems:  # a plain linux_* tag promises no host anything
        return max(_GLIBCXX.values(), key=release)
    declared = max(release(package.metadata.depends.get(name) or "") for name in ("libstdcxx", "libstdcxx-ng"))
    offered = [glibcxx for gcc, glibcxx in _GLIBCXX.items() if release(gcc) <= declared]
    return max((pins.linux.glibcxx, *offered), key=release)
