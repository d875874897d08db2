"""From Triton's module to Metal: each function is one stage of `triton.compile`."""

import dataclasses
import functools
import hashlib
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import triton._C.libtriton as libtriton
from triton.runtime.errors import OutOfResources

import triton_apple
from triton_apple import settings, signature, toolchain
from triton_apple.backend import inspection
from triton_apple.backend.options import MPSOptions, Refusal
from triton_apple.errors import MPSError
from triton_apple.shader import MAX_THREADS, Shader, Unsupported
from triton_apple.shader import NO_FUSION as NO_FUSION


@functools.cache
def source_digest() -> str:
    """Of this package's Python and MSL, so that no kernel outlives the code that compiled it."""
    files = sorted(path for path in Path(triton_apple.__file__).parent.rglob("*") if path.suffix in (".py", ".metal"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def metal_compiler() -> str | None:
    """The version of Apple's compiler, if kernels are to go through it."""
    return toolchain.version() if settings.allows_metallib() and not settings.uses_the_cpu() else None


class Ttir(str):
    """TTIR as the core prints it, which is what users read. It brings along the generic form, which we read."""

    generic: str


def make_ttir(module: Any, metadata: dict[str, Any]) -> Ttir:
    ttir = Ttir(module)
    # The portable core prints no other form, and its front end has verified the module.
    ttir.generic = str(ttir) if hasattr(libtriton, "PORTABLE") else _generic_form(module)
    return ttir


def _generic_form(module: Any) -> str:
    """The native bindings have no option for that form, but MLIR falls back to it for a module that does not verify.

    An attribute with no dialect is enough. It leaves the module unfit for any other use, and is cut from the text.
    """
    if not module.verify():
        raise RuntimeError("the kernel's IR is not valid; the verifier's message is above")
    module.set_attr("generic", libtriton.ir.builder(module.context).get_unit_attr())
    return str(module).replace("\n}) {generic} : ", "\n}) : ")


def _generic_text(module: Any) -> str:
    """Triton skips the first stage for a file of TTIR, and replaces its result for an override."""
    if isinstance(module, Ttir):
        return module.generic
    return module if isinstance(module, str) else make_ttir(module, {}).generic


def _lower(text: str, options: MPSOptions, **more: Any) -> Shader:
    from triton_apple import lowering

    choices = options.plain, options.without, options.enable_fp_fusion, options.in_order
    return lowering.generate(text, options.num_warps, *choices, **more)


def make_passes(module: Any, metadata: dict[str, Any], options: MPSOptions) -> str:
    """A stage only while kernels are dumped. The next one goes on from the TTIR, which it finds in the metadata."""
    metadata["ttir"] = _generic_text(module)
    return inspection.after_each_pass(functools.partial(_lower, metadata["ttir"], options))


def make_msl(module: Any, metadata: dict[str, Any], options: MPSOptions) -> str:
    if options.num_warps * options.warp_size > MAX_THREADS:
        raise OutOfResources(options.num_warps * options.warp_size, MAX_THREADS, "threads")
    text = _generic_text(module)
    try:
        shader = _lower(text, options)
    except Unsupported as error:
        raise Refusal(error.what, error.fix, error.location or _first_location(text)) from None
    if (buffers := signature.buffer_count(shader, signature.bind(shader))) > signature.MAX_BUFFERS:
        what = f"the arguments of {shader.name} need {buffers} buffers, and Metal has {signature.MAX_BUFFERS}"
        raise Refusal(what, "pass fewer tensors, by stacking those of one type", _first_location(text))
    metadata.update(
        name=shader.name,
        entry_point=signature.entry_point(shader.name),
        block_size=shader.threads,
        # Never 0, because programs divide by it to work out how many groups fit on a core.
        shared=max(shader.threadgroup_bytes, 1),
        shader=dataclasses.asdict(shader),
        # A launch writes the MSL again from this, with other options, if this Mac cannot use the first.
        ttir=text,
    )
    return signature.source(shader)


def metadata_for(ttir: str, options: MPSOptions) -> SimpleNamespace:
    """All that a launcher needs, with no call of `triton.compile`."""
    metadata = dataclasses.asdict(options)
    make_msl(ttir, metadata, options)
    return SimpleNamespace(**metadata)


def after_an_override(stage: Callable[[str, dict[str, Any]], bytes], source: str, metadata: dict[str, Any]) -> bytes:
    """The last stage, if Triton may have replaced the MSL with a user's."""
    inspection.adopt(source, metadata)
    return stage(source, metadata)


def make_metallib(source: str, metadata: dict[str, Any]) -> bytes:
    """The library is only a shortcut: if Xcode cannot build it, the launch compiles the source."""
    try:
        library = toolchain.compile_library(source)
    except MPSError as error:
        warnings.warn(f"Xcode did not build {metadata['name']}, so PyTorch will. {error.what}", stacklevel=1)
        library = b""
    metadata["has_metallib"] = bool(library)
    return library


def make_metal(source: str, metadata: dict[str, Any]) -> bytes:
    """Triton wants its last stage as bytes."""
    return source.encode()


def _first_location(ttir: str) -> str:
    found = re.search(r'loc\((?:"[^"]*"\()?"([^"]+)":(\d+):', ttir)
    return f"{found[1]}:{found[2]}" if found else ""
