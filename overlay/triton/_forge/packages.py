"""Finds the files that upstream keeps inside triton/ and that we ship in packages of their own.

Installers delete a package's files by path, so a path with two owners is lost when either goes. Upstream's triton/X
is therefore at triton_NAME/VERSION/X, in any directory of sys.path. A `name` below is such an X.
"""

import os
import sys
from collections.abc import Iterator

from triton import __version__
from triton._forge import record

# Native code reads these, so they are changed in the environment.
CUPTI_VARIABLE = "TRITON_CUPTI_LIB_PATH"
PLUGIN_VARIABLES = ("TRITON_PLUGIN_PATHS", "LLVM_PASS_PLUGIN_PATH")


def on_search_path(relative: str) -> Iterator[str]:
    """Each place where `relative` exists: beside triton/ first, then along sys.path."""
    for directory in (os.path.dirname(record.ROOT), *sys.path):
        if os.path.exists(path := os.path.join(directory, relative)):
            yield os.path.abspath(path)


def owner(name: str) -> str | None:
    packages = record.recorded("packages") or {}
    return next((str(package) for package, names in packages.items() if name in names), None)


def locate(name: str) -> str | None:
    """Where the installed package that holds `name` has it."""
    package = owner(name)
    directory = record.recorded("directories", package) if package else None
    if directory is None:
        return None
    return next(on_search_path(f"{directory}/{name}"), None)


def advice(name: str) -> str:
    if package := owner(name):
        return (
            f"Cannot find {os.path.basename(name)}, which is in the package {package}. "
            f"Install {package} {__version__} from the channel or the index that triton came from."
        )
    return f"Cannot find {os.path.basename(name)}: this build of Triton lacks it, or {record.PATH} is damaged."


def redirected(path: str, error: type[Exception] = RuntimeError) -> str:
    """`path`, or its new place if it is upstream's path of a moved file. Raises `error` if that is not installed."""
    if not path or os.path.exists(path):
        return path
    name = os.path.relpath(os.path.realpath(path), os.path.realpath(record.ROOT))
    if owner(name) is None:
        return path
    if found := locate(name):
        return found
    raise error(advice(name))


def redirect_plugins() -> None:
    for variable in PLUGIN_VARIABLES:
        if paths := os.environ.get(variable):
            os.environ[variable] = os.pathsep.join(redirected(path, ImportError) for path in paths.split(os.pathsep))


def cupti(directory: str = "backends/nvidia/lib/cupti") -> str:
    """Upstream's directory if triton-cupti is not installed, so that `redirect_cupti` names the package."""
    found = locate(f"{directory}/libcupti.so")
    return os.path.dirname(found) if found else os.path.join(record.ROOT, directory)


def cupti_blackwell() -> str:
    return cupti("backends/nvidia/lib/cupti-blackwell")


def redirect_cupti() -> None:
    """Goes by the library, since triton-dev has files of upstream's directory too."""
    if directory := os.environ.get(CUPTI_VARIABLE):
        os.environ[CUPTI_VARIABLE] = os.path.dirname(redirected(os.path.join(directory, "libcupti.so")))


def cuda_headers() -> list[str]:
    """The directory of all of NVIDIA's headers but cuda.h, if it is installed."""
    found = locate("backends/nvidia/include/cuda_runtime.h")
    return [os.path.dirname(found)] if found else []
