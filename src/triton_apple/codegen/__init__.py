"""From a kernel's TTIR to the body of a Metal kernel."""

from collections.abc import Collection

from triton_apple import ttir
from triton_apple.codegen import barriers, library, refusals, synchronization
from triton_apple.codegen.buffers import Buffers
from triton_apple.codegen.emitter import Emitter
from triton_apple.codegen.placement import Placement, thread_count
from triton_apple.codegen.policy import Policy
from triton_apple.codegen.source import Source
from triton_apple.codegen.strides import Strides
from triton_apple.shader import Parameter, Shader


def generate(
    text: str,
    num_warps: int = 4,
    plain: bool = False,
    without: Collection[str] = (),
    fusion: bool = True,
    in_order: bool | None = None,
) -> Shader:
    """`plain` turns off every choice that is made for speed, which gives the reference for the quicker code."""
    policy = Policy.of(plain, without, fusion)
    kernel = ttir.load_kernel(text)
    buffers, strides = Buffers(kernel), Strides(kernel)
    order = synchronization.analyse(kernel, buffers)
    if in_order is not None:
        order.reason, order.if_overlapping = "", {}
    in_order = bool(in_order or order.reason)
    if not in_order:
        order.polling_loops = {}
    refusals.check(kernel, buffers, in_order)
    source = Source(thread_count(kernel.body, num_warps), policy)
    placement = Placement(kernel.body, strides, source.threads, policy, order.reloads)
    emitter = Emitter(source, placement, buffers, strides, order)
    emitter.kernel(kernel)
    source.check_stack()
    body = "".join(f"{line}\n" for line in barriers.lines(source.finished(), not policy.omits_barriers))
    parameters = (
        Parameter(each.type.pointee, True, i in buffers.written)
        if each.type.target
        else Parameter(each.type.element, False)
        for i, each in enumerate(kernel.body.arguments)
    )
    return Shader(
        name=kernel.attributes["name"],
        parameters=tuple(parameters),
        preamble=library.preamble(body, policy),
        body=body,
        threads=source.threads,
        threadgroup_bytes=source.scratch_bytes,
        reports=tuple(emitter.reports),
        in_order=in_order,
        why_in_order=order.reason,
        in_order_if_overlapping=() if in_order else tuple((*pair, why) for pair, why in order.if_overlapping.items()),
    )
