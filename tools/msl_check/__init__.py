"""Checks Metal Shading Language where there is no Metal compiler.

clang reads the source as C++ for OpenCL, which has the same address spaces, behind a header that declares only what
Metal 3.1 has. Rules on the text cover what clang lets through. Both are our reading of Apple's specification, so a
pass does not prove that Apple's compiler agrees.
"""

import re
import subprocess
from pathlib import Path

from tools.msl_check.text import broken_rules

FLAGS = (
    "--no-default-config",
    "--target=aarch64-linux-gnu",  # spir64 has no bfloat
    "-xclcpp",
    "-cl-std=clc++2021",
    "-cl-no-stdinc",
    "-nostdinc",
    "-Xclang=-cl-ext=-all,+cl_khr_fp16,+__cl_clang_function_pointers",
    "-cl-single-precision-constant",
    "-fsyntax-only",
    f"-isystem{Path(__file__).parent / 'include'}",
    "-Werror=unknown-attributes",
    "-Werror=pre-c++17-compat",  # Metal 3.1 is C++14
    "-Werror=c++20-extensions",
    "-Werror=return-type",
    "-Werror=array-bounds",
    "-Werror=shift-count-overflow",
)
# Metal converts to bfloat only by a cast, and clang has no rule for that type alone.
BFLOAT_WARNINGS = ("-Wimplicit-float-conversion", "-Wimplicit-int-float-conversion")


def findings(source, clang):
    """Why Apple's compiler should reject `source`: nothing, if it should accept it."""
    command = [clang, *FLAGS, *BFLOAT_WARNINGS, "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    found = re.findall(r"^(?:<stdin>:)?(.*(?:error: .*|warning: implicit .* to '[^']*bfloat.*))$", done.stderr, re.M)
    if done.returncode and not found:
        raise RuntimeError(f"{clang} failed: {done.stderr}")
    return [*found, *broken_rules(source)]
