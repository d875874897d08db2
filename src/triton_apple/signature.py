"""Writes a kernel's signature around the body of a Shader, and so decides how each argument reaches the GPU.

Arguments take buffers in their own order. PyTorch passes an int as 64 bits and a float as 32, so every scalar but a
float32 travels as a `long` that holds its bits. If that would take too many buffers, the scalars share one array.
Programs that run in order always have that array, and it ends with their position and the grid's size.
The log, if there is one, comes last.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from triton_apple.shader import STORAGE, Shader

MAX_BUFFERS = 31
PREFIX = "tt_kernel_"
# A barrier has been seen to fail in a kernel that declares a limit of 32 threads (KhronosGroup/MoltenVK#2711).
SMALLEST_THREAD_LIMIT = 64
BUILT_INS = (
    "uint tt_thread [[thread_index_in_threadgroup]]",
    "uint3 tt_program [[threadgroup_position_in_grid]]",
    "uint3 tt_programs [[threadgroups_per_grid]]",
)
FROM_BITS = {"f16": "as_type<half>((ushort){})", "f32": "as_type<float>((uint){})"}


@dataclass(frozen=True)
class Binding:
    """Which parameters, by their index, go where."""

    direct: Sequence[int]  # each in a buffer of its own
    packed: Sequence[int]  # in one array, in the buffer after those
    # Metal's buffers must not overlap. These pointers travel as a distance in bytes from the one that they map to.
    aliases: Mapping[int, int]
    in_order: bool = False

    @property
    def has_array(self) -> bool:
        return bool(self.packed) or self.in_order


def bind(shader: Shader, aliases: Mapping[int, int] | None = None, in_order: bool = False) -> Binding:
    aliases, in_order = aliases or {}, in_order or shader.in_order
    everything = range(len(shader.parameters))
    if len(everything) + bool(shader.reports) <= MAX_BUFFERS and not in_order:
        return Binding(everything, (), aliases)
    pointers = [index for index in everything if shader.parameters[index].is_pointer and index not in aliases]
    return Binding(pointers, [index for index in everything if index not in pointers], aliases, in_order)


def buffer_count(shader: Shader, binding: Binding) -> int:
    return len(binding.direct) + binding.has_array + bool(shader.reports)


def entry_point(name: str) -> str:
    """The kernel's name in MSL, which is ASCII and cannot be one of Metal's own words."""
    return PREFIX + re.sub(r"[^A-Za-z0-9_]", lambda match: f"u{ord(match[0]):04x}", name)


def source(shader: Shader, binding: Binding | None = None) -> str:
    """The whole of the MSL, by default for tensors that do not overlap."""
    lines = [shader.preamble.rstrip("\n"), "", opening(shader, binding), shader.body.rstrip("\n"), "}\n"]
    # PyTorch reads the source as ASCII. Only a comment can hold anything else.
    return "\n".join(lines).encode("ascii", "replace").decode()


def opening(shader: Shader, binding: Binding | None = None) -> str:
    """The signature, and the declarations that give the body its arguments."""
    binding = binding or bind(shader)
    buffers = []
    declarations = [f"const bool tt_overlap = {'true' if binding.aliases else 'false'};"]
    for index in binding.direct:
        parameter = shader.parameters[index]
        if parameter.is_pointer and index not in binding.aliases:
            buffers.append(f"device {STORAGE[parameter.element]}* {shader.variable(index)}")
        elif parameter.element == "f32" and not parameter.is_pointer:
            buffers.append(f"constant float& tt_given{index}")
            declarations.append(f"float {shader.variable(index)} = tt_given{index};")
        else:
            buffers.append(f"constant long& tt_given{index}")
            declarations.append(_unpack(shader, binding, index, f"tt_given{index}"))
    if binding.has_array:
        buffers.append("constant long* tt_given")
        declarations += [_unpack(shader, binding, index, f"tt_given[{at}]") for at, index in enumerate(binding.packed)]
    if binding.in_order:
        for start, name in ((len(binding.packed), "tt_program"), (len(binding.packed) + 3, "tt_programs")):
            x, y, z = (f"(uint)tt_given[{start + axis}]" for axis in range(3))
            declarations.append(f"const uint3 {name} = {{{x}, {y}, {z}}};")
    if shader.reports:
        buffers.append("device atomic_uint* tt_log")
    built_ins = BUILT_INS[:1] if binding.in_order else BUILT_INS
    inputs = [*(f"{buffer} [[buffer({slot})]]" for slot, buffer in enumerate(buffers)), *built_ins]
    lines = [
        f"[[max_total_threads_per_threadgroup({max(shader.threads, SMALLEST_THREAD_LIMIT)})]]",
        f"kernel void {entry_point(shader.name)}(",
        ",\n".join(f"    {text}" for text in inputs) + ") {",
        *(f"  {declaration}" for declaration in declarations),
    ]
    return "\n".join(lines)


def _unpack(shader: Shader, binding: Binding, index: int, given: str) -> str:
    element = shader.parameters[index].element
    kind, name = STORAGE[element], shader.variable(index)
    if index in binding.aliases:
        first = shader.variable(binding.aliases[index])
        return f"device {kind}* {name} = (device {kind}*)((device uchar*){first} + {given});"
    return f"{kind} {name} = {FROM_BITS.get(element, f'({kind}){{}}').format(given)};"
