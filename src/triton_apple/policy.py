"""What the generated code may use and may assume. Every choice that an option changes is a field here."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

# The features that are used only for speed, which the unoptimised form therefore does without.
FOR_SPEED = (
    "simd_matrices",
    "simd_shuffles",
    "simd_reductions",
    "vector_accesses",
    "fast_functions",
    "fused_arithmetic",
    "scalar_offsets",
)


@dataclass(frozen=True)
class Policy:
    # One for each of shader.FEATURES.
    simd_matrices: bool = True
    simd_shuffles: bool = True
    simd_reductions: bool = True
    vector_accesses: bool = True
    bfloat_casts: bool = True
    float_atomics: bool = True
    bfloat_matrices: bool = True
    integer_matrices: bool = True
    fast_functions: bool = True
    fused_arithmetic: bool = True
    scalar_offsets: bool = True

    propagates_layouts: bool = True  # otherwise every tile of one size has the same layout
    simplifies_arithmetic: bool = True  # equal elements share one computation, and a shared divisor one reciprocal
    omits_barriers: bool = True  # otherwise one stands before every access to memory
    fuses_multiply_add: bool = True  # `enable_fp_fusion`: otherwise not even Apple's compiler may fuse them

    @property
    def may_skip_roundings(self) -> bool:
        return self.fuses_multiply_add and self.fused_arithmetic

    @classmethod
    def of(cls, plain: bool = False, without: Collection[str] = (), fusion: bool = True) -> Policy:
        """`plain` asks for the unoptimised form, which is the reference for the quicker one."""
        optimisations = (*FOR_SPEED, "propagates_layouts", "simplifies_arithmetic", "omits_barriers")
        turned_off = {*without, *(optimisations if plain else ())}
        return cls(**dict.fromkeys(turned_off, False), fuses_multiply_add=fusion)
