"""The keywords that a launch or `triton.compile` may give."""

import hashlib
from dataclasses import KW_ONLY, dataclass
from typing import Any

from triton.runtime.errors import OutOfResources

from triton_apple.shader import FEATURES, Unsupported


class Refusal(Unsupported, OutOfResources):  # type: ignore[misc]
    """As Triton's callers get it. Being an OutOfResources, it makes the autotuner go on to its next candidate."""

    def __init__(self, what: str, fix: str, location: str = "") -> None:
        self.what, self.fix, self.location = what, fix, location

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.what, self.fix, self.location)


class WarpCountError(ValueError, AssertionError):
    """Triton's own backends assert that the number of warps is a power of 2."""


@dataclass(frozen=True)
class MPSOptions:
    arch: str
    num_warps: int = 4
    plain: bool = False  # the unoptimised form, which is the reference
    debug: bool = False
    sanitize_overflow: bool = True
    enable_fp_fusion: bool = True
    ir_override: str | None = None

    # What Triton's front end asks of a backend.
    backend_name: str = "mps"
    warp_size: int = 32
    supported_fp8_dtypes: tuple[str, ...] = ("fp8e4b15", "fp8e4b8", "fp8e4nv", "fp8e5", "fp8e5b16")
    deprecated_fp8_dot_operand_dtypes: tuple[str, ...] = ()
    default_dot_input_precision: str = "ieee"
    allowed_dot_input_precisions: tuple[str, ...] = ("ieee", "tf32", "tf32x3", "bf16x3", "bf16x6")
    max_num_imprecise_acc_default: int = 0

    # Hints in code written for other GPUs. They change no result, and Metal has no use for them.
    num_stages: int = 3
    maxnreg: int | None = None
    launch_pdl: bool = False
    extern_libs: Any = None
    fpsan_homomorphic_casts: bool = False
    num_ctas: int = 1

    # Refused unless left as they are.
    launch_cooperative_grid: bool = False
    instrumentation_mode: str = ""

    _: KW_ONLY
    without: tuple[str, ...] = ()  # those of shader.FEATURES that the generated code must not use
    in_order: bool | None = None  # whether programs run one after another; None leaves it to the compiler

    # More hints, NVIDIA's and then AMD's.
    ptx_version: int | None = None
    ptx_options: str | None = None
    enable_reflect_ftz: bool = True
    waves_per_eu: int = 0
    matrix_instr_nonkdim: int = 0
    kpack: int = 1
    allow_flush_denorm: bool = False
    schedule_hint: str = ""
    llvm_fn_attrs: Any = ""

    def __post_init__(self) -> None:
        if self.num_warps <= 0 or self.num_warps & (self.num_warps - 1):
            raise WarpCountError(f"num_warps must be a power of 2, not {self.num_warps}")
        if isinstance(self.without, str) or not set(self.without) <= set(FEATURES):
            raise ValueError(f"without must be a tuple of names from {', '.join(FEATURES)}, not {self.without!r}")
        # Metadata holds a list. Equal choices must also give one cache key.
        object.__setattr__(self, "without", tuple(sorted(set(self.without))))
        if self.launch_cooperative_grid:
            what = "launch_cooperative_grid: Metal does not promise to run a grid's programs at the same time"
            raise Refusal(what, "split the kernel where its programs wait for each other")
        if self.instrumentation_mode:
            what = f"instrumentation mode {self.instrumentation_mode!r} is for NVIDIA and AMD GPUs"
            raise Refusal(what, "unset TRITON_INSTRUMENTATION_MODE")

    def hash(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()
