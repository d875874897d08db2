"""Finds where a kernel's programs depend on each other, in which case they must run one after another.

Metal promises neither that a waiting program lets another one run, nor that one program sees another's stores. Its
atomics order nothing but themselves, and none has 64 bits. Between two dispatches, all of that holds.

This is a heuristic. It knows two patterns, and the harmless neighbour of each:

    a wait      while tl.atomic_cas(lock, 0, 1) == 1: pass
    but not     while tl.atomic_cas(p, old, old * 2) != old: old = tl.load(p)      a retry, which some program wins

    a signal    tl.store(parts + pid, x); if tl.atomic_add(count, 1) == last: tl.load(parts + ...)
    but not     job = tl.atomic_add(count, 1); tl.store(out + job, tl.load(out + job) + 1)      a queue of work
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from triton_apple.analysis.points_to import PointsTo
from triton_apple.ir.control_flow import control_operands
from triton_apple.ir.dependencies import Needs, Node, dependencies, reachable
from triton_apple.ir.enums import ATOMIC_KINDS
from triton_apple.ir.nodes import Block, Op, Value
from triton_apple.ir.operations import ACCESSES, ATOMICS, CONTROL_FLOW, WRITES

WAITS = "a program waits for another"
READS_OTHERS = "a program reads what others wrote"
WIDE_ATOMIC = "Metal has no 64-bit atomics"


@dataclass
class Synchronization:
    reason: str = ""  # why the programs must run in order, after the kernel's file and line; empty if they need not
    # The same for pairs of parameters, in case the first, which is read, shares memory with the second.
    if_overlapping: dict[tuple[int, int], str] = field(default_factory=dict)
    # Each loop that may wait, with the scalars that change for as long as it gets anywhere.
    polling_loops: dict[Op, list[Value]] = field(default_factory=dict)
    # The loads that a retry starts from. A stale value would make it fail for ever, so they must be atomic.
    reloads: set[Op] = field(default_factory=set)
    in_order: bool = False

    def overruled(self, in_order: bool | None) -> "Synchronization":
        """With the user's choice in place of ours, unless that is None. A choice of theirs needs no warning."""
        chosen = self if in_order is None else replace(self, in_order=in_order, reason="", if_overlapping={})
        # Only while no other program runs is a wait certain to be in vain.
        return replace(chosen, if_overlapping={}) if chosen.in_order else replace(chosen, polling_loops={})


def is_wide_atomic(op: Op) -> bool:
    return op.name in ATOMICS and op.result.type.element in ("i64", "f64")


def analyse(kernel: Op, points_to: PointsTo) -> Synchronization:
    found, ops = Synchronization(), list(kernel.body.walk())
    if not any(op.name in ATOMICS or op.name == "scf.while" or op.attributes.get("isVolatile") for op in ops):
        return found
    needs = dependencies(kernel.body)
    reasons = [f"{op.location}: {WIDE_ATOMIC}" for op in ops if is_wide_atomic(op)]
    unlocked = {op.operand("pointer") for op in ops if op.name == "tt.store" or _kind(op) == "xchg"}
    for loop in (op for op in ops if op.name == "scf.while"):
        reasons += [f"{op.location}: {WAITS}" for op in _waits(loop, needs, points_to, unlocked, found)]
    for read, written, location in _signalled_reads(ops, needs, points_to, found.reloads):
        if read == written:
            reasons.append(f"{location}: {READS_OTHERS}")
        else:
            found.if_overlapping.setdefault((read, written), f"{location}: {READS_OTHERS}")
    if reasons:
        found.in_order, found.reason = True, reasons[0]
    return found


def _kind(op: Op) -> str:
    return ATOMIC_KINDS[op.attributes["atomic_rmw_op"]] if op.name == "tt.atomic_rmw" else ""


def _counts(op: Op) -> bool:
    """Whether it gives another answer each time, even if no other program acts."""
    return _kind(op) in ("add", "fadd", "xor") and op.operand("value").constant != 0


def _is_plain_load(op: Op) -> bool:
    return op.name == "tt.load" and not op.attributes.get("isVolatile")


def _waits(loop: Op, needs: Needs, points_to: PointsTo, unlocked: set[Value], found: Synchronization) -> list[Op]:
    """The reads whose answer must be changed by another program for `loop` to end."""
    inside = [op for block in loop.blocks for op in block.walk()]
    carried = [value for block in loop.blocks for value in block.arguments]
    # What flows into each value on one trip or from the last one. Being inside the loop is no cause in itself.
    nodes: list[Node] = [*inside, *carried, *(value for op in inside for value in _defined_by(op))]
    flows: Needs = {node: [each for each in needs[node] if each is not loop] for node in nodes}
    deciding = reachable(control_operands(loop), flows)
    reads = [op for op in inside if op in deciding and op.name in ACCESSES]
    if not reads:
        return []
    scalars = [*carried, *_read_or_reduced(loop.blocks)]
    found.polling_loops[loop] = [value for value in scalars if value in deciding and value.type.size == 1]

    retried = _retried(reads, flows, unlocked)
    found.reloads |= {op for op in retried if op.name == "tt.load"}
    moving = {value for value in carried if _advances(value, flows)}
    updates = Counter(op.operand("pointer") for op in inside if op.name in ATOMICS)
    written = {buffer for op in inside if op.name in WRITES for buffer in points_to.of(op.operand("pointer"))}

    def waits(read: Op) -> bool:
        pointer = read.operand("pointer")
        if read in retried or not moving.isdisjoint(reachable([pointer], flows)):  # as in a search of a table
            return False
        if _is_plain_load(read):
            return moving.isdisjoint(deciding) and written.isdisjoint(points_to.of(pointer)) and not retried
        return not _counts(read) or updates[pointer] > 1  # a semaphore takes its count back

    return [read for read in reads if waits(read)]


