"""Prints the IR for people to read. It is TTIR's notation without the quotes, and with the kernel's own names:

tt.func %x: ptr<f32>, %n: i32 {
  %offsets = tt.make_range {start=0, end=128} : 128xi32
  %total = scf.for %0, %n, %1, %zero : f32 {
  ^(%i: i32, %total.1: f32)
    scf.yield %total.1
  }
  tt.return
}
"""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterator

from triton_apple.ir.control_flow import reachable_blocks
from triton_apple.ir.nodes import Block, Op, Value

Note = Callable[[Op], str]


def where(op: Op) -> str:
    return os.path.basename(op.location)


def print_function(function: Op, note: Note = lambda op: "") -> str:
    """`note` gives a comment for an operation's line."""
    return "".join(f"{line}\n" for line in _Printer(note).function(function))


class _Printer:
    def __init__(self, note: Note) -> None:
        self._note = note
        self._names: dict[Value, str] = {}
        self._uses_of_name: Counter[str] = Counter()
        self._numbers = itertools.count()
        self._labels: dict[Block, str] = {}

    def function(self, function: Op) -> Iterator[str]:
        name = function.attributes.get("sym_name")
        yield _words("tt.func", f"@{name}" if name else "", self._arguments(function.body), "{")
        blocks = reachable_blocks(function.body)
        self._labels = {block: f"^{number}" for number, block in enumerate(blocks)}
        for block in blocks:
            if block is not function.body:
                yield f"{self._labels[block]}({self._arguments(block)})"
            yield from self._ops(block)
        yield "}"

    def _ops(self, block: Block) -> Iterator[str]:
        for op in block.ops:
            yield from (f"  {line}" for line in self._op(op))

    def _op(self, op: Op) -> Iterator[str]:
        results = ", ".join(map(self._name, op.results))
        operands = ", ".join([*map(self._name, op.operands), *(self._labels[each] for each in op.successors)])
        attributes = ", ".join(f"{key}={value!r}" for key, value in op.attributes.items())
        types = ", ".join(str(each.type) for each in op.results)
        line = _words(
            results and f"{results} =",
            op.name,
            operands,
            attributes and f"{{{attributes}}}",
            types and f": {types}",
            "{" if op.blocks else "",
        )
        note = self._note(op)
        yield f"{line}  // {note}" if note else line
        for block in op.blocks:
            if block.arguments:
                yield f"^({self._arguments(block)})"
            yield from self._ops(block)
            yield "}" if block is op.blocks[-1] else "} {"

    def _arguments(self, block: Block) -> str:
        return ", ".join(f"{self._name(each)}: {each.type}" for each in block.arguments)

    def _name(self, value: Value) -> str:
        if value not in self._names:
            earlier = self._uses_of_name[value.name]
            self._uses_of_name[value.name] += 1
            if not value.name:
                self._names[value] = f"%{next(self._numbers)}"
            else:
                self._names[value] = f"%{value.name}.{earlier}" if earlier else f"%{value.name}"
        return self._names[value]


def _words(*words: str) -> str:
    return " ".join(filter(None, words))
