"""All that the finish step reads, but for the raw wheel's contents."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from triton_forge.steps.finish.native import Toolchain
from triton_forge.steps.finish.parts import Part
from triton_forge.steps.finish.wheel import Identity
from triton_forge.steps.targets import Target


@dataclass(frozen=True)
class Request:
    package: str
    raw: Path
    target: Target
    project: Path  # holds overlay/, patches/ and licenses/
    build_number: int
    toolchain: Toolchain = field(default_factory=Toolchain)
    components: Mapping[str, str] = field(default_factory=dict)  # versions, by the SBOM's names
    skip_patches: tuple[str, ...] = ()
    # For the SBOM, by sha256. Without them the raw wheel is the input; a source build names its sources.
    inputs: Mapping[str, str] | None = None
    public: bool = False
    macos: str | None = None  # the deployment target
    requires_triton: str | None = None  # replaces what a pure wheel asks of Triton
    tools_version: str | None = None  # of the wheel that NVIDIA's files are taken from, if it is not the raw one
    apple_version: str | None = None  # of triton-apple, if it serves this line of Triton

    def local(self, version: str) -> str:
        """PEP 440 ignores a local version when matching, so ours still satisfies PyTorch's pin."""
        return f"{version}{'.' if '+' in version else '+'}forge.{self.build_number}"

    def version_of(self, part: Part) -> str:
        """Of any part that is built with this one."""
        return self.local(
            self.tools_version if part.any_python and self.tools_version else Identity.of(self.raw).version
        )
