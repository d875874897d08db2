"""The compiler's pipeline, from a kernel's TTIR to the body of a Metal kernel. It does not need Triton.

TTIR -> ir.reader -> passes -> analysis -> emit -> Shader
"""

import dataclasses
from collections.abc import Callable, Collection
from typing import Literal

from triton_apple.analysis import fusion as fusing
from triton_apple.analysis import legality, subnormals, synchronization, vector_tests
from triton_apple.analysis.axis_info import AxisAnalysis
from triton_apple.analysis.placement import Placement, thread_count
from triton_apple.analysis.points_to import PointsTo
from triton_apple.check_table import Site
from triton_apple.emit import barriers, comments, library
from triton_apple.emit.checks import TABLE, CheckedMemory
from triton_apple.emit.emitter import Emitter
from triton_apple.emit.source import Source
from triton_apple.ir import printer, reader
from triton_apple.ir.nodes import Op
from triton_apple.passes import (
    accumulate,
    comparisons,
    cse,
    dce,
    decompose,
    descriptors,
    inline,
    offsets,
    structurize,
    widen_sums,
)
from triton_apple.policy import Policy
from triton_apple.shader import Parameter, Shader

# Is given the name of each step, and the IR after it.
Dump = Callable[[str, str], None]

# These rewrite the kernel in place, once it is one function.
PASSES: dict[str, Callable[[Op], None]] = {
    "descriptors": descriptors.replace_with_pointers,
    "decompose": decompose.decompose,
    "cse": cse.fold_and_share,
    "dce": dce.remove_dead_code,
}


def load_kernel(text: str, dump: Dump | None = None) -> Op:
    """One function, with no calls, no jumps and nothing dead."""

    def done(step: str, *functions: Op) -> None:
        if dump:
            dump(step, "".join(printer.print_function(each, printer.where) for each in functions))

    functions = reader.read_functions(text)
    done("read", *functions)
    for function in functions:
        structurize.structurize(function)
    done("structurize", *functions)
    kernel = inline.inlined_kernel(functions)
    done("inline", kernel)
    for name, run in PASSES.items():
        run(kernel)
        done(name, kernel)
    return kernel


def generate(
    text: str,
    num_warps: int = 4,
    plain: bool = False,
    without: Collection[str] = (),
    fusion: bool = True,
    in_order: bool | None = None,
    dump: Dump | None = None,
) -> Shader:
    """`plain` turns off every optimisation, which gives the reference for the quicker code."""
    return _generate(text, num_warps, Policy.of(plain, without, fusion), in_order, dump)[0]


def generate_checked(
    text: str,
    num_warps: int,
    plain: bool,
    without: Collection[str],
    fusion: bool,
    in_order: bool | None,
    on_the_host: bool,
) -> tuple[Shader, list[Site]]:
    """The form that `triton-mps check` launches, with one more parameter, and the accesses that it checks."""
    policy = Policy.of(plain, {*without, "vector_accesses"}, fusion)
    shader, sites = _generate(text, num_warps, policy, in_order, checks="host" if on_the_host else "gpu")
    return dataclasses.replace(shader, parameters=(*shader.parameters, TABLE)), sites


def _generate(
    text: str,
    num_warps: int,
    policy: Policy,
    in_order: bool | None,
    dump: Dump | None = None,
    checks: Literal["gpu", "host", None] = None,
) -> tuple[Shader, list[Site]]:
    kernel = load_kernel(text, dump)

    # What is refused, and what runs in order, is settled before any optimisation, so that both forms agree on it.
    points_to = PointsTo(kernel)
    order = synchronization.analyse(kernel, points_to).overruled(in_order)
    legality.check(kernel, points_to, order.in_order)
    _optimise(kernel, policy, dump)

    points_to, axes = PointsTo(kernel), AxisAnalysis(kernel)
    threads = thread_count(kernel.body, num_warps, policy)
    placement = Placement(kernel.body, axes, threads, policy, order.reloads)
    if dump:
        dump(
            "placement", printer.print_function(kernel, lambda op: f"{printer.where(op)} {placement.note(op)}".strip())
        )

    source = Source(threads, policy)
    flushing = subnormals.analyse(kernel)
    checked = CheckedMemory(source, kernel, points_to, axes, order, checks == "host") if checks else None
    fused = fusing.analyse(kernel.body, placement, flushing.kept_by) if policy.may_skip_roundings else None
    tests = vector_tests.analyse(kernel.body, axes) if policy.vector_accesses else None
    emitter = Emitter(source, placement, points_to, axes, order, flushing.kept_by, checked, fused, tests)
    emitter.kernel(kernel)
    source.check_stack()
    lines = barriers.lines(source.finished(), not policy.omits_barriers)
    name = kernel.attributes["sym_name"]
    shader = Shader(
        name=name,
        parameters=_parameters(kernel, points_to),
        preamble=comments.header(name, threads, source.scratch_bytes, lines) + library.preamble(lines, policy),
        body="".join(f"{line}\n" for line in lines),
        threads=threads,
        threadgroup_bytes=source.scratch_bytes,
        reports=tuple(emitter.reports),
        in_order=order.in_order,
        why_in_order=order.reason,
        in_order_if_overlapping=tuple((*pair, why) for pair, why in order.if_overlapping.items()),
        warnings=tuple(dict.fromkeys(flushing.warnings)),
    )
    return shader, list(checked.sites.values()) if checked else []


def _optimise(kernel: Op, policy: Policy, dump: Dump | None) -> None:
    """The passes that only make the kernel quicker."""
    if policy.scalar_offsets:
        offsets.carry_scalars(kernel)
    if policy.simplifies_arithmetic:
        comparisons.simplify_comparisons(kernel)
    if policy.fused_arithmetic:
        accumulate.add_within_dots(kernel)
    if policy.may_skip_roundings:
        widen_sums.widen_sums(kernel)
    cse.fold_and_share(kernel)
    dce.remove_dead_code(kernel)
    if dump:
        dump("optimise", printer.print_function(kernel, printer.where))


def _parameters(kernel: Op, points_to: PointsTo) -> tuple[Parameter, ...]:
    parameters = []
    for index, argument in enumerate(kernel.body.arguments):
        is_pointer = argument.type.target is not None
        element = argument.type.pointee if is_pointer else argument.type.element
        parameters.append(Parameter(element, is_pointer, index in points_to.written, argument.name))
    return tuple(parameters)
