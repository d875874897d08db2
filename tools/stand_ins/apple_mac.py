"""A stand-in for a Mac: its sysctl, xcode-select and xcrun, and the environment in which Python believes in it."""

import dataclasses
import json
import plistlib
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Mac:
    macos: str = "15.6"
    chip: str = "Apple M2 Pro"
    xcode: str | None = None
    command_line_tools: bool = False
    sdk: str = "15.5"
    # What stands between xcrun and the compiler: "licence", "component", "toolchains", "crash" or "hang".
    # With "rejects", the compiler works, but not on every kernel.
    fault: str | None = None
    pyobjc: bool = False
    libraries: tuple[str, ...] = ()  # other packages that are to believe in this Mac too

    def install(self, folder):
        """Writes the programs under `folder`, and returns the variables that select them."""
        (folder / "bin").mkdir(parents=True)
        (folder / "mac.json").write_text(json.dumps(dataclasses.asdict(self)))
        for name in ("sysctl", "xcode-select", "xcrun"):
            command = shlex.join([sys.executable, "-IS", str(HERE / "apple_tools.py"), str(folder), name])
            (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (folder / "bin" / name).chmod(0o755)
        if self.xcode:
            contents = folder / "Applications/Xcode.app/Contents"
            for part in ("Toolchains/Metal.xctoolchain/usr/bin/metal", "Toolchains/Metal.xctoolchain/usr/bin/metallib"):
                (contents / "Developer" / part).parent.mkdir(parents=True, exist_ok=True)
                (contents / "Developer" / part).write_text(self.xcode)
            (contents / "version.plist").write_bytes(plistlib.dumps({"CFBundleShortVersionString": self.xcode}))
        return {"PATH": str(folder / "bin"), "STAND_IN_MAC": str(folder), "PYTHONPATH": str(HERE / "apple_site")}


def calls(folder):
    """Every run of a stand-in program, as {"command": [...], "variables": [...]}."""
    log = folder / "calls.jsonl"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
