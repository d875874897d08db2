"""Structurisation: turns a function's jumps into `scf.if`, as Metal has no goto.

The front end jumps only for an `if` that holds a `return`, so the blocks form no cycle. No block is copied. A block
that one path reaches is nested in that path's branch. One that several reach comes after them, behind a flag:

    if a:                   go_on = if a:
        if b: return                    yield (if b: yield False, else: yield True)
    rest                            else: yield True
                            if go_on: rest

Each early return nests the rest of the function one level deeper. So a function with very many is laid out flat
instead, with every block behind a flag of its own.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from triton_apple.ir.builder import Builder
from triton_apple.ir.control_flow import reachable_blocks
from triton_apple.ir.nodes import Block, Op, Type, Value
from triton_apple.shader import Unsupported

FLAG = Type("i1")
# Clang allows 256 levels of braces, which this function shares with its loops, its callers and its callees.
MOST_NESTED_BRANCHES = 32
# Where a jump goes: to a block, or with None to the function's end.
Target = Block | None


class _Jump(NamedTuple):
    taken: Value | None  # None if it is the only way on
    arguments: list[Value]
    edges: int = 1  # how many of the target's incoming edges it stands for


@dataclass
class _Path:
    """Straight-line code, and the jumps that may leave its end."""

    ops: list[Op] = field(default_factory=list)
    jumps: dict[Target, _Jump] = field(default_factory=dict)


def structurize(function: Op) -> None:
    """Leaves one block. Where a block had arguments, `forward` operations define them."""
    blocks = reachable_blocks(function.body)
    successors = {block: block.terminator.successors for block in blocks}
    try:
        in_order = list(TopologicalSorter(successors).static_order())[::-1]
    except CycleError:
        fix = "write the loop with `for` or `while`"
        raise Unsupported("a jump backwards is not supported", fix, function.location) from None
    if sum(len(each) > 1 for each in successors.values()) > MOST_NESTED_BRANCHES:
        function.body.ops = _flat(in_order, function.location)
    elif len(blocks) > 1:
        incoming_edges = Counter(target for each in successors.values() for target in each)
        path = _follow(function.body, incoming_edges, function.location)
        function.body.ops = [*path.ops, Op("tt.return", path.jumps[None].arguments)]


def _exits(terminator: Op) -> list[tuple[Target, list[Value]]]:
    """Where it may go, with the values that it passes. A conditional jump takes the first if its condition holds."""
    passed = terminator.variadic("values")
    if terminator.name != "cf.cond_br":
        return [(terminator.successors[0] if terminator.successors else None, passed)]
    if_true, if_false = terminator.successors
    return [(if_true, passed[: len(if_true.arguments)]), (if_false, passed[len(if_true.arguments) :])]


def _branch(condition: Value, sides: list[tuple[list[Op], list[Value]]], location: str) -> Op:
    """An `scf.if`, from the operations of each side and the values that it yields."""
    blocks = [Block([], [*ops, Op("scf.yield", list(yielded), location=location)]) for ops, yielded in sides]
    return Op("scf.if", [condition], {}, location, blocks).giving(*(value.type for value in blocks[0].yielded))


def _placeholders(build: Builder, values: list[Value]) -> list[Value]:
    """For a side that does not compute them, after which they are never read."""
    return [build.add("ub.poison", [], each.type).result for each in values]


# The nested form.


def _follow(block: Block, edges: Counter[Block], location: str) -> _Path:
    """The block, and every block that can be reached only through it."""
    *ops, last = block.ops
    exits = [_Path([], {target: _Jump(None, passed)}) for target, passed in _exits(last)]
    if last.name == "cf.cond_br":
        if_true, if_false = (_advance(each, edges, location) for each in exits)
        path = _either(last.operand("condition"), if_true, if_false, last.location)
    else:
        (path,) = exits
    return _advance(_Path(ops + path.ops, path.jumps), edges, location)


def _advance(path: _Path, edges: Counter[Block], location: str) -> _Path:
    """Appends each block whose incoming edges all leave from `path`."""
    while ready := next((to for to, jump in path.jumps.items() if to and jump.edges == edges[to]), None):
        jump = path.jumps.pop(ready)
        rest = _follow(ready, edges, location)
        rest.ops.insert(0, Op("forward", jump.arguments, results=ready.arguments))
        if path.jumps:  # the block runs only if none of those was taken
            assert jump.taken is not None
            rest = _either(jump.taken, rest, _Path([], path.jumps), location)
        path = _Path(path.ops + rest.ops, rest.jumps)
    return path


def _either(condition: Value, if_true: _Path, if_false: _Path, location: str) -> _Path:
    """One `scf.if` of both. For each target of either it gives a flag, and then the values that go there."""
    targets = {**if_true.jumps, **if_false.jumps}
    sides = []
    for side in (if_true, if_false):
        build, yielded = Builder(side.ops, location), []
        for target, example in targets.items():
            if jump := side.jumps.get(target):
                yielded += [jump.taken or build.constant(1, FLAG), *jump.arguments]
            else:
                yielded += [build.constant(0, FLAG), *_placeholders(build, example.arguments)]
        sides.append((side.ops, yielded))
    branch = _branch(condition, sides, location)

    results, jumps = iter(branch.results), {}
    for target, example in targets.items():
        taken, arguments = next(results), [next(results) for _ in example.arguments]
        edges = sum(side.jumps[target].edges for side in (if_true, if_false) if target in side.jumps)
        jumps[target] = _Jump(taken, arguments, edges)
    return _Path([branch], jumps)


# The flat form.


def _flat(blocks: list[Block], location: str) -> list[Op]:
    """`blocks` are in an order in which each comes before those that it jumps to."""
    build = Builder([], location)
    outliving = _outliving_their_blocks(blocks)
    outside: dict[Value, Value] = {}  # what stands for each of those, after the branch that computes it
    arrivals: defaultdict[Target, list[tuple[Value, list[Value]]]] = defaultdict(list)
    for block in blocks:
        *ops, last = block.ops
        for op in Block([], ops).walk():
            op.operands = [outside.get(each, each) for each in op.operands]
        if block is blocks[0]:
            is_reached = build.constant(1, FLAG)
            build.ops += ops
        else:
            is_reached, arguments = _arrive(build, arrivals[block])
            build.ops.append(Op("forward", arguments, results=block.arguments))
            kept = [result for op in ops for result in op.results if result in outliving]
            skipped = Builder([], location)
            sides = [(ops, kept), (skipped.ops, _placeholders(skipped, kept))]
            build.ops.append(branch := _branch(is_reached, sides, location))
            outside.update(zip(kept, branch.results, strict=True))

        last.operands = [outside.get(each, each) for each in last.operands]
        flags = [is_reached]
        if last.name == "cf.cond_br":
            holds = build.binary("arith.andi", is_reached, last.operand("condition"))
            flags = [holds, build.binary("arith.xori", is_reached, holds)]
        for flag, (target, passed) in zip(flags, _exits(last), strict=True):
            arrivals[target].append((flag, passed))
    _, returned = _arrive(build, arrivals[None])
    return [*build.ops, Op("tt.return", returned)]


def _outliving_their_blocks(blocks: list[Block]) -> set[Value]:
    """The values that a jump or another block uses."""
    used: set[Value] = set()
    for block in blocks:
        own = {result for op in block.ops for result in op.results}
        used.update(each for op in block.walk() for each in op.operands if each not in own or op is block.terminator)
    return used


def _arrive(build: Builder, jumps: list[tuple[Value, list[Value]]]) -> tuple[Value, list[Value]]:
    """Whether any of the jumps was taken, and the values that it passed."""
    (is_reached, values), *others = jumps
    for taken, passed in others:
        is_reached = build.binary("arith.ori", is_reached, taken)
        if passed:
            build.ops.append(choice := _branch(taken, [([], passed), ([], values)], build.location))
            values = choice.results
    return is_reached, list(values)
