"""Launches one compiled kernel."""

import functools
import itertools
import operator
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from triton_apple import signature
from triton_apple.errors import InOrderWarning, MisplacedTensorError, MPSError, SubnormalWarning
from triton_apple.runtime import arguments, log, pipelines
from triton_apple.runtime.devices import Device
from triton_apple.shader import MAX_THREADS, THREADGROUP_BYTES, Shader

MAX_THREADS_ON_AN_AXIS = 2**32 - 1
# Metal reports no registers and no clocks, but programs size their grids and prune their tiles by them. So these are
# nominal: the figures of an M1, the smallest chip, with the clocks in kHz.
REGISTERS_OF_A_CORE = 53_248
NOMINAL_CLOCKS = {"sm_clock_rate": 1_278_000, "mem_clock_rate": 2_133_000, "mem_bus_width": 128}
# With no more than this, the usual arithmetic finds room on a core for at least one group of any size.
REGISTERS_OF_A_THREAD = REGISTERS_OF_A_CORE // MAX_THREADS


class Loader:
    """Triton's `driver.utils`. It loads nothing: which variant of a kernel is needed is known only at a launch."""

    def __init__(self, device: Device) -> None:
        self._device = device

    def get_device_properties(self, index: int) -> dict[str, int]:
        return {
            "max_shared_mem": THREADGROUP_BYTES,
            "max_num_regs": REGISTERS_OF_A_CORE,
            "multiprocessor_count": self._device.cores,
            "warpSize": 32,
            **NOMINAL_CLOCKS,
        }

    def load_binary(self, name: str, binary: bytes, shared: int, index: int) -> tuple[str, bytes, int, int, int]:
        """The module, the function, registers, spills, and the most threads."""
        return name, binary, REGISTERS_OF_A_THREAD, 0, MAX_THREADS

    def unload_module(self, module: str) -> None:
        """Whatever was loaded goes with its Launcher."""


class _Variant:
    """The kernel, compiled for one way in which its tensors overlap."""

    def __init__(self, device: Device, shader: Shader, aliases: Mapping[int, int], metallib: bytes | None) -> None:
        overlaps = shader.in_order_if_overlapping
        reasons = [why for read, written, why in overlaps if aliases.get(read, read) == aliases.get(written, written)]
        self.why_in_order = reasons[0] if reasons else shader.why_in_order
        self._binding = binding = signature.bind(shader, aliases, in_order=bool(reasons))
        self.in_order = binding.in_order
        self.kernel = pipelines.build(device, shader, signature.source(shader, binding), None if aliases else metallib)
        self._encoders = [
            (index, arguments.encoder(parameter.element, index in binding.packed))
            for index, parameter in enumerate(shader.parameters)
            if not parameter.is_pointer
        ]

    def buffers(self, values: list[Any]) -> list[Any]:
        binding = self._binding
        for index, encode in self._encoders:
            values[index] = encode(values[index])
        for index, first in binding.aliases.items():
            values[index] = _start(values[index]) - _start(values[first])
        if not binding.has_array:
            return values
        return [*(values[index] for index in binding.direct), [values[index] for index in binding.packed]]


class _Shortcut:
    """For the usual launch, whose arguments Metal takes as they are: plain tensors apart, ints and floats.

    A launch that has the same Python types as one that was examined in full need only have its tensors checked.
    """

    def __init__(self, device: Device, kernel: Any, shader: Shader, kept: list[int], types: list[type]) -> None:
        self.kernel, self.group_size, self.values = kernel, (shader.threads, 1, 1), arguments.picker(kept)
        self._tensors = arguments.picker([index for index, each in enumerate(shader.parameters) if each.is_pointer])
        self._types, self._holds_apart = types, device.holds_apart

    @classmethod
    def after(
        cls, device: Device, kernel: Any, shader: Shader, kinds: arguments.Signature, given: Sequence[Any]
    ) -> "_Shortcut | None":
        pairs = list(zip(kinds.values(), given, strict=False))
        kept = [index for index, (kind, _) in enumerate(pairs) if kind != "constexpr"]
        if signature.bind(shader).has_array or not all(arguments.passes_unchanged(*pairs[index]) for index in kept):
            return None
        return cls(device, kernel, shader, kept, [type(given[index]) for index in kept])

    def fits(self, values: Sequence[Any]) -> bool:
        return [*map(type, values)] == self._types and self._holds_apart(self._tensors(values))


