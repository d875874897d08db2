"""The compiler's pipeline, from a kernel's TTIR to the body of a Metal kernel. It does not need Triton.

TTIR -> ir.reader -> passes -> analysis -> emit -> Shader
"""

from collections.abc import Callable, Collection

from triton_apple.analysis import legality, subnormals, synchronization
from triton_apple.analysis.axis_info import AxisAnalysis
from triton_apple.analysis.placement import Placement, thread_count
from triton_apple.analysis.points_to import PointsTo
from triton_apple.emit import barriers, comments, library
from triton_apple.emit.emitter import Emitter
from triton_apple.emit.source import Source
from triton_apple.ir import printer, reader
from triton_apple.ir.nodes import Op
from triton_apple.passes import cse, dce, decompose, descriptors, inline, structurize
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
    policy = Policy.of(plain, without, fusion)
    kernel = load_kernel(text, dump)

    points_to, axes = PointsTo(kernel), AxisAnalysis(kernel)
    order = synchronization.analyse(kernel, points_to).overruled(in_order)
    legality.check(kernel, points_to, order.in_order)
    threads = thread_count(kernel.body, num_warps)
    placement = Placement(kernel.body, axes, threads, policy, order.reloads)
    if dump:
        dump(
            "placement", printer.print_function(kernel, lambda op: f"{printer.where(op)} {placement.note(op)}".strip())
        )

    source = Source(threads, policy)
    flushing = subnormals.analyse(kernel)
    emitter = Emitter(source, placement, points_to, axes, order, flushing.kept_by)
    emitter.kernel(kernel)
    source.check_stack()
    lines = barriers.lines(source.finished(), not policy.omits_barriers)
    name = kernel.attributes["sym_name"]
    return Shader(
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


def _parameters(kernel: Op, points_to: PointsTo) -> tuple[Parameter, ...]:
    parameters = []
    for index, argument in enumerate(kernel.body.arguments):
        is_pointer = argument.type.target is not None
        element = argument.type.pointee if is_pointer else argument.type.element
        parameters.append(Parameter(element, is_pointer, index in points_to.written, argument.name))
    return tuple(parameters)
