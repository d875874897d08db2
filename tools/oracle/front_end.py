"""Runs Triton's front end, on either core, for a backend that exists only here."""

import contextlib
import io
from types import SimpleNamespace

from triton._C.libtriton import ir
from triton.backends.compiler import BaseBackend
from triton.language.extra.cuda import libdevice

OPTIONS = SimpleNamespace(
    allowed_dot_input_precisions=("tf32", "tf32x3", "ieee"),
    default_dot_input_precision="tf32",
    max_num_imprecise_acc_default=0,
    supported_fp8_dtypes=("fp8e5", "fp8e4nv"),
    deprecated_fp8_dot_operand_dtypes=(),
    sanitize_overflow=True,
    debug=True,
    instrumentation_mode="",
    num_warps=4,
    arch="oracle",
)


class Backend:
    parse_attr = staticmethod(BaseBackend.parse_attr)

    def parse_options(self, options):
        return OPTIONS

    def load_dialects(self, context):
        pass

    def get_codegen_implementation(self, options):
        return {"min_dot_size": lambda lhs, rhs: (1, 1, 1)}

    def get_module_map(self):
        return {"triton.language.extra.libdevice": libdevice}


def build(make_source):
    """A module, or the message with which it was rejected."""
    backend, context = Backend(), ir.context()
    ir.load_dialects(context)
    functions, modules = backend.get_codegen_implementation(OPTIONS), backend.get_module_map()
    source = make_source()
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # the front end prints a module that fails to verify
            return source.make_ir(None, OPTIONS, functions, modules, context)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