def _defined_by(op: Op) -> list[Value]:
    return [*op.results, *(value for block in op.blocks for value in block.arguments)]


def _read_or_reduced(blocks: list[Block]) -> Iterator[Value]:
    for op in (op for block in blocks for op in block.ops):
        if op.name in CONTROL_FLOW:
            yield from _read_or_reduced(op.blocks)
        elif op.name in ACCESSES or op.name == "tt.reduce":
            yield from op.results


def _advances(variable: Value, flows: Needs) -> bool:
    """Whether its next value is worked out from its last, by some operation other than an atomic."""
    without_atomics = {node: [] if isinstance(node, Op) and node.name in ATOMICS else to for node, to in flows.items()}
    sources = reachable(flows[variable], without_atomics)
    changers = (
        op for op in sources if isinstance(op, Op) and op.name not in CONTROL_FLOW and op.name != "arith.select"
    )
    return any(variable in reachable([op], without_atomics) for op in changers)


def _retried(reads: list[Op], flows: Needs, unlocked: set[Value]) -> set[Op]:
    """Each swap that expects what the loop last saw at its address, and the reads that saw it.

    If the kernel also overwrites that address, it is a lock that is tested before it is taken.
    """
    retried: set[Op] = set()
    for swap in (op for op in reads if op.name == "tt.atomic_cas" and op.operand("pointer") not in unlocked):
        pointer, expected = swap.operand("pointer"), swap.operand("expected")
        sources = reachable([expected], flows)
        if seen := [op for op in reads if op in sources and op.operand("pointer") is pointer]:
            retried.update(seen, [swap])
    return retried


def _signalled_reads(
    ops: list[Op], needs: Needs, points_to: PointsTo, reloads: set[Op]
) -> Iterator[tuple[int, int, str]]:
    """Each read that follows from a signal, with each buffer whose writes it might be after, and the read's line.

    A signal is an address that is read atomically. Sets of signals are held as bits, so that this takes linear time.
    """
    accesses = [op for op in ops if op.name in ACCESSES]
    used = {value for op in ops for value in op.operands}
    atomic_buffers = {buffer for op in accesses if op.name in ATOMICS for buffer in points_to.of(op.operand("pointer"))}
    bit_of: dict[Value, int] = {}
    not_counters = 0
    signals: dict[Node, int] = {}
    for op in (op for op in accesses if op.results and op.result in used):
        if not _is_plain_load(op) or not atomic_buffers.isdisjoint(points_to.of(op.operand("pointer"))):
            signals[op] = bit_of.setdefault(op.operand("pointer"), 1 << len(bit_of))
            not_counters |= 0 if _counts(op) else signals[op]
    causes = _spread(signals, needs)

    # If a counter decides every write to a buffer, it hands out the parts of that buffer, and nothing is shared.
    deciding_all_writes: dict[int, int] = {}
    for write in (op for op in accesses if op.name in WRITES):
        own = bit_of.get(write.operand("pointer"), 0) if write.name in ATOMICS else 0
        for buffer in points_to.of(write.operand("pointer")):
            deciding_all_writes[buffer] = deciding_all_writes.get(buffer, -1) & (causes[write] | own)

    for read in (op for op in accesses if op.results and op.result in used):
        is_atomic = read.name in ATOMICS or read in reloads
        after = causes[read] & ~signals.get(read, 0)
        for written, handing_out in deciding_all_writes.items():
            if after & ~(handing_out if is_atomic else handing_out & ~not_counters):
                yield from ((buffer, written, read.location) for buffer in points_to.of(read.operand("pointer")))


def _spread(signals: dict[Node, int], needs: Needs) -> defaultdict[Node, int]:
    """For each operation and value, the signals that it depends on."""
    users: defaultdict[Node, list[Node]] = defaultdict(list)
    for node, needed in needs.items():
        for each in needed:
            users[each].append(node)
    causes = defaultdict(int, signals)
    # In the kernel's order, so that only loops make a node come up twice.
    pending, is_pending = deque(needs), set(needs)
    while pending:
        is_pending.remove(node := pending.popleft())
        for user in users[node]:
            if causes[node] & ~causes[user]:
                causes[user] |= causes[node]
                if user not in is_pending:
                    pending.append(user)
                    is_pending.add(user)
    return causes
