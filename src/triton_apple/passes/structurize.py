"""Turns a function's blocks into nested `scf.if`, as Metal has no goto.

The front end branches only for an `if` that holds a `return`, so the blocks form no cycle. No block is copied: one that
several paths reach comes after them, behind a flag that they set.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from triton_apple.ir.builder import Builder
from triton_apple.ir.nodes import Block, Op, Type, Value
from triton_apple.shader import Unsupported

FLAG = Type("i1")


class _Jump(NamedTuple):
    taken: Value | None  # None if it is the only way on
    arguments: list[Value]
    edges: int  # how many of the target's incoming edges it stands for


@dataclass
class _Path:
    ops: list[Op] = field(default_factory=list)
    jumps: dict[Block | None, _Jump] = field(default_factory=dict)  # None is the function's end


def structurize(function: Op) -> None:
    """Leaves one block. Where a block had arguments, `forward` operations define them."""
    if not function.body.ops[-1].successors:
        return
    path = _follow(function.body, _incoming_edges(function.body), function.location)
    if list(path.jumps) != [None]:
        raise Unsupported(
            "a jump backwards is not supported", "write the loop with `for` or `while`", function.location
        )
    function.body.ops = [*path.ops, Op("tt.return", path.jumps[None].arguments)]


def _incoming_edges(entry: Block) -> Counter[Block]:
    edges: Counter[Block] = Counter()
    pending = [entry]
    while pending:
        for successor in pending.pop().ops[-1].successors:
            edges[successor] += 1
            if edges[successor] == 1:
                pending.append(successor)
    return edges


def _follow(block: Block, edges: Counter[Block], location: str) -> _Path:
    """The block, and every block that can be reached only through it."""
    *ops, last = block.ops
    if last.name == "cf.cond_br":
        split = 1 + len(last.successors[0].arguments)
        sides = zip(last.successors, (last.operands[1:split], last.operands[split:]), strict=True)
        yes, no = (_advance(_Path([], {to: _Jump(None, passed, 1)}), edges, location) for to, passed in sides)
        path = _either(last.operands[0], yes, no, last.location)
    else:
        path = _Path([], {last.successors[0] if last.successors else None: _Jump(None, last.operands, 1)})
    return _advance(_Path(ops + path.ops, path.jumps), edges, location)


def _advance(path: _Path, edges: Counter[Block], location: str) -> _Path:
    """Appends each block whose incoming edges all leave from `path`."""
    while ready := next((to for to, jump in path.jumps.items() if to and jump.edges == edges[to]), None):
        jump = path.jumps.pop(ready)
        rest = _follow(ready, edges, location)
        rest.ops.insert(0, Op("forward", jump.arguments, results=ready.arguments))
        if path.jumps:
            assert jump.taken is not None
            rest = _either(jump.taken, rest, _Path([], path.jumps), location)
        path = _Path(path.ops + rest.ops, rest.jumps)
    return path


def _either(condition: Value, yes: _Path, no: _Path, location: str) -> _Path:
    targets = {**yes.jumps, **no.jumps}
    blocks = []
    for side in (yes, no):
        build, yielded = Builder(side.ops, location), []
        for target, example in targets.items():
            jump = side.jumps.get(target)
            yielded.append(jump.taken if jump and jump.taken else build.constant(int(jump is not None), FLAG))
            yielded += (
                jump.arguments if jump else [build.add("ub.poison", [], v.type).result for v in example.arguments]
            )
        build.add("scf.yield", yielded)
        blocks.append(Block([], side.ops))
    branch = Op("scf.if", [condition], {}, location, blocks).giving(*(value.type for value in blocks[0].yielded))
    results, jumps = iter(branch.results), {}
    for target, example in targets.items():
        taken, edges = next(results), sum(side.jumps[target].edges for side in (yes, no) if target in side.jumps)
        jumps[target] = _Jump(taken, [next(results) for _ in example.arguments], edges)
    return _Path([branch], jumps)
