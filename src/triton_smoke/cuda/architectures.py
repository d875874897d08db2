"""The GPUs that Arm hosts carry."""

from dataclasses import dataclass

from triton_smoke.installed import Release


@dataclass(frozen=True)
class Architecture:
    capability: int
    triton: Release  # the first Triton release whose own ptxas knows it, and that the compile tests can drive

    @property
    def name(self) -> str:
        return f"sm_{self.capability}"


ARCHITECTURES = (
    Architecture(75, triton=(3, 3)),  # T4G, on Graviton g5g
    Architecture(87, triton=(3, 3)),  # Orin
    Architecture(90, triton=(3, 3)),  # GH200
    Architecture(100, triton=(3, 3)),  # GB200
    Architecture(103, triton=(3, 6)),  # GB300
    Architecture(110, triton=(3, 7)),  # Thor
    Architecture(120, triton=(3, 3)),  # RTX Blackwell
    Architecture(121, triton=(3, 6)),  # DGX Spark
)


def known_to(triton: Release) -> tuple[Architecture, ...]:
    """A Triton that states no version is held to all of them."""
    return tuple(architecture for architecture in ARCHITECTURES if not triton or triton >= architecture.triton)
