"""Launches a kernel in its checked form, which is generated again from its TTIR, and makes each check in turn."""

import array
import dataclasses
import operator
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from triton_apple import check_table, lowering, signature
from triton_apple.check_table import Slot
from triton_apple.checking import accesses, nvidia, tensors, undefined
from triton_apple.checking.findings import Finding
from triton_apple.checking.sessions import Session
from triton_apple.ir.nodes import element_bytes
from triton_apple.runtime import arguments
from triton_apple.runtime.devices import AppleGPU, CPUStandIn, Device
from triton_apple.runtime.launcher import Launcher
from triton_apple.runtime.pipelines import BuildError
from triton_apple.safety import fallbacks
from triton_apple.shader import Shader, Unsupported
from triton_apple.stand_in import races

TABLE_ARGUMENT = "the table of checks"  # which can be the name of no other


class CheckedLauncher:
    def __init__(self, usual: Any, make: Callable[[Any, Any], Any], device: Device, source: Any, metadata: Any) -> None:
        self._usual, self._make, self._device, self._source, self._metadata = usual, make, device, source, metadata
        self._flatten = arguments.flattener(source.signature)
        self._parameters = Shader.from_json(metadata.shader).parameters
        self._on_the_host = isinstance(device, CPUStandIn)
        self._name, self._location = metadata.name, lowering.load_kernel(metadata.ttir).location
        self._refusal: Unsupported | None = None
        try:
            shader, self._sites = self._generate()
        except Unsupported as refusal:
            self._refusal = refusal
            return
        with_table = SimpleNamespace(signature={**source.signature, TABLE_ARGUMENT: "*i64"})
        self._launcher = Launcher(device, with_table, SimpleNamespace(shader=dataclasses.asdict(shader)))

    def _generate(self) -> tuple[Shader, list[check_table.Site]]:
        metadata = self._metadata
        if isinstance(self._device, AppleGPU):
            metadata = fallbacks.as_the_self_check_allows(self._device, metadata)
        choices = metadata.num_warps, metadata.plain, metadata.without, metadata.enable_fp_fusion, metadata.in_order
        shader, sites = lowering.generate_checked(metadata.ttir, *choices, on_the_host=self._on_the_host)
        if signature.buffer_count(shader, signature.bind(shader)) > signature.MAX_BUFFERS:
            raise Unsupported("its tensors leave no buffer for the checks", "stack the tensors of one type")
        return shader, sites

    def __call__(self, session: Session, x: int, y: int, z: int, *rest: Any) -> None:
        """After the session, it takes the arguments of a `Launcher`."""
        *plumbing, enter_hook, exit_hook = rest[:6]
        given, grid = rest[6:], (operator.index(x), operator.index(y), operator.index(z))
        session.note_kernel(self._name)
        if session.is_first((self, "nvidia")):
            for finding in nvidia.findings(self._name, self._metadata.ttir):
                session.report(finding)
        if self._refusal:
            self._say_unchecked(session, f"it cannot be checked, as {self._refusal.what}", self._refusal.fix)
        if self._refusal or min(grid) <= 0:
            self._usual(x, y, z, *rest)
            return

        comparison = None
        if session.request.compare and session.is_first((self, "compare")):
            from triton_apple.checking.comparison import Comparison

            comparison = Comparison(self._source, self._metadata, self._location, grid, given)
        if enter_hook is not None:
            enter_hook(plumbing[-1])
        try:
            is_sound = self._check(session, grid, given)
        except BuildError as error:  # nothing has run yet, and the usual launcher has other forms to try
            self._say_unchecked(session, f"its checked form cannot be built. {error.what}", error.fix)
            self._usual(x, y, z, *plumbing, None, None, *given)
            is_sound = False
        if exit_hook is not None:
            exit_hook(plumbing[-1])
        if comparison and is_sound:  # or else it has no one right answer
            for finding in comparison.findings(self._make, self._device, session.request.directory):
                session.report(finding)

    def _check(self, session: Session, grid: tuple[int, int, int], given: Sequence[Any]) -> bool:
        """Says whether the launch had no error, even one that was reported before."""
        values = list(zip(self._parameters, self._flatten(given), strict=True))
        pointers = [(parameter, value) for parameter, value in values if parameter.is_pointer]
        described = [tensors.describe(each.name, value, element_bytes(each.element)) for each, value in pointers]
        for each in (each for each in described if not each.is_bounded):
            what = f"{each.name} is a {type(each.tensor).__name__}, whose size is not known"
            self._say_unchecked(session, what, "pass a PyTorch tensor or a NumPy array")
        launch = accesses.Launch(self._name, self._sites, described)

        def run(header: Sequence[int]) -> list[Slot]:
            return self._run(grid, given, [*header, *(number for each in described for number in each.limits)])

        if not self._on_the_host or not (session.wants("race") or session.wants("undefined")):
            found = list(launch.out_of_bounds(run(undefined.header())))
        else:
            regions = launch.regions([parameter.is_written for parameter, _ in pointers])
            scalars = tuple(
                value for parameter, value in values if not parameter.is_pointer and "i" in parameter.element
            )
            found = self._watch(session, launch, regions, grid, run, task=(self, "undefined", grid, scalars))
        for finding in found:
            session.report(finding)
        return not any(finding.is_error and session.wants(finding.kind) for finding in found)

    def _watch(
        self,
        session: Session,
        launch: accesses.Launch,
        regions: Sequence[races.Region],
        grid: tuple[int, int, int],
        run: undefined.Run,
        task: tuple[Any, ...],
    ) -> list[Finding]:
        """On the stand-in. Running again with poison is dear, so it is done once for each grid and set of integers."""
        is_due = session.wants("undefined") and not session.has_done(task)
        trial = undefined.Trial(launch, regions) if is_due and any(s.may_be_undefined for s in self._sites) else None
        watcher = races.Watcher(self._sites, regions, grid)
        with watcher.watching():
            slots = run(undefined.header(watcher.address))
            found = [*launch.out_of_bounds(slots), *map(launch.race, watcher.races())]
            if watcher.ran_out_of_memory:
                self._say_unchecked(session, "there was no memory to look for races", "check with smaller tensors")
            if trial and (suspects := trial.suspects(slots)) and session.is_first(task):
                found += trial.findings(suspects, run, watcher)
        return found

    def _run(self, grid: tuple[int, int, int], given: Sequence[Any], start: Sequence[int]) -> list[Slot]:
        """`start` is the table's header and its limits."""
        width = len(Slot._fields)
        words = 2 * (len(start) + len(self._sites) * check_table.SLOTS_OF_A_SITE * width)
        table = self._device.new_words(words, array.array("I", array.array("q", start).tobytes()))
        self._launcher(*grid, 0, b"", (), None, None, None, *given, table)
        noted = array.array("q", array.array("I", self._device.read_words(table, words)).tobytes())
        return [Slot(*noted[at : at + width]) for at in range(len(start), len(noted), width)]

    def _say_unchecked(self, session: Session, what: str, fix: str) -> None:
        session.report(Finding("unchecked", self._name, self._location, what, fix))
