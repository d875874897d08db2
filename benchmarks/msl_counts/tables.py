"""python -m benchmarks.msl_counts.tables, in a Python that has triton-mps: prints the counts as Markdown."""

from collections.abc import Callable, Iterable

from benchmarks.msl_counts import counting, loops
from benchmarks.msl_counts.loops import Step


def _each(values: Iterable[object]) -> str:
    return ", ".join(map(str, values)) or "0"


def _counted(step: Step, prefix: str) -> str:
    return _each(f"{count:g} {what.removeprefix(prefix)}" for what, count in step.counts.items() if prefix in what)


ROWS: dict[str, Callable[[Step], object]] = {
    "Threads": lambda step: step.threads,
    "Type of the factors' fragments": lambda step: _each(dict.fromkeys(dot.factors for dot in step.dots)),
    "Grid of sums": lambda step: _each("{}x{}".format(*dot.grid) for dot in step.dots),
    "Live registers: sums and right fragments": lambda step: _each(dot.live_registers for dot in step.dots),
    "Device loads": lambda step: _counted(step, "load "),
    "Elements stored to threadgroup memory": lambda step: f"{step.total(counting.STORES):g}",
    "Elements read from it singly": lambda step: f"{step.total(counting.READS):g}",
    "Barriers": lambda step: f"{step.total('threadgroup_barrier'):g}",
    "`simdgroup_load`": lambda step: f"{step.total('simdgroup_load'):g}",
    "`simdgroup_multiply_accumulate`": lambda step: f"{step.total('simdgroup_multiply'):g}",
    "Shuffles": lambda step: _counted(step, "shuffle "),
    "Row pitch, in elements": lambda step: _each(pitch for dot in step.dots for pitch in dot.pitches.values()),
    "Threadgroup bytes": lambda step: f"{step.threadgroup_bytes:,}",
    "64-bit offsets carried round the loop": lambda step: step.carried_offsets,
}


def counts(dtype: str) -> str:
    steps = {
        "matmul 64x64x32": loops.matmul(dtype),
        "the same, sizes such as 1000": loops.matmul(dtype, short_by=4),
        "attention, head 64, 64 by 32": loops.attention(dtype, 64),
        "attention, head 128, 64 by 32": loops.attention(dtype, 128),
    }
    rows = ([title, *map(cell, steps.values())] for title, cell in ROWS.items())
    return _table([dtype, *steps], rows)


def tutorial_tiles() -> str:
    def cell(dtype: str, tile: tuple[int, int, int, int]) -> str:
        (dot,) = loops.dots_of_matmul(dtype, tile)
        return "; ".join(["{}x{}".format(*dot.grid), *(f"**{rule}**" for rule in dot.broken_rules())])

    dtypes = "float16", "bfloat16", "float32", "float8_e4m3fn"
    rows = (["{}x{}x{}, {} warps".format(*tile), *(cell(d, tile) for d in dtypes)] for tile in loops.TUTORIAL_TILES)
    return _table(["The tutorial's tile: its grid, and any rule that it breaks", *dtypes], rows)


def _table(head: list[str], rows: Iterable[Iterable[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (head, ["---"] * len(head), *rows))


if __name__ == "__main__":
    print("For one thread, in one step of the loop. These are counts, and no measure of time.")
    for table in (*map(counts, ("float16", "bfloat16", "float32")), tutorial_tiles()):
        print(f"\n{table}")
