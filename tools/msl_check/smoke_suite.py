"""Checks the MSL of every kernel in the smoke suite, and prints JSON. Takes clang, then `quick`, `plain` or both."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import triton

from tools import msl_check
from triton_apple import stand_in
from triton_apple.backend.driver import MPSDriver
from triton_apple.runtime.devices import CPUStandIn
from triton_smoke.metal import cpu_stand_in, test_reports
from triton_smoke.metal.features import FEATURES


class Collector(CPUStandIn):
    """Keeps the sources that it is given, and runs nothing."""

    def __init__(self):
        self.sources = []

    def compile_shader(self, source):
        self.sources.append(source)
        return SimpleNamespace(**{name: lambda *_, **__: None for name, _ in stand_in.KERNEL.findall(source)})


def shaders(placements):
    triton.runtime.driver.set_active(MPSDriver(device := Collector()))
    for feature in FEATURES.values():
        for placement in placements:
            feature.launch(feature.placed(lambda array: cpu_stand_in.upload(array.ravel())), plain=placement == "plain")
    x = cpu_stand_in.upload(np.zeros(512, np.float32))
    test_reports.show[(1,)](x)
    test_reports.copy_small[(1,)](x, x, 2, debug=True)
    return list(dict.fromkeys(device.sources))


if __name__ == "__main__":
    clang, *placements = sys.argv[1:]
    sources = shaders(placements)
    rejected = {source: found for source in sources if (found := msl_check.findings(source, clang))}
    print(json.dumps({"features": len(FEATURES), "checked": len(sources), "rejected": rejected}))
