"""Reads the header of a cubin, which is an ELF file."""

import struct

HEADER = struct.Struct("<4s4xB9xH28xI")  # magic, ABI version, machine, flags
EM_CUDA = 190


def capability(cubin: bytes) -> int | None:
    """The GPU that `cubin` is for, or None if it is no cubin."""
    if len(cubin) < HEADER.size:
        return None
    magic, abi, machine, flags = HEADER.unpack_from(cubin)
    if (magic, machine) != (b"\x7fELF", EM_CUDA):
        return None
    return int(flags >> 8 if abi >= 8 else flags) & 0xFF
