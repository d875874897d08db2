"""A generated kernel and what it is launched with."""

from dataclasses import dataclass
from typing import Literal

from tools.judge.sources import define

SMALL = 4  # the largest magnitude in a float buffer of whole numbers

# whole: whole numbers. real: fractions of many sizes. special: those, with NaN and infinities among them.
# state: whole numbers that the kernel changes. out: results. near: results that are right to a few last places.
Role = Literal["whole", "real", "special", "state", "out", "near"]


@dataclass
class Buffer:
    name: str
    role: Role
    element: str
    offset: int  # of the tensor in its storage, so that the pointer may be unaligned
    size: int = 0


@dataclass(frozen=True)
class RandomKernel:
    seed: int
    source: str
    buffers: tuple[Buffer, ...]
    aliases: dict[str, str]
    scalars: dict[str, int | float]
    grid: tuple[int, int, int]
    num_warps: int

    def function(self):
        return define(self.source, "kernel")

    def ast_source(self):
        """For `triton.compile`, with no launch and so with no specialization."""
        from triton.compiler import ASTSource

        pointers = {each.name: "*" + each.element.replace("uint", "u").replace("int", "i") for each in self.buffers}
        pointers |= {alias: pointers[name] for alias, name in self.aliases.items()}
        scalars = {name: "fp32" if isinstance(value, float) else "i32" for name, value in self.scalars.items()}
        return ASTSource(self.function(), pointers | scalars)

    def __str__(self):
        buffers = ", ".join(f"{b.name}: {b.element}[{b.offset}:{b.offset + b.size}]" for b in self.buffers)
        launch = f"seed {self.seed}, grid {self.grid}, num_warps {self.num_warps}, {self.aliases | self.scalars}"
        return f"# {launch}\n# {buffers}\n{self.source}"
