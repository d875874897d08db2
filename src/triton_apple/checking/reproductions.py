"""One launch with the interpreter's answer, as a file that runs on any machine with none of the user's code.

The file is NumPy's .npz, with no pickled object. `about` is JSON: the format, the kernel's name, source, TTIR and
options, the grid, and one value for each parameter of the TTIR. Each buffer N has three arrays of bytes: `before_N`,
`after_N`, and `stored_N`, which says what type the interpreter stored there.
"""

import contextlib
import dataclasses
import hashlib
import io
import json
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from triton_apple.backend import stages
from triton_apple.backend.options import MPSOptions
from triton_apple.errors import KernelFault, MPSError
from triton_apple.interpreter import comparison
from triton_apple.interpreter.elements import NUMPY
from triton_apple.interpreter.launches import Answer, Launch, Memory, Tensor
from triton_apple.runtime.devices import Device

FORMAT = 1
OPTIONS = ("num_warps", "plain", "without", "enable_fp_fusion", "in_order")  # all that change the generated code
MOST_BYTES = 4 << 30  # once unpacked


@dataclass(frozen=True)
class Reproduction:
    name: str
    source: str
    ttir: str
    options: dict[str, Any]
    launch: Launch  # with an argument for each parameter of the TTIR
    answer: Answer

    @classmethod
    def of(cls, metadata: Any, source: str, launch: Launch, answer: Answer) -> "Reproduction":
        return cls(
            metadata.name, source, metadata.ttir, {name: getattr(metadata, name) for name in OPTIONS}, launch, answer
        )

    def differences(self, make: Callable[[Any, Any], Any], device: Device) -> list[str]:
        """Launches it. `make(source, metadata)` gives a launcher."""
        metadata = stages.metadata_for(self.ttir, MPSOptions(device.arch, **self.options))
        launcher = make(SimpleNamespace(signature=dict.fromkeys(self.launch.arguments, "")), metadata)
        memory = Memory(self.launch.buffers)
        held = [torch.from_numpy(buffer).to(device.torch_type) for buffer in memory.buffers]
        values = self.launch.bound(lambda tensor: held[tensor.buffer][tensor.offset * NUMPY[tensor.element].itemsize :])
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                launcher(*self.launch.grid, 0, b"", (), None, None, None, *values.values())
        except KernelFault as fault:
            return [str(fault)]
        for buffer, result in zip(memory.buffers, held, strict=True):
            buffer[:] = result.cpu().numpy()
        return list(comparison.differences(self.launch, self.answer, memory, comparison.tolerance_of(self.launch)))

    def save(self, directory: str) -> Path:
        arguments = self.launch.bound(dataclasses.asdict)
        about = {"format": FORMAT, "grid": self.launch.grid, "arguments": arguments}
        text = json.dumps(about | {name: getattr(self, name) for name in ("name", "source", "ttir", "options")})
        parts = {"before": self.launch.buffers, "after": self.answer.buffers, "stored": self.answer.stored}
        arrays: dict[str, Any] = {
            f"{part}_{n}": buffer for part, each in parts.items() for n, buffer in enumerate(each)
        }
        np.savez_compressed(content := io.BytesIO(), about=np.frombuffer(text.encode(), np.uint8), **arrays)
        stem = f"{re.sub(r'[^A-Za-z0-9_]', '_', self.name)[:80]}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
        path = Path(directory, f"{stem}.npz")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".partial").write_bytes(content.getvalue())
            return path.with_suffix(".partial").replace(path)
        except OSError as error:
            with contextlib.suppress(OSError):
                path.with_suffix(".partial").unlink()
            raise MPSError(
                f"{self.name} differs from the interpreter, but {path} cannot be written: {error.strerror}",
                "choose another directory for it",
            ) from None

    @classmethod
    def load(cls, path: Path) -> "Reproduction":
        fix = "give a file that `triton-mps check --compare` wrote"
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                    raise MPSError(f"{path} unpacks to more than {MOST_BYTES >> 30} GiB", fix)
            with np.load(path) as file:
                about = json.loads(file["about"].tobytes())
                if about["format"] != FORMAT:
                    raise MPSError(f"{path} has format {about['format']}, not {FORMAT}", "update triton-apple")
                count = sum(name.startswith("before_") for name in file)
                before, after, stored = (
                    [file[f"{part}_{n}"] for n in range(count)] for part in ("before", "after", "stored")
                )
            arguments = {
                name: Tensor(**each) if isinstance(each, dict) else each for name, each in about["arguments"].items()
            }
            launch = Launch(tuple(about["grid"]), arguments, before)
            options = {name: about["options"][name] for name in OPTIONS}
            return cls(about["name"], about["source"], about["ttir"], options, launch, Answer(after, stored))
        except (OSError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
            raise MPSError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}", fix) from None
