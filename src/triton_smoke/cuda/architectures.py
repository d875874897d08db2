"""The GPUs that Arm hosts carry, and what it takes to compile for each."""

from dataclasses import dataclass

from triton_smoke.installed import Release


@dataclass(frozen=True)
class Architecture:
    capability: int
    ptxas: Release  # the first CUDA release that knows it
    triton: Release  # the first Triton release whose own ptxas does, and that the compile tests can drive

    @property
    def name(self) -> str:
        return f"sm_{self.capability}"


ARCHITECTURES = (
    Architecture(75, ptxas=(10, 0), triton=(3, 3)),  # T4G, on Graviton g5g
    Architecture(87, ptxas=(11, 4), triton=(3, 3)),  # Orin
    Architecture(90, ptxas=(12, 0), triton=(3, 3)),  # GH200
    Architecture(100, ptxas=(12, 8), triton=(3, 3)),  # GB200
    Architecture(103, ptxas=(12, 9), triton=(3, 6)),  # GB300
    Architecture(110, ptxas=(13, 0), triton=(3, 7)),  # Thor
    Architecture(120, ptxas=(12, 8), triton=(3, 3)),  # RTX Blackwell
    Architecture(121, ptxas=(12, 9), triton=(3, 6)),  # DGX Spark
)


def known_to(triton: Release) -> tuple[Architecture, ...]:
    """A Triton that states no version is held to all of them."""
    return tuple(architecture for architecture in ARCHITECTURES if not triton or triton >= architecture.triton)
