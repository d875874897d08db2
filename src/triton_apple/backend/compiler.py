"""The compiler, as Triton sees it. It runs no MLIR pass, so it works on the portable core too."""

from __future__ import annotations

import functools
from types import ModuleType
from typing import TYPE_CHECKING, Any

from triton.backends.compiler import BaseBackend, GPUTarget, Language

from triton_apple import settings
from triton_apple.backend import selection
from triton_apple.errors import MPSError

if TYPE_CHECKING:
    from triton_apple.backend.options import MPSOptions


class MPSBackend(BaseBackend):  # type: ignore[misc]
    compiles_in_threads = True  # the stages share no state; the autotuner of triton-forge 0.1.0 asks for this

    def __init__(self, target: GPUTarget) -> None:
        from triton import knobs

        from triton_apple.backend import stages

        super().__init__(target)
        self._stages = stages
        self._metal_compiler = stages.metal_compiler()
        self.binary_ext = "metallib" if self._metal_compiler else "metal"
        if knobs.compilation.store_binary_only:
            # Triton then keeps no stage of ours, but the metadata holds all that a launch needs.
            self._metal_compiler, self.binary_ext = None, "source"

    @staticmethod
    def supports_target(target: GPUTarget) -> bool:
        return target.backend in selection.TARGETS and selection.is_ours()

    def hash(self) -> str:
        return f"apple-{self._stages.source_digest()}-{self._metal_compiler}-{self.binary_ext}"

    def get_target_name(self, options: MPSOptions) -> str:
        return f"metal:{options.arch}"

    def parse_options(self, options: dict[str, Any]) -> MPSOptions:
        from triton import knobs

        from triton_apple.backend.options import MPSOptions

        given = {
            "arch": str(self.target.arch),
            "plain": settings.uses_plain_placement(),
            "in_order": settings.programs_in_order(),
            "enable_fp_fusion": knobs.language.default_fp_fusion,
        }
        given |= {name: options[name] for name in MPSOptions.__dataclass_fields__ if options.get(name) is not None}
        # Without `debug` the front end would still work out each overflow check, only to drop its assertion.
        given["sanitize_overflow"] = bool(given.get("debug") and given.get("sanitize_overflow", True))
        return MPSOptions(**given)

    def add_stages(self, stages: dict[str, Any], options: MPSOptions, language: Language = Language.TRITON) -> None:
        from triton import knobs

        from triton_apple.backend import inspection

        if language != Language.TRITON:
            raise MPSError("Gluon's layouts describe NVIDIA and AMD GPUs, not Apple's", "write the kernel in Triton")
        ours = self._stages
        stages["ttir"] = ours.make_ttir
        if knobs.compilation.dump_ir:
            stages["passes"] = functools.partial(ours.make_passes, options=options)
            stages["msl"] = lambda _, metadata: ours.make_msl(metadata["ttir"], metadata, options)
        else:
            stages["msl"] = functools.partial(ours.make_msl, options=options)
        ending, last = ("metallib", ours.make_metallib) if self._metal_compiler else ("metal", ours.make_metal)
        stages[ending] = last
        if knobs.compilation.override or options.ir_override:
            inspection.let_triton_read_our_stages()
            stages[ending] = functools.partial(ours.after_an_override, last)

    def load_dialects(self, context: Any) -> None:
        """Triton's own are enough."""

    def get_codegen_implementation(self, options: MPSOptions) -> dict[str, Any]:
        from triton_apple.backend import front_end

        front_end.allow_narrow_descriptor_atomics()
        return {
            "convert_custom_types": front_end.convert_fp8e4b15,
            "min_dot_size": lambda left, right: (1, 1, 1),
            # Upstream's front end loses `a = b` in a loop if both start as one value. Ours fixes that when asked.
            "carries_every_assigned_name": True,
        }

    def get_module_map(self) -> dict[str, ModuleType]:
        from triton_apple import libdevice

        # Much code names NVIDIA's module outright.
        return dict.fromkeys(("triton.language.extra.libdevice", "triton.language.extra.cuda.libdevice"), libdevice)

    def pack_metadata(self, metadata: Any) -> tuple[()]:
        """The launcher keeps what it needs."""
        return ()
