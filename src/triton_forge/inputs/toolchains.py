"""What each locked environment holds. `triton-forge lock` turns these into locks/NAME.PLATFORM.toml."""

from dataclasses import dataclass

from triton_forge.inputs.pins import Pins
from triton_forge.inputs.versions import numbered, python_tag
from triton_forge.steps.targets import TARGETS, Target


@dataclass(frozen=True)
class Environment:
    name: str
    platform: Target
    specs: tuple[str, ...]


def _pinned(pins: Pins, *tools: str) -> tuple[str, ...]:
    return tuple(f"{tool} =={pins.tool(tool)}" for tool in tools)


def sysroot(pins: Pins, target: Target) -> str:
    return f"sysroot_{target.name} {pins.linux.glibc}.*"


def _python(version: str) -> tuple[str, ...]:
    # Only the ABI tells a free-threaded build from the ordinary one.
    return (f"python {numbered(version)}.*", f"python_abi {numbered(version)}.* *_{python_tag(version)}")


def tools(pins: Pins, host: Target) -> Environment:
    """All that a recipe finds on its PATH without asking."""
    # A mirror need not have the same patch release for every host. Each host's lock fixes the file.
    pinned = [f"{tool} ~={pins.tool(tool)}" for tool in ("rattler-build", *["bubblewrap"] * host.is_linux)]
    return Environment("tools", host, (*pinned, "bash", "coreutils", "patch"))


def conda_build(pins: Pins, host: Target) -> Environment:
    specs = (*_pinned(pins, "conda-build", "rattler-build"), *_python(pins.forge.python))
    return Environment("conda-build", host, specs)


def builder(pins: Pins, name: str, host: Target) -> list[Environment]:
    """The last one holds the builder of this name."""
    return [tools(pins, host), *([conda_build(pins, host)] if name == "conda-build" else [])]


def python(version: str, platform: Target) -> Environment:
    return Environment(f"python-{version}", platform, _python(version))


def hatchling(pins: Pins, host: Target) -> Environment:
    return Environment("hatchling", host, (*_pinned(pins, "hatchling"), *_python(pins.forge.python)))


def cc(pins: Pins, target: Target, host: Target) -> Environment:
    """The finish step's programs for `target`."""
    if target.is_linux:
        specs = (
            f"gcc_impl_{target.name} =={pins.tool('gcc')}",
            f"binutils_impl_{target.name} =={pins.tool('binutils')}",
            sysroot(pins, target),
            *_pinned(pins, "patchelf"),
        )
    else:
        specs = (f"cctools_impl_{target.name} =={pins.tool('cctools')}", "sigtool-codesign")
    return Environment(f"cc-{target.name}", host, specs)


def compilers(pins: Pins, host: Target) -> Environment:
    """For the source origin, which does not cross-compile."""
    clang, gcc = pins.tool("clang"), pins.tool("gcc")
    specs = (f"clangxx =={clang}", *_pinned(pins, "cmake", "ninja", "ccache", "pybind11", "nlohmann_json"))
    specs += ("zlib", "setuptools", "lit", "gmock")
    specs += ("git", "sed", "grep")  # Triton's setup.py runs the first, and LLVM's config.guess the others
    specs += (*_python(pins.forge.python), *cc(pins, host, host).specs)
    if host.is_linux:
        specs += (f"lld =={clang}", f"libstdcxx-devel_{host.name} =={gcc}")
    return Environment("compilers", host, specs)


def can_emulate(target: Target, host: Target) -> bool:
    return target.is_linux and host.is_linux and target.machine == "aarch64" and target != host


def emulator(pins: Pins, target: Target, host: Target) -> Environment:
    specs = (f"qemu-execve-{target.machine} =={pins.tool('qemu')}", sysroot(pins, target))
    return Environment(f"qemu-{target.name}", host, specs)


def recipe_tests(pins: Pins, version: str, host: Target) -> Environment:
    """What the tests of the recipes install beside our packages."""
    for_smoke = ("lit", "numpy", "packaging", "pytest", "tomli") if version == pins.forge.python else ()
    specs = (*_python(version), "pip", *for_smoke, *(["libstdcxx"] if host.is_linux else []))
    return Environment(f"recipe-tests-{version}", host, specs)


def nvidia_tools(host: Target) -> Environment:
    """And beside those of a public build."""
    return Environment("nvidia-tools", host, ("cuda-nvcc-tools 12.*",))


def test_tools(host: Target) -> Environment:
    return Environment("test-tools", host, ("zig", "actionlint", "shellcheck", "statix", "deadnix"))


def test_installers(host: Target) -> Environment:
    return Environment("test-installers", host, ("conda", "micromamba", "pixi"))


def test_llvm(pins: Pins, host: Target) -> Environment:
    """A released MLIR, from which the tests cut a small prebuilt LLVM."""
    return Environment("test-llvm", host, (f"mlir =={pins.tool('clang')}",))


def test_clang(pins: Pins, host: Target) -> Environment:
    """The compiler alone, which checks MSL as C++ for OpenCL."""
    version = pins.tool("clang")
    return Environment("test-clang", host, (f"clang-{version.partition('.')[0]} =={version}",))


def every(pins: Pins, host: Target) -> list[Environment]:
    """Each environment that `host` uses."""
    targets = [target for target in TARGETS.values() if target.is_linux == host.is_linux or not target.is_linux]
    return [
        tools(pins, host),
        conda_build(pins, host),
        hatchling(pins, host),
        compilers(pins, host),
        *(recipe_tests(pins, version, host) for version in pins.all_pythons),
        *([nvidia_tools(host)] if host.is_linux else []),
        test_tools(host),
        test_installers(host),
        test_llvm(pins, host),
        test_clang(pins, host),
        *(python(version, target) for target in targets for version in pins.all_pythons),
        *(cc(pins, target, host) for target in targets),
        *(emulator(pins, target, host) for target in targets if can_emulate(target, host)),
    ]
