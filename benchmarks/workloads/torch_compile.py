"""Seconds from calling torch.compile to its first result."""

import time
from typing import Any

import torch


def function(x: Any, y: Any) -> Any:
    return torch.softmax(x.sin() + y, dim=1)


x, y = (torch.randn(512, 1024, device="cuda") for _ in range(2))
expected = function(x, y)
torch.cuda.synchronize()
start = time.monotonic()
result = torch.compile(function, fullgraph=True)(x, y)
torch.cuda.synchronize()
print("seconds", time.monotonic() - start)
torch.testing.assert_close(result, expected)
