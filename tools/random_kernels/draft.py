"""A kernel while it is being written: its lines, its parameters, and the values in scope."""

import contextlib
import itertools
import math
import random
from dataclasses import dataclass

from tools.random_kernels.kernels import SMALL, Buffer

INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
# Each float type holds every whole number up to this one.
EXACT = {"fp8e5": 8, "fp8e4nv": 16, "bf16": 256, "fp16": 2048, "fp32": 1 << 24}
FP8 = ("fp8e5", "fp8e4nv")
SPELLING = {"fp8e5": "float8e5", "fp8e4nv": "float8e4nv", "bf16": "bfloat16", "fp16": "float16", "fp32": "float32"}
MAX_RANK = 4
MAX_BUFFERS = 14  # beyond this, roles and types share one
MAX_TRIPS = 3  # of a loop


def spelled(element):
    return f"tl.{SPELLING.get(element, element)}"


def broadcast(*shapes):
    """The shape that they broadcast to, or None."""
    axes = [set(sizes) for sizes in itertools.zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)]
    return None if any(len(sizes - {1}) > 1 for sizes in axes) else tuple(max(sizes) for sizes in axes[::-1])


@dataclass(frozen=True)
class Value:
    """Formats as its text."""

    text: str
    shape: tuple[int, ...]
    element: str
    bound: int = SMALL  # on the magnitude of a float

    def __str__(self):
        return self.text

    @property
    def size(self):
        return math.prod(self.shape)

    @property
    def is_float(self):
        return self.element in EXACT

    def changed(self, text, **changes):
        return Value(**vars(self) | {"text": text} | changes)

    def within(self, limit):
        """Floats that may be larger than `limit` are wrapped around."""
        if not self.is_float or self.bound <= limit:
            return self
        modulus = (min(limit, 30) - 1) | 1
        text = f"({self}.to(tl.float32).to(tl.int32) % {modulus}).to(tl.float32).to({spelled(self.element)})"
        return self.changed(text, bound=modulus - 1)

    def to(self, element):
        if element == self.element:
            return self
        value = self
        if value.element in FP8 or (element in FP8 and not value.is_float):
            value = value.to("fp32") if not value.is_float else value.changed(f"{value}.to(tl.float32)", element="fp32")
        if element == "int1":
            return value.changed(f"({value} % 2 == 0)", element=element)
        if element in EXACT and value.element in INTEGERS:
            value = value.changed(f"({value} % 7)", bound=6)
        elif element in EXACT:
            value = value.within(EXACT[element])
        elif value.is_float and element not in ("int32", "int64"):  # a float out of range has no defined result
            value = value.to("int32")
        return value.changed(f"{value}.to({spelled(element)})", element=element)

    def numeric(self):
        """In a type that has arithmetic."""
        return self.to("fp16" if self.element in FP8 else "int32" if self.element == "int1" else self.element)

    def spread(self, shape):
        if self.shape == shape:
            return self
        missing = list(range(len(shape) - len(self.shape)))
        text = f"tl.expand_dims({self}, {missing})" if self.shape and missing else self.text
        return self.changed(f"tl.broadcast_to({text}, {list(shape)})", shape=shape)


class Draft:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.bits = self.weighted(
            {2: 3, 4: 6, 5: 6, 6: 9, 7: 10, 8: 10, 9: 8, 10: 6, 11: 4, 12: 3, 13: 1, 14: 1, 15: 1}
        )
        warps = self.weighted({1: 5, 2: 5, 4: 10, 8: 3, 16: 0.5, 32: 0.5})
        self.num_warps = max(warps, (1 << self.bits) // 4096)
        grids = {(1, 1, 1): 8, (2, 1, 1): 4, (3, 1, 1): 1, (1, 2, 1): 1, (1, 1, 2): 1, (2, 2, 1): 0.5}
        self.grid = self.weighted(grids) if self.bits < 13 else (1, 1, 1)
        self.lines, self.functions, self.buffers, self.scalars = [], {}, [], {}
        self.aliases = {}  # for a second argument that is the same tensor, the name of the first
        self.values, self.unused = [], []
        self.counters = []  # of the enclosing loops, each below MAX_TRIPS
        self.depth = 0
        self._numbers = itertools.count()

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, *choices):
        return self.random.choice(choices)

    def weighted(self, weights):
        return self.random.choices(list(weights), list(weights.values()))[0]

    def element(self):
        weights = dict.fromkeys((*INTEGERS, *FP8, "int1"), 1)
        return self.weighted(weights | {"int32": 8, "int64": 2, "fp32": 10, "fp16": 3, "bf16": 3})

    def shape(self, rank=None, bits=None):
        """Of 2**bits elements. With no `bits`, usually of the kernel's largest size."""
        rank = self.weighted({0: 1, 1: 6, 2: 9, 3: 3, 4: 1}) if rank is None else rank
        if bits is None:
            bits = self.bits if self.chance(0.7) else self.random.randint(0, self.bits)
        cuts = [0, *sorted(self.random.randint(0, bits) for _ in range(rank - 1)), bits][: rank + 1]
        return tuple(1 << (high - low) for low, high in itertools.pairwise(cuts))

    def name(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def line(self, text):
        self.lines.append("    " * (self.depth + 1) + text)

    def let(self, text, prefix="t"):
        """Names something that no other rule may pick."""
        self.line(f"{(name := self.name(prefix))} = {text}")
        return name

    def keep(self, value):
        """Names a value, and offers it to later rules."""
        return self.offer(value.changed(self.let(value, "v")))

    def offer(self, value):
        self.values.append(value)
        self.unused.append(value)
        return value

    def pick(self, suits=lambda value: True):
        """A value in scope, or None. Unused ones come first, so that results build on each other."""
        unused, every = [v for v in self.unused if suits(v)], [v for v in self.values if suits(v)]
        if not every:
            return None
        value = self.random.choice(unused if unused and self.chance(0.8) else every)
        self.unused = [each for each in self.unused if each != value]
        return value

    @contextlib.contextmanager
    def block(self, heading, counter=None):
        outer = list(self.values), list(self.counters)
        self.line(heading)
        self.depth += 1
        self.counters += [counter] if counter else []
        yield
        self.depth -= 1
        self.values, self.counters = outer
        self.unused = [each for each in self.unused if each in self.values]

    def number(self, value):
        """As a literal, or as an argument, which the compiler only knows to be 1, a multiple of 16, or neither."""
        if self.chance(0.5):
            return str(value)
        self.scalars[name := self.name("n")] = value
        return name

    def allocate(self, role, element, size):
        """The pointer to `size` elements that nothing else uses: its name, and an offset that is a multiple of 16."""
        alike = [each for each in self.buffers if (each.role, each.element) == (role, element)]
        if not alike or (len(self.buffers) < MAX_BUFFERS and self.chance(0.5)):
            alike = [Buffer(self.name(role), role, element, offset=self.weighted({0: 8, 16: 1, 1: 1, 3: 1}))]
            self.buffers += alike
        buffer = self.random.choice(alike)
        start = -(-buffer.size // 16) * 16
        buffer.size = start + size
        return buffer.name, start

    def calls(self, name, source):
        self.functions[name] = source
        return name
