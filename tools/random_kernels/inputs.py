"""The data that a random kernel is launched on, and how near its results must be."""

import numpy as np

from tools.random_kernels.kernels import SMALL
from triton_apple.interpreter.elements import NUMPY, is_float
from triton_apple.interpreter.launches import Launch, Tensor


def launch_of(kernel):
    random = np.random.default_rng(kernel.seed)
    buffers = [_data(random, each).astype(NUMPY[each.element]).view(np.uint8) for each in kernel.buffers]
    tensors = {b.name: Tensor(index, b.element, b.offset, (b.size,), (1,)) for index, b in enumerate(kernel.buffers)}
    tensors |= {alias: tensors[name] for alias, name in kernel.aliases.items()}
    return Launch(kernel.grid, tensors | kernel.scalars, buffers, {"num_warps": kernel.num_warps})


def tolerance_of(kernel):
    return lambda buffer, wanted: 1e-5 * np.abs(wanted) + 1e-6 if kernel.buffers[buffer].role == "near" else 0


def _data(random, buffer):
    size = buffer.offset + buffer.size
    if buffer.role in ("real", "special"):
        # In steps of 2**-12 of their size, so that many lie halfway between two numbers of a narrower type.
        fractions = random.integers(4096, 8192, size) / 4096 + random.choice([0, 0, 2.0**-23], size)
        data = fractions * 2.0 ** random.integers(-8, 7, size) * random.choice([-1, 1], size)
        specials = random.choice([np.nan, np.inf, -np.inf, 0.0, 1.0], size)
        return np.where(random.random(size) < 0.3, specials, data) if buffer.role == "special" else data
    if buffer.element == "int1":
        return random.integers(2, size=size)
    if is_float(buffer.element) or random.random() < 0.5:
        return random.integers(-SMALL, SMALL + 1, size)
    return random.integers(-(1 << 63), 1 << 63, size)
