"""Launches a kernel in the best form that this Mac can be trusted with, and can build."""

import dataclasses
import hashlib
import re
import warnings
from typing import Any

from triton.runtime.cache import get_cache_manager
from triton.runtime.errors import OutOfResources

from triton_apple.backend import stages
from triton_apple.backend.options import MPSOptions
from triton_apple.errors import MPSError
from triton_apple.runtime.devices import AppleGPU
from triton_apple.runtime.launcher import Launcher
from triton_apple.runtime.pipelines import BuildError
from triton_apple.shader import Unsupported

ENTER_HOOK = 7  # its place among the arguments of a launch


class FallbackWarning(RuntimeWarning):
    """A kernel runs in its unoptimized form, because Apple's compiler could not build the usual one."""


def as_the_self_check_allows(device: AppleGPU, metadata: Any) -> Any:
    """The kernel's metadata, without the features that this Mac got wrong. Raises if no form of it can be trusted."""
    from triton_apple.safety import self_check  # it imports PyTorch, which compiling alone does not need

    verdict = self_check.verdict(device)
    if not set(verdict.without) <= set(metadata.without):
        metadata = _regenerated(metadata, without=tuple(sorted({*metadata.without, *verdict.without})))
    for case, used_where in verdict.wrong.items():
        if re.search(used_where, metadata.ttir + metadata.shader["preamble"] + metadata.shader["body"]):
            what = f"{device.name} got {case} wrong in the self-check, and {metadata.name} may depend on it"
            fix = "send us what `triton-smoke --report report.md` writes; TRITON_MPS_SELF_CHECK=0 runs it anyway"
            raise MPSError(what, fix)
    return metadata


class CarefulLauncher:
    """Called as a `Launcher` is."""

    def __init__(self, device: AppleGPU, source: Any, metadata: Any) -> None:
        self._device, self._source, self._metadata = device, source, metadata
        self._launcher: Launcher | None = None

    def __call__(self, *arguments: Any) -> None:
        if self._launcher is None:
            self._metadata = as_the_self_check_allows(self._device, self._metadata)
            self._launcher = Launcher(self._device, self._source, self._metadata)
        try:
            self._launcher(*arguments)
        except BuildError as error:
            if error.is_too_large:  # the plain form needs more room still
                raise
            # Nothing has run yet but the hook.
            self._launch_plainly(error, [*arguments[:ENTER_HOOK], None, *arguments[ENTER_HOOK + 1 :]])

    def _launch_plainly(self, error: BuildError, arguments: list[Any]) -> None:
        name = self._metadata.name
        saved = get_cache_manager(hashlib.sha256(error.source.encode()).hexdigest()).put(error.source, "rejected.metal")
        failure = BuildError(error.what, f"report it to triton-forge, with the MSL of {name}: {saved}", error.source)
        if self._metadata.plain:
            raise failure from None
        try:
            metadata = _regenerated(self._metadata, plain=True)
            launcher = Launcher(self._device, self._source, metadata)
            launcher(*arguments)
        except (OutOfResources, Unsupported):
            raise failure from None
        self._metadata, self._launcher = metadata, launcher
        warnings.warn(f"{name} runs unoptimized. {failure}", FallbackWarning, stacklevel=1)


def _regenerated(metadata: Any, **changes: Any) -> Any:
    """The metadata that compiling with other options would have given. It holds the kernel's source."""
    options = {field.name: getattr(metadata, field.name) for field in dataclasses.fields(MPSOptions)} | changes
    return stages.metadata_for(metadata.ttir, MPSOptions(**options))
