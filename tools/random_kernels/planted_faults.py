"""Damages the MSL of random kernels, and prints as JSON the first seed that notices each kind of damage."""

import json
import re
from unittest import mock

import triton

from tools.judge import runs
from tools.random_kernels.generator import generate
from tools.random_kernels.trials import trial

MOST_SEEDS = 30
# What a kernel must hold for the damage to matter, and the damage: a pattern and its replacement.
FAULTS = {
    "no barriers": (r"tl\.(dot|gather)", r"threadgroup_barrier\(.*\);", ";"),
    "masks one too wide": (r"< n\d", r"(tt_v\w+(\[\w+\])?) < (tt_a\w+)", r"\1 <= \3"),
    "a shuffle with the wrong lane": (r"tl\.(sum|cumsum)", r"\(ushort\)2\)", "(ushort)1)"),
    "bfloat16 that does not round": (r"real.*\n.*bfloat16", r"\(bfloat\)x", "(ushort)(as_type<uint>(x) >> 16)"),
}


def first_to_notice(wanted, pattern, replacement):
    device = triton.runtime.driver.active.device
    compile_shader = device.compile_shader
    kernels = (kernel for kernel in map(generate, range(40 * MOST_SEEDS)) if re.search(wanted, kernel.source))
    for _, kernel in zip(range(MOST_SEEDS), kernels, strict=False):
        with mock.patch.object(device, "compile_shader", lambda msl: compile_shader(re.sub(pattern, replacement, msl))):
            status = trial(kernel).status
        if status == "WRONG" and trial(kernel).status == "right":
            return kernel.seed
    return None


if __name__ == "__main__":
    with runs.on_stand_in():
        print(json.dumps({name: first_to_notice(*fault) for name, fault in FAULTS.items()}))
