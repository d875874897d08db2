"""What code generation hands to the launcher.

The body of a kernel is kept apart from its signature, because only a launch knows which tensors overlap, and Metal
forbids overlapping buffers. Whoever writes the signature must declare these names before the body:

    tt_a0_x, tt_a1_n    one for each parameter: `device T*` for a pointer and `T` for a scalar, with T from STORAGE
    tt_thread           uint, the thread's index in its threadgroup
    tt_program          uint3, the program's position in the grid
    tt_programs         uint3, the size of the grid in programs
    tt_overlap          const bool, true if a tensor that is written shares memory with another argument
    tt_log              device atomic_uint*, only if the shader has reports

The log starts zeroed, but for word 1, which holds its length in words. Word 0 counts the words that records have asked
for, until it has passed the length. They start at word LOG_START, and those that do not fit are left out. A record is
the number of its report, the program's x, y and z, the element's row-major index, and two words for a value, low one
first, holding the bits of its storage type. Word 2 is one more than the number of a report that failed, so that a full
log cannot hide it.
"""

import ctypes
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

MAX_THREADS = 1024
THREADGROUP_BYTES = 32 << 10
LONGEST_NAME = 48
LOG_START = 3
FAILURE_WORD = 2
HEADER_WORDS = 5  # of a record, before its values
NO_FUSION = "#pragma METAL fp contract(off)\n"

# The parts of Metal that the option `without` can keep out of the generated code.
FEATURES = (
    "simd_matrices",  # simdgroup_matrix and its functions
    "simd_shuffles",  # simd_shuffle_xor
    "simd_reductions",  # simd_sum, simd_max and simd_min
    "vector_accesses",  # loads and stores of two or four elements at once
    "bfloat_casts",  # the type bfloat
    "float_atomics",  # atomic_float
    "bfloat_matrices",  # simdgroup_bfloat8x8, without which bf16 factors are widened to float
    "integer_matrices",  # dots of int8 on matrices of half
    "fast_functions",  # fast::sqrt and its like, and our own tanh
    "fused_arithmetic",  # a product and a sum as one fma, a sum as the start of a dot, and narrow sums in float
    "scalar_offsets",  # addresses as a start that all elements share and an index, and one number round a loop
)

# The MSL type in which each of TTIR's element types lies in memory. Those that Metal lacks are held as their bits.
STORAGE = {
    "i1": "uchar",
    "i8": "char",
    "i16": "short",
    "i32": "int",
    "i64": "long",
    "f16": "half",
    "bf16": "ushort",
    "f32": "float",
    "f64": "ulong",
    "f8E4M3FN": "uchar",
    "f8E5M2": "uchar",
    "f8E4M3FNUZ": "uchar",
    "f8E5M2FNUZ": "uchar",
}


def bfloat_bits(value: float) -> int:
    """How a number lies in memory as bf16. It is rounded to float32 first, and a tie goes to the even neighbour."""
    bits = ctypes.c_uint32.from_buffer(ctypes.c_float(value)).value
    return 0x7FC0 if value != value else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16


@dataclass(frozen=True)
class Parameter:
    """An argument of the TTIR function. A tensor descriptor made on the host counts as several: its base pointer, its
    shape and its strides as i64, and an i1 that says whether it pads with NaN."""

    element: str  # a key of STORAGE
    is_pointer: bool
    is_written: bool = False
    name: str = ""  # in the kernel's source


def variable_name(stem: str, name: str = "") -> str:
    """An identifier in MSL, such as tt_v7_row_max. The stem makes it unique, and the user's name is only to be read."""
    words = re.findall(r"[A-Za-z0-9]+", name)  # C++ reserves every name that has two underscores in a row
    return "_".join(["tt", stem, *words])[:LONGEST_NAME]


@dataclass(frozen=True)
class Report:
    """A `device_assert` or `device_print` in the kernel, or a loop that may wait in vain."""

    kind: Literal["assert", "print", "wait"]
    text: str
    location: str
    shape: tuple[int, ...] = ()
    elements: tuple[str, ...] = ()  # of the printed values: keys of STORAGE, or u8 to u64
    is_hex: bool = False


@dataclass(frozen=True)
class Shader:
    name: str  # the kernel's own, with no prefix; it need not be ASCII
    parameters: tuple[Parameter, ...]
    preamble: str  # includes and helper functions
    body: str  # the statements between the kernel's braces
    threads: int  # in each threadgroup: a power of two from 32 to 1024
    threadgroup_bytes: int
    reports: tuple[Report, ...] = ()
    in_order: bool = False  # whether each program is a dispatch of its own, which ends before the next starts
    why_in_order: str = ""  # for a warning, unless the user asked for it
    # Two parameters, and why the programs must run in order if those share memory.
    in_order_if_overlapping: tuple[tuple[int, int, str], ...] = ()
    warnings: tuple[str, ...] = ()  # about subnormals. A launch gives them, since the kernel may come from the cache

    def variable(self, index: int) -> str:
        """What the body calls a parameter."""
        return variable_name(f"a{index}", self.parameters[index].name)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Shader":
        """From what `dataclasses.asdict` gave, and Triton kept in the kernel's metadata."""
        parameters = tuple(Parameter(**parameter) for parameter in fields["parameters"])
        reports = tuple(Report(**report) for report in fields["reports"])
        return cls(**{**fields, "parameters": parameters, "reports": reports})


class Unsupported(Exception):
    """The kernel asks for what Metal cannot do."""

    def __init__(self, what: str, fix: str, location: str = "") -> None:
        super().__init__(what, fix, location)
        self.what, self.fix, self.location = what, fix, location

    def __str__(self) -> str:
        return f"{self.location}{': ' if self.location else ''}{self.what}\n  fix: {self.fix}"
