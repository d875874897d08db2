"""Prints, as JSON, the MSL that tinygrad writes for some tensor programs. Its users run such shaders on Macs."""

import json
import os
from unittest import mock

os.environ.update(DEV="NULL:METAL:Apple9", CACHELEVEL="0", PARALLEL="0")

from tinygrad import Tensor, dtypes

shaders = []


class Collector:
    def compile_cached(self, source):
        shaders.append(source)
        return b""


def square(dtype=dtypes.float):
    return Tensor.empty(64, 64, dtype=dtype)


with mock.patch.dict("sys.modules", {"tinygrad.runtime.ops_metal": mock.Mock(MetalCompiler=Collector)}):
    for each in (dtypes.float, dtypes.half, dtypes.bfloat16):
        (square(each) @ square(each)).realize()
        square(each).softmax().realize()
    square().layernorm().gelu().realize()
    square().sin().sqrt().log().realize()
    square().argmax(1).realize()
    square().cumsum(1).realize()
    Tensor.empty(4096).sum().realize()
    (square(dtypes.long) // 7 ^ square(dtypes.uchar)).realize()
    square().bitcast(dtypes.uint).rshift(3).realize()
    Tensor.empty(1, 4, 16, 16).conv2d(Tensor.empty(8, 4, 3, 3)).max_pool2d().realize()
print(json.dumps(shaders))
