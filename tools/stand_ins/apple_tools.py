"""The stand-in programs of apple_mac. Usage: apple_tools.py FOLDER NAME ARGUMENT...

The messages are those quoted in ml-explore/mlx#103 (no Xcode), actions/runner-images#13094 (no component) and
triton-lang/triton-ext#126 (TOOLCHAINS). That `--find` succeeds with no component is from pytorch/executorch#22683.
"""

import json
import os
import sys
import time
from pathlib import Path

folder, name, arguments = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
mac = json.loads((folder / "mac.json").read_text())
developer = folder / "Applications/Xcode.app/Contents/Developer"
toolchain = developer / "Toolchains/Metal.xctoolchain/usr/bin"
selected = mac["xcode"] and (not mac["command_line_tools"] or os.environ.get("DEVELOPER_DIR") == str(developer))


def fail(status, message):
    print(message, file=sys.stderr)
    sys.exit(status)


def sysctl(_, key):
    values = {"kern.osproductversion": mac["macos"], "kern.osversion": "0A0", "machdep.cpu.brand_string": mac["chip"]}
    if mac["chip"].startswith("Apple"):
        values["hw.optional.arm64"] = "1"
    return values.get(key) or fail(1, f"sysctl: unknown oid '{key}'")


def xcode_select(_):
    if not selected and not mac["command_line_tools"]:
        fail(2, "xcode-select: error: unable to get active developer directory")
    return developer if selected else "/Library/Developer/CommandLineTools"


def xcrun(*words):
    if not selected and not mac["command_line_tools"]:
        (folder / "installer-window").touch()
        fail(1, "xcode-select: note: No developer tools were found, requesting install.")
    if mac["fault"] == "licence":
        fail(69, "You have not agreed to the Xcode license agreements.")
    if mac["fault"] == "hang":
        time.sleep(60)
    tool, *rest = words[2:] if words[:2] == ("-sdk", "macosx") else words
    about_sdk = {"--show-sdk-version": mac["sdk"], "--show-sdk-build-version": "0A0", "--show-sdk-path": developer}
    if tool in about_sdk:
        return about_sdk[tool]
    if not selected:
        fail(72, 'xcrun: error: unable to find utility "metal", not a developer tool or in PATH')
    return toolchain / rest[0] if tool == "--find" else compiler(tool, rest)


def compiler(tool, words):
    if mac["fault"] == "component" or (mac["fault"] == "toolchains" and os.environ.get("TOOLCHAINS") != "Metal"):
        advice = "use: xcodebuild -downloadComponent MetalToolchain"
        fail(1, f"error: cannot execute tool '{tool}' due to missing Metal Toolchain; {advice}")
    if mac["fault"] == "crash":
        fail(134, "Abort trap: 6")
    if words == ["--version"]:
        return f"Apple metal version (stand-in)\nInstalledDir: {toolchain}"
    source, _, output = words[-3:]
    if tool == "metallib":
        Path(output).write_bytes(Path(source).read_bytes())
        return ""
    # In place of machine code, a library holds its language version and its source.
    language = next(word for word in words if word.startswith("-std=")).removeprefix("-std=metal")
    if language > {"26": "4.0", "27": "4.1"}.get(mac["xcode"].split(".")[0], "3.2"):
        fail(1, f"error: invalid value 'metal{language}' in '-std=metal{language}'")
    text = Path(source).read_text()
    if mac["fault"] == "rejects" and "simd_sum" in text:
        fail(1, f"{source}:1:1: error: the stand-in compiler takes no simd_sum")
    Path(output).write_text(f"{language}\n{text}")
    return ""


with (folder / "calls.jsonl").open("a") as log:
    print(json.dumps({"command": [name, *arguments], "variables": list(os.environ)}), file=log)
print({"sysctl": sysctl, "xcode-select": xcode_select, "xcrun": xcrun}[name](*arguments))
