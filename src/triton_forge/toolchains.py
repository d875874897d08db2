"""What each locked environment holds. `triton-forge lock` turns these into locks/NAME.PLATFORM.toml."""

from dataclasses import dataclass

from triton_forge.pins import Pins
from triton_forge.targets import TARGETS, Target


@dataclass(frozen=True)
class Environment:
    name: str
    platform: Target
    specs: tuple[str, ...]


def _pinned(pins: Pins, *tools: str) -> tuple[str, ...]:
    return tuple(f"{tool} =={pins.tool(tool)}" for tool in tools)


def _sysroot(pins: Pins, target: Target) -> str:
    return f"sysroot_{target.name} {pins.linux.glibc}.*"


def _python(version: str) -> tuple[str, ...]:
    # Naming the ABI keeps out the free-threaded builds.
    return (f"python {version}.*", f"python_abi {version}.* *_cp{version.replace('.', '')}")


def tools(pins: Pins, host: Target) -> Environment:
    """All that a recipe finds on its PATH without asking."""
    seal = _pinned(pins, "bubblewrap") if host.is_linux else ()
    return Environment("tools", host, (*_pinned(pins, "rattler-build"), *seal, "bash", "coreutils"))


def conda_build(pins: Pins, host: Target) -> Environment:
    return Environment(
        "conda-build", host, (*_pinned(pins, "conda-build", "rattler-build"), *_python(pins.forge.python))
    )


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
            _sysroot(pins, target),
            *_pinned(pins, "patchelf"),
        )
    else:
        specs = (f"cctools_impl_{target.name} =={pins.tool('cctools')}", "sigtool-codesign")
    return Environment(f"cc-{target.name}", host, specs)


def can_emulate(target: Target, host: Target) -> bool:
    return target.is_linux and host.is_linux and target.machine == "aarch64" and target != host


def emulator(pins: Pins, target: Target, host: Target) -> Environment:
    specs = (f"qemu-execve-{target.machine} =={pins.tool('qemu')}", _sysroot(pins, target))
    return Environment(f"qemu-{target.name}", host, specs)


def test_tools(host: Target) -> Environment:
    return Environment("test-tools", host, ("zig", "actionlint", "shellcheck", "statix", "deadnix"))


def every(pins: Pins, host: Target) -> list[Environment]:
    """Each environment that `host` uses."""
    targets = [target for target in TARGETS.values() if target.is_linux == host.is_linux or not target.is_linux]
    return [
        tools(pins, host),
        conda_build(pins, host),
        hatchling(pins, host),
        test_tools(host),
        *(python(version, target) for target in targets for version in pins.forge.pythons),
        *(cc(pins, target, host) for target in targets),
        *(emulator(pins, target, host) for target in targets if can_emulate(target, host)),
    ]
