"""`device_print` and `device_assert`, as records in the log that shader.py describes."""

from collections.abc import Sequence

from triton_apple.emit import barriers, reductions
from triton_apple.emit.elements import bits_of
from triton_apple.emit.memory import RELAXED
from triton_apple.emit.source import Access, Source, Tile
from triton_apple.ir.nodes import POINTER, Op
from triton_apple.shader import FAILURE_WORD, HEADER_WORDS, Report


class Reports(list[Report]):
    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source = source

    def print(self, op: Op, tiles: Sequence[Tile], in_step: bool) -> None:
        """`in_step` is false inside a combine function, where each thread works on values of its own."""
        prefix, is_hex = op.attributes["prefix"], op.attributes["hex"]
        if not tiles:
            self.append(Report("print", prefix, op.location))
            with self.source.when("tt_thread == 0" if in_step else "true"):
                self._record("0")
        for i, (tile, value) in enumerate(zip(tiles, op.operands, strict=True)):
            element = "u64" if tile.element == POINTER else tile.element
            if element in ("i8", "i16", "i32", "i64") and not op.attributes["isSigned"][i]:
                element = f"u{element[1:]}"
            text = f"{prefix}(operand {i}) " if len(tiles) > 1 else prefix
            self.append(Report("print", text, op.location, value.type.shape, (element,), is_hex))
            layout = tile.layout
            with (
                self.source.when(layout.is_first_copy if in_step else "true"),
                self.source.repeat(layout.register_count) as register,
            ):
                self._record(layout.index(register), bits_of(tile[register], tile.element))

    def assertion(self, op: Op, holds: Tile, in_step: bool) -> None:
        """A program stops at a failed assertion, since what follows may rely on it to stay in bounds."""
        source, layout = self.source, holds.layout
        self.append(Report("assert", op.attributes["message"], op.location, op.operand("condition").type.shape))
        with (
            source.repeat(layout.register_count) as register,
            source.when(f"!{holds[register]}", layout.is_first_copy if in_step else "true"),
        ):
            self._record_failure(layout.index(register))
        if in_step:  # threads must leave together, or those that stay would wait at a barrier for ever
            whole_tile = range(layout.bits)
            (everywhere,) = reductions.reduce(source, [holds], whole_tile, lambda pair: [" && ".join(pair)], "and")
            source.line(f"if (!{everywhere['0']}) return;")

    def give_up_waiting(self, loop: Op) -> None:
        """All threads come here together."""
        self.append(Report("wait", "", loop.location))
        with self.source.when("tt_thread == 0"):
            self._record_failure("0")
        self.source.line("return;")

    def stop_after_a_failure(self) -> None:
        """For the start of a program that runs in order. The barrier keeps its own failure out of what it reads."""
        has_failed = self.source.let("bool", f"atomic_load_explicit(tt_log + {FAILURE_WORD}, {RELAXED}) != 0")
        self.source.line(Access(frozenset(), barriers.EVERYTHING))
        self.source.line(f"if ({has_failed}) return;")

    def _record_failure(self, element: str) -> None:
        self.source.line(f"atomic_store_explicit(tt_log + {FAILURE_WORD}, {len(self)}u, {RELAXED});")
        self._record(element)

    def _record(self, element: str, bits: str | None = None) -> None:
        words = HEADER_WORDS + (2 if bits else 0)
        self.source.line(f"tt_report(tt_log, {len(self) - 1}, tt_program, {element}, {words}, {bits or 0});")
