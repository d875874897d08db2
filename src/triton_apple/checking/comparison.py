"""Runs one launch twice on copies of its tensors: in the interpreter, and as the backend usually runs it."""

import contextlib
import dataclasses
import io
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from triton.tools.tensor_descriptor import TensorDescriptor

from triton_apple.checking.findings import Finding
from triton_apple.checking.reproductions import Reproduction
from triton_apple.interpreter import launches
from triton_apple.interpreter.launches import TYPES, Bytes, Descriptor, Launch, Tensor
from triton_apple.interpreter.running import interpret
from triton_apple.runtime import arguments
from triton_apple.runtime.devices import Device
from triton_apple.shader import Shader

MOST_BYTES = 1 << 30  # of all a launch's storages, each of which is held several times over
ELEMENTS = {getattr(torch, name): element for element, name in TYPES.items()}


class Comparison:
    """Is made before the launch, to copy the memory that it starts from."""

    def __init__(self, source: Any, metadata: Any, location: str, grid: tuple[int, ...], given: Sequence[Any]) -> None:
        self._source, self._metadata, self._location = source, metadata, location
        self._storages: dict[int, tuple[int, Bytes]] = {}
        self._launch: Launch | str
        try:
            described = {name: self._described(value) for name, value in zip(source.fn.arg_names, given, strict=True)}
            self._launch = Launch(grid, described, [buffer for _, buffer in self._storages.values()])
        except (AttributeError, KeyError, ValueError) as error:
            self._launch = f"its arguments cannot be copied ({error})"

    def _described(self, value: Any) -> Any:
        if isinstance(value, TensorDescriptor):
            shape, strides, block = map(tuple, (value.shape, value.strides, value.block_shape))
            value = Descriptor(value.base, shape, strides, block, value.padding)
        return launches.converted(value, lambda part: self._copied(part) if hasattr(part, "data_ptr") else part)

    def _copied(self, given: Any) -> Tensor:
        tensor = arguments.unwrap(given)
        element = ELEMENTS[tensor.dtype] if tensor is given else given.dtype.name
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in self._storages:
            if storage.nbytes() + sum(len(buffer) for _, buffer in self._storages.values()) > MOST_BYTES:
                raise ValueError(f"they take more than {MOST_BYTES >> 30} GiB")
            whole = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(storage)
            self._storages[storage.data_ptr()] = len(self._storages), whole.to("cpu", copy=True).numpy()
        index, _ = self._storages[storage.data_ptr()]
        return Tensor(index, element, tensor.storage_offset(), tuple(tensor.shape), tensor.stride())

    def findings(self, make: Callable[[Any, Any], Any], device: Device, directory: str) -> Iterator[Finding]:
        name = self._metadata.name
        reproduction = self._interpreted()
        if isinstance(reproduction, str):
            fix = "give up the comparison for this kernel, by ignoring the kind `unchecked`"
            yield Finding("unchecked", name, self._location, f"it was not compared, as {reproduction}", fix)
        elif differences := reproduction.differences(make, device):
            path = reproduction.save(directory)
            what = f"the result is not the interpreter's. {'. '.join(differences)}."
            fix = (
                "unless the result depends on the order of the programs, or on rounding, the fault may be ours: "
                f"send us {path}, which `triton-mps replay` runs again"
            )
            yield Finding("difference", name, self._location, what, fix, differences[0].partition(":")[0])

    def _interpreted(self) -> Reproduction | str:
        if isinstance(self._launch, str):
            return self._launch
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                launch, answer = interpret(self._source.fn, self._launch)
        except Exception as error:  # it runs the user's Python, and lacks parts of the language
            return f"the interpreter cannot run it ({type(error).__name__}: {error})"
        values = arguments.flattener(self._source.signature)(list(launch.arguments.values()))
        names: list[str] = []
        for index, parameter in enumerate(Shader.from_json(self._metadata.shader).parameters):
            names.append(parameter.name if parameter.name not in ("", *names) else f"{parameter.name}#{index}")
        flat = dataclasses.replace(launch, arguments=dict(zip(names, values, strict=True)))
        return Reproduction.of(self._metadata, self._source.fn.src, flat, answer)