class Launcher:
    def __init__(self, device: Device, source: Any, metadata: Any) -> None:
        self._device = device
        self._shader = shader = Shader.from_json(metadata.shader)
        self._has_metallib = getattr(metadata, "has_metallib", False)
        self._signature = source.signature
        self._flatten = arguments.flattener(source.signature)
        self._pointers = [index for index, parameter in enumerate(shader.parameters) if parameter.is_pointer]
        self._variants: dict[tuple[tuple[int, int], ...], _Variant] = {}
        self._shortcut: _Shortcut | None = None

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: int,
        binary: bytes,
        packed_metadata: tuple[()],
        launch_metadata: Any,
        enter_hook: Callable[[Any], None] | None,
        exit_hook: Callable[[Any], None] | None,
        *given: Any,
    ) -> None:
        # Triton always passes its chains of hooks, and calling an empty one costs a tenth of a launch.
        if enter_hook is not None and getattr(enter_hook, "calls", True):
            enter_hook(launch_metadata)
        size = self._shader.threads
        threads = x, y, z = operator.index(x) * size, operator.index(y), operator.index(z)
        if not 0 <= x | y | z <= MAX_THREADS_ON_AN_AXIS:
            what = f"the grid of {self._shader.name} is {(x // size, y, z)}, with {size} threads in each program"
            raise MPSError(what, "keep the number of threads along each axis from 0 to 2**32 - 1")
        if x and y and z:
            if (known := self._shortcut) and known.fits(values := known.values(given)):
                known.kernel(*values, threads=threads, group_size=known.group_size)
            else:
                self._launch(threads, binary, given)
        if exit_hook is not None and getattr(exit_hook, "calls", True):
            exit_hook(launch_metadata)

    def _launch(self, threads: tuple[int, int, int], binary: bytes, given: Sequence[Any]) -> None:
        device, shader = self._device, self._shader
        values = self._flatten(given)
        allocations = []
        for index in self._pointers:
            given_here = values[index]
            # Metal wants a buffer even for a null pointer, which a signature written by hand allows.
            values[index] = tensor = device.new_words(4, ()) if given_here is None else arguments.unwrap(given_here)
            if not hasattr(tensor, "data_ptr") or not device.holds(tensor):
                raise self._misplaced(tensor, given)
            allocations.append(device.allocation(tensor))
        aliases = self._aliases(values, allocations) if len(set(allocations)) < len(allocations) else ()
        if is_new := aliases not in self._variants:
            for message in shader.warnings:
                _warn_once(message, SubnormalWarning)
            metallib = binary if self._has_metallib else None
            self._variants[aliases] = _Variant(device, shader, dict(aliases), metallib)
        variant = self._variants[aliases]
        buffers = variant.buffers(values)
        if shader.reports:
            buffers.append(log.new(device, shader))
        if variant.in_order:
            self._run_in_order(variant, buffers, (threads[0] // shader.threads, *threads[1:]))
        else:
            variant.kernel(*buffers, threads=threads, group_size=(shader.threads, 1, 1))
        if shader.reports:
            log.report(device, shader, buffers[-1])
        elif is_new and not aliases and not variant.in_order:
            self._shortcut = _Shortcut.after(device, variant.kernel, shader, self._signature, given)

    def _run_in_order(self, variant: _Variant, buffers: list[Any], grid: tuple[int, int, int]) -> None:
        """One dispatch for each program, with x changing fastest. Metal ends each one before it starts the next."""
        shader = self._shader
        if variant.why_in_order and grid != (1, 1, 1):
            _warn_once(
                f"{variant.why_in_order}, so the programs of {shader.name} run one after another, which is slow. "
                "Pass in_order=True to accept that, or see 'Programs in order' in triton-forge's docs/mac.md",
                InOrderWarning,
            )
        at, group = len(buffers) - 1 - bool(shader.reports), (shader.threads, 1, 1)
        scalars = buffers[at]
        for z, y, x in itertools.product(*map(range, reversed(grid))):
            buffers[at] = [*scalars, x, y, z, *grid]
            variant.kernel(*buffers, threads=group, group_size=group)

    def _aliases(self, values: Sequence[Any], allocations: Sequence[int]) -> tuple[tuple[int, int], ...]:
        """Pairs each pointer with the lowest one into the same memory, unless the kernel only reads that memory.

        A kernel may reach past the end of a view, so the views' own extents prove nothing.
        """
        sharing: dict[int, list[int]] = {}
        for index, allocation in zip(self._pointers, allocations, strict=True):
            sharing.setdefault(allocation, []).append(index)
        pairs: list[tuple[int, int]] = []
        for indices in sharing.values():
            if any(self._shader.parameters[index].is_written for index in indices):
                first = min(indices, key=lambda index: _start(values[index]))
                pairs += [(index, first) for index in indices if index != first]
        return tuple(pairs)

    def _misplaced(self, tensor: Any, given: Sequence[Any]) -> MPSError:
        wanted = self._device.torch_type
        found = f"it is on {tensor.device}" if hasattr(tensor, "device") else f"it is of type {type(tensor).__name__}"
        argument = f"argument {arguments.name_of(tensor, self._signature, given)} of {self._shader.name}"
        what = f"{argument} is not {'an' if wanted == 'mps' else 'a'} {wanted.upper()} tensor: {found}"
        return MisplacedTensorError(what, f'move it with .to("{wanted}")')


def _start(tensor: Any) -> int:
    """Orders the views of one storage, in bytes. PyTorch's `data_ptr()` would not: it is 0 for any empty view."""
    if hasattr(tensor, "storage_offset"):
        return int(tensor.storage_offset() * tensor.element_size())
    return int(tensor.data_ptr())


@functools.cache
def _warn_once(message: str, category: type[Warning]) -> None:
    """Python's own filter would repeat it for each of the autotuner's candidates, if warnings are set to `always`."""
    warnings.warn(message, category, stacklevel=1)
