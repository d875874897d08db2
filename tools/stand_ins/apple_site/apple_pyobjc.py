"""A stand-in for as much of PyObjC and dyld as triton-msl needs to load a Metal library. It dispatches nothing."""

import subprocess
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType, SimpleNamespace


class Device:
    def __init__(self, mac):
        self.mac = mac

    def name(self):
        return self.mac["chip"]

    def maxThreadsPerThreadgroup(self):
        return SimpleNamespace(width=1024)

    def newLibraryWithURL_error_(self, url, _):
        language = Path(url).read_text().partition("\n")[0]
        return SimpleNamespace(newFunctionWithName_=lambda name: language), None

    def newComputePipelineStateWithFunction_error_(self, language, _):
        # As reported in bledden/triton-msl#12: the library has loaded, and only this step fails.
        if language == "4.1" and self.mac["macos"] < "27":
            return None, "language version 4.1 is incompatible with this OS"
        return SimpleNamespace(maxTotalThreadsPerThreadgroup=lambda: 1024), None


def install(mac):
    for name in ("objc", "Metal", "Foundation", "CoreFoundation", "AppKit", "MetalPerformanceShaders"):
        sys.modules[name] = ModuleType(name)
        sys.modules[name].__spec__ = ModuleSpec(name, None)
    sys.modules["Metal"].MTLCreateSystemDefaultDevice = lambda: Device(mac)
    sys.modules["Foundation"].NSURL = SimpleNamespace(fileURLWithPath_=str)

    # The cache keys walk dyld's images and the toolchain's Mach-O files, and name sysctl by its full path.
    from triton_msl.backend import _framework_contract, _toolchain_contract

    _framework_contract.framework_identity = lambda: "stand-in"
    _toolchain_contract._toolchain_native_dependencies = lambda roots, entries: {}
    check_output = subprocess.check_output
    subprocess.check_output = lambda command, **options: check_output(
        [command[0].removeprefix("/usr/sbin/"), *command[1:]], **options
    )
